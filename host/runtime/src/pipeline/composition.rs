//! What an install can foresee about the neuron's callees.

use neuron_core::{BUILT_INS, Capability, HostSpec, Manifest, PathSpec, server_tool};
use neuron_policy::Policy;

use crate::Host;

/// The ways in which `ctx.call` is likely to fail, which birth tests with canned callees miss.
pub(super) async fn warnings(host: &Host, manifest: &Manifest) -> Vec<String> {
    let in_force = host.0.governance.in_force().await.ok();
    let lacks = |server: &str| {
        let has = |policy: &Policy| policy.mcp_servers().contains_key(server);
        in_force.as_ref().is_some_and(|in_force| !has(&in_force.policy))
    };
    let mut warnings = Vec::new();
    for name in manifest.may_call.iter().filter(|name| !BUILT_INS.contains(&name.as_str())) {
        if let Some((server, _)) = server_tool(name) {
            warnings.extend(lacks(server).then(|| {
                format!("`may_call` lists `{name}`, but policy.yaml has no MCP server `{server}`")
            }));
        } else if let Ok(callee) = host.neuron(name).await {
            let withheld =
                callee.manifest().capabilities.iter().filter(|it| is_withheld(it, manifest));
            warnings.extend(withheld.map(|capability| {
                format!(
                    "`{name}` has `{capability}`, but a callee reaches only those paths and hosts of its input that its caller does: add `{capability}`, or the place that you pass, to `capabilities`"
                )
            }));
        }
    }
    warnings
}

/// Whether a callee's capability comes from its input, and `caller` has none of that kind to pass on.
fn is_withheld(wanted: &Capability, caller: &Manifest) -> bool {
    use Capability::{FsRead, FsWrite, Http, HttpWrite};
    let has = |is_kind: fn(&Capability) -> bool| caller.capabilities.iter().any(is_kind);
    match wanted {
        FsRead(PathSpec::Field(_)) => !has(|it| matches!(it, FsRead(_))),
        FsWrite(PathSpec::Field(_)) => !has(|it| matches!(it, FsWrite(_))),
        Http(HostSpec::Field(_)) => !has(|it| matches!(it, Http(_) | HttpWrite(_))),
        HttpWrite(HostSpec::Field(_)) => !has(|it| matches!(it, HttpWrite(_))),
        _ => false,
    }
}

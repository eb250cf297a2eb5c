//! What is particular to a script. In all else it is a neuron that is not installed.

use neuron_core::{Bundle, Context, Error, Image, Json, Manifest, Result, SCRIPT, Script};
use neuron_registry::Neuron;
use neuron_sandbox::{Finished, Level, Log};
use serde::Serialize;

use crate::programs::Placement;
use crate::request::Request;

/// The channel of the command line, whose user is told of flags.
const COMMAND_LINE: &str = "terminal";
/// How the hint of a refusal ends, after the capability or the callee that it names.
const MANIFEST_REPAIRS: [(&str, &str); 3] = [
    ("` to `capabilities` in manifest.yaml", ""),
    ("` to the manifest's capabilities", ""),
    ("` to `may_call` in manifest.yaml", "tool:"),
];

/// The value of a script that succeeded.
#[derive(Serialize)]
struct ScriptValue<'a> {
    stdout: &'a str,
    stderr: &'a str,
    result: Json,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    images: &'a [Image],
}

/// Packs a script. Each entry of the request's `allow` that names one thing also declares it.
pub(crate) fn pack(mut script: Script, request: &Request) -> Result<Bundle> {
    for entry in &request.options.allow {
        let names_one_thing = match entry.split_once(':') {
            Some((kind, target)) => {
                !matches!(kind, "install" | "flow" | "package")
                    && (kind, target) != ("tool", SCRIPT)
            }
            None => entry == "kv",
        };
        if names_one_thing {
            let whole = entry.strip_suffix("**").or(entry.strip_suffix('*'));
            let whole = whole.filter(|it| it.starts_with("fs-") && it.ends_with('/'));
            script.capabilities.push(whole.unwrap_or(entry).to_owned());
        }
    }
    script.into_bundle(&request.options.absolute_cwd()?)
}

/// Holds a script to what a neuron must pass at its install, and returns the warnings.
pub(crate) async fn check(
    request: &Request,
    script: &Neuron,
    placement: Placement,
) -> Result<Vec<String>> {
    let host = &request.host.0;
    let policy = &host.governance.in_force().await?.policy;
    script.manifest().written_quotas.check_ceilings(policy.quota_ceilings())?;
    host.programs.load_checked(script, policy.writing_rules(), placement).await
}

/// Joins a script's result with what it printed. A failure has no value, so there the streams go
/// to the logs, as one entry each.
pub(crate) fn value<S>(result: Result<Json>, finished: &mut Finished<S>) -> Result<Json> {
    let mut text = |bytes: Vec<u8>| {
        String::from_utf8(bytes).unwrap_or_else(|binary| {
            let message = "output that is not UTF-8 was replaced; write binary data to a file";
            finished.logs.push(Log {
                level: Level::Warning,
                message: message.into(),
                neuron: None,
            });
            String::from_utf8_lossy(binary.as_bytes()).into_owned()
        })
    };
    let stdout = text(std::mem::take(&mut finished.stdout));
    let stderr = text(std::mem::take(&mut finished.stderr));
    match result {
        Ok(result) => {
            let value =
                ScriptValue { stdout: &stdout, stderr: &stderr, result, images: &finished.images };
            Json::parse(serde_json::to_string(&value).host_context(|| "cannot write the result")?)
        }
        Err(error) => {
            let streams = [(Level::Stdout, stdout), (Level::Stderr, stderr)];
            let printed = streams.into_iter().filter(|(_, message)| !message.is_empty());
            finished.logs.extend(printed.map(|(level, message)| Log {
                level,
                message,
                neuron: None,
            }));
            Err(error)
        }
    }
}

/// Rewrites a hint about the manifest, which a script does not have.
pub(crate) fn explain(mut error: Error, request: &Request, script: &Manifest) -> Error {
    let is_a_callees =
        script.may_call.iter().any(|name| error.message.starts_with(&format!("`{name}`")));
    let Some(hint) = error.hint.as_deref().filter(|_| !is_a_callees) else { return error };
    let has_flags = request.actor.channel == COMMAND_LINE;
    let capability = MANIFEST_REPAIRS.iter().find_map(|(ending, kind)| {
        Some(format!("{kind}{}", hint.strip_suffix(ending)?.strip_prefix("add `")?))
    });
    let quota = hint.strip_suffix("` in manifest.yaml").and_then(|it| it.rsplit_once("`quotas."));
    error.hint = Some(match (capability, quota) {
        (Some(capability), _) if has_flags => format!(
            "declare `{capability}` with `--capability`, or with `--allow`, which also says yes to it"
        ),
        (Some(capability), _) => format!("add `{capability}` to the script's `capabilities`"),
        (_, Some((advice, name))) if has_flags => {
            format!("{advice}the quota with `--quota {name}=N`")
        }
        (_, Some((advice, name))) => format!("{advice}`{name}` in the script's `quotas`"),
        (None, None) => return error,
    });
    error
}

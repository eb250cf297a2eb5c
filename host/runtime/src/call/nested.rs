//! A neuron's `ctx.call`. It runs in its root call's slot, and its writes join its caller's.

use neuron_core::{Error, Json, Outcome, Result};
use neuron_governance::Ruling;
use neuron_policy::Stage;
use neuron_registry::journal::InvocationId;
use neuron_sandbox::{Callee, Taping};
use tracing::Instrument;

use super::bound::Reach;
use super::{BoundCall, Callable, Guest, GuestEnd, GuestServices, run_guest, span};
use crate::contract;

pub(super) async fn call(caller: &mut GuestServices, callee: Callee<'_>) -> Result<Json> {
    let request = &caller.tree.request;
    let id = InvocationId::new(request.host.clock().now());
    let span = span(request, callee.name, id);
    decide_and_run(caller, callee, id).instrument(span).await
}

async fn decide_and_run(
    caller: &mut GuestServices,
    callee: Callee<'_>,
    id: InvocationId,
) -> Result<Json> {
    let Callee { name, input, files, allowance, usage, logs } = callee;
    let (target, input) = (caller.tree.callee(name)?, contract::callee_input(input)?);
    let reach = Reach { files, network: &caller.activity.permissions };
    let call = BoundCall::new(caller.tree.clone(), target, input, Some(reach))?;
    let pass = match call.decide(Stage::Nested, None).await? {
        Ruling::Allowed(pass) => pass,
        Ruling::Denied(error) => return Err(error),
        Ruling::Ask(_) => return Err(Error::host("a nested call cannot wait for approval")),
    };
    let neuron = match &call.target.callable {
        Callable::Neuron(neuron) => neuron,
        Callable::Tool(tool) => return caller.use_tool(tool, &call.input, pass.reservation).await,
        Callable::BuiltIn(built_in) => {
            caller.activity.called(built_in.name());
            return built_in.run(&call.input, files, &allowance, usage).await;
        }
    };
    let quotas = neuron.manifest().quotas.capped(pass.in_force.policy.quota_ceilings());
    let guest = Guest {
        services: caller.callee(&call, neuron, id),
        files: files.nested(contract::grants(&call.target.needs)),
        allowance: allowance.narrow(&quotas),
        taping: Taping::Off,
    };
    let GuestEnd { value, finished, row } = run_guest(&call, &pass, guest, usage).await?;
    logs.extend(finished.logs);
    row.finish(value.as_ref().map(|_| Outcome::Success)).await?;
    if value.is_ok() {
        files.absorb(finished.files);
        caller.kv = finished.services.kv;
    }
    value
}

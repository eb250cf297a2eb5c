//! A neuron's `ctx.call`. It runs in its root call's slot, and its writes join its caller's.

use std::sync::Arc;

use neuron_core::{Json, Outcome, Result};
use neuron_governance::{Continuation, Pass};
use neuron_policy::{Call, Stage};
use neuron_registry::journal::InvocationId;
use neuron_sandbox::{Callee, Taping};
use tracing::Instrument;

use super::activity::Activity;
use super::bound::Reach;
use super::{BoundCall, Callable, Guest, GuestEnd, GuestServices, Target, run_guest, span};
use crate::contract;
use crate::failures::FailedCall;

pub(super) async fn call(caller: &mut GuestServices, callee: Callee<'_>) -> Result<Json> {
    let request = &caller.tree.request;
    let id = InvocationId::new(request.host.clock().now());
    let span = span(request, callee.name, id);
    let steps = async {
        let refusal = match bind(caller, &callee) {
            Ok(call) => match decide(&call, &caller.activity).await {
                Ok(pass) => return run(caller, callee, &call, pass, id).await,
                Err(error) => error,
            },
            Err(error) => error,
        };
        if let Some(neuron) = caller.tree.find(callee.name).and_then(Target::as_neuron) {
            let failed = FailedCall { request: &caller.tree.request, neuron, id, error: &refusal };
            Box::pin(failed.keep_refusal()).await;
        }
        Err(refusal)
    };
    steps.instrument(span).await
}

fn bind(caller: &GuestServices, callee: &Callee<'_>) -> Result<Arc<BoundCall>> {
    let (target, input) = (caller.tree.callee(callee.name)?, contract::callee_input(callee.input)?);
    let reach = Reach { files: callee.files, network: &caller.activity.permissions };
    BoundCall::new(caller.tree.clone(), target, input, Some(reach))
}

async fn decide(call: &BoundCall, activity: &Activity) -> Result<Pass> {
    if let Callable::Tool(tool) = &call.target.callable {
        // Nobody is asked about a use that would not take place.
        tool.check_dry_run(call.tree.request.options.dry_run)?;
    }
    let may_ask = call.target.reached().is_server_tool();
    let versions = if may_ask { call.tree.versions() } else { Vec::new() };
    let place = if may_ask { Some(call.tree.request.questions.get_in_line().await) } else { None };
    let sources = call.sources_at_use().await?;
    let question =
        Call { callees: &versions, sources: &sources, ..call.question(Stage::Nested, &[]) };
    let shown = || Continuation { requests_sent: activity.sent_so_far(), ..Default::default() };
    let pass = call.tree.admit_use(place, &question, call.hourly_limit(), shown).await?;
    call.note_strike(pass.decision.strikes());
    Ok(pass)
}

async fn run(
    caller: &mut GuestServices,
    callee: Callee<'_>,
    call: &BoundCall,
    pass: Pass,
    id: InvocationId,
) -> Result<Json> {
    let Callee { files, allowance, usage, logs, .. } = callee;
    let neuron = match &call.target.callable {
        Callable::Neuron(neuron) => neuron,
        Callable::Tool(tool) => {
            return caller
                .use_tool(tool, &call.input, pass.reservation, allowance.deadline())
                .await;
        }
        Callable::BuiltIn(built_in) => {
            caller.activity.called(built_in.name());
            return built_in.run(&call.input, files, &allowance, usage).await;
        }
    };
    let quotas = neuron.manifest().quotas.capped(pass.in_force.policy.quota_ceilings());
    let guest = Guest {
        services: caller.callee(call, neuron, id),
        files: files.nested(contract::grants(&call.target.needs)),
        allowance: allowance.narrow(&quotas),
        taping: Taping::Off,
        kept: None,
    };
    let GuestEnd { value, finished, row } = run_guest(call, &pass, guest, usage).await?;
    logs.extend(finished.logs);
    row.finish(value.as_ref().map(|_| Outcome::Success)).await?;
    if value.is_ok() {
        files.absorb(finished.files);
        caller.kv = finished.services.kv;
    }
    value
}

//! The steps of a call that root and nested calls share: bind the input, decide, run, record.
//!
//! [`Invocation`](crate::pipeline::Invocation) arranges them for a root call, and [`nested`] for
//! a neuron's `ctx.call`.

mod activity;
mod asking;
mod bound;
mod flow;
mod nested;
mod overlap;
mod row;
mod services;
mod tree;
mod wire;

use std::sync::Arc;
use std::time::Instant;

use neuron_core::{Error, ErrorClass, Json, Result, text};
use neuron_files::View;
use neuron_governance::Pass;
use neuron_registry::Neuron;
use neuron_registry::journal::InvocationId;
use neuron_sandbox::{
    Allowance, Entry, Finished, KeptInterpreter, Process, Taping, Usage, until_done,
};

pub(crate) use self::bound::BoundCall;
use self::row::RunningRow;
pub(crate) use self::row::{Row, RowId};
pub(crate) use self::services::GuestServices;
pub(crate) use self::tree::{CallTree, Callable, Target, pin_callees};
pub(crate) use self::wire::{http_failure, to_request};
use crate::request::Request;
use crate::{Host, contract, failures, script};

/// The neuron of a root call.
#[derive(Clone)]
pub(crate) enum Root {
    Installed(String),
    /// A neuron that is not installed, and was signed for this call alone.
    Transient(Arc<Neuron>),
}

impl Root {
    pub fn name(&self) -> &str {
        match self {
            Self::Installed(name) => name,
            Self::Transient(neuron) => neuron.name(),
        }
    }

    /// The neuron as it is now, verified and callable.
    pub async fn load(&self, host: &Host) -> Result<Arc<Neuron>> {
        match self {
            Self::Installed(name) => host.neuron(name).await,
            Self::Transient(neuron) => Ok(neuron.clone()),
        }
    }
}

/// All that a guest is given.
pub(crate) struct Guest {
    pub services: GuestServices,
    pub files: View,
    pub allowance: Allowance,
    pub taping: Taping,
    pub kept: Option<KeptInterpreter>,
}

/// What a guest left behind.
pub(crate) struct GuestEnd {
    /// Its result, checked against its schema.
    pub value: Result<Json>,
    pub finished: Finished<GuestServices>,
    pub row: Row,
}

/// Runs a call that the policy allowed. `usage` is filled in even if the future is dropped.
pub(crate) async fn run_guest(
    call: &BoundCall,
    pass: &Pass,
    guest: Guest,
    usage: &mut Usage,
) -> Result<GuestEnd> {
    let neuron = guest.services.neuron.clone();
    let program = call.tree.request.host.0.programs.of(&neuron).await?;
    let mut row = RunningRow::begin(call, &pass.decision, &guest, usage);
    let Guest { services, files, allowance, taping, kept } = guest;
    let clock = allowance.clock().clone();
    let run = neuron_sandbox::Call {
        input: call.input.text(),
        entry: Entry::Run,
        allowance,
        files: files.through(call.target.links.clone()),
        services,
        tape: taping,
    };
    let time_zone = call.tree.request.time_zone(&pass.in_force.policy);
    let quotas = call.tree.request.host.0.programs.data_stack.quotas_of(&neuron, kept.is_some());
    let process = Process { is_script: neuron.manifest().runs_as_script(), time_zone, kept };
    let quotas = quotas.capped(pass.in_force.policy.quota_ceilings());
    let deadline = Instant::now() + quotas.wall_time - clock.paused_for();
    let mut finished = program.run_as(&process, run, row.usage()).await;
    check_links(&mut finished, deadline + clock.paused_for()).await;
    let mut value = contract::value_of(neuron.manifest(), &mut finished)
        .map_err(|error| explain_withheld(call, error));
    if neuron.manifest().is_script() {
        value = value.map_err(|it| script::explain(it, &call.tree.request, neuron.manifest()));
    }
    let mut row = row.close(&finished.files);
    if value.is_err() {
        row.stderr = failures::stderr_of(&finished.logs);
    }
    Ok(GuestEnd { value, row, finished })
}

/// Fails a call that has left a link where it could not have made one.
pub(crate) async fn check_links<S>(finished: &mut Finished<S>, deadline: Instant) {
    if finished.result.is_err() {
        return;
    }
    let files = &finished.files;
    let checked = tokio::time::timeout_at(deadline.into(), until_done(|| files.check_links()));
    match checked.await {
        Ok(Ok(())) => {}
        Ok(Err(failure)) => finished.result = Err(failure.error),
        Err(_) => {
            let message = "the time ran out while the call's links were checked";
            let late = Error::new(ErrorClass::WallTime, message);
            finished.result = Err(late.hint("make fewer links in one call"));
        }
    }
}

/// The span of one call. A callee's lies inside its caller's.
pub(crate) fn span(request: &Request, neuron: &str, id: InvocationId) -> tracing::Span {
    let (trace, sender) = (request.trace(), request.sender());
    // The name may be any text of a client's, and spans wait in memory for their collector.
    tracing::info_span!("invoke", neuron = &*text::excerpt(neuron, 128), invocation = %id, trace, sender)
}

/// Corrects the hint of a callee that was refused a path or a host of its input. The change is
/// needed in its caller's manifest, not its own.
fn explain_withheld(call: &BoundCall, error: Error) -> Error {
    match &call.withheld {
        Some(capability) if error.class == ErrorClass::Capability => error.hint(format!(
            "a callee reaches only those paths and hosts of its input that its caller does: give the caller {capability}"
        )),
        _ => error,
    }
}

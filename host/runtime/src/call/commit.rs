//! What becomes of a successful root call's writes: committed, shown, or held for approval.

use neuron_core::{Context, Error, ErrorClass, Json, Outcome, Result};
use neuron_files::{Changes, View};
use neuron_governance::{Approval, Continuation, Ruling};
use neuron_policy::Stage;
use neuron_registry::Neuron;
use neuron_registry::journal::InvocationId;
use neuron_sandbox::{Log, Usage};
use neuron_store::KvTransaction;
use serde::{Deserialize, Serialize};

use super::{Next, Paused, Subject, propose};
use crate::Host;
use crate::result::Ending;

/// A finished call whose writes are not on disk yet.
pub(super) struct Staged {
    pub id: InvocationId,
    pub changes: Changes,
    pub value: Json,
    pub logs: Vec<Log>,
    pub usage: Usage,
    /// The requests and tool uses that have already happened.
    pub requests: Vec<String>,
}

/// A change that waits on disk for its proposal.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Parked {
    pub ticket: String,
    /// Where its neuron keeps the journal.
    pub storage: String,
    pub invocation: InvocationId,
}

pub(super) fn changes(files: View, kv: &KvTransaction) -> Changes {
    let mut changes = files.into_changes();
    if kv.has_writes() {
        changes.attach(kv.encode());
    }
    changes
}

impl Staged {
    #[tracing::instrument(name = "commit", level = "debug", skip_all)]
    pub fn settle(self, subject: &Subject) -> Result<Ending> {
        let Self { id, changes, value, logs, usage, requests } = self;
        let (host, options) = (&subject.chain.host, &subject.chain.options);
        if options.dry_run {
            return Ok(Ending::DryRun(value, changes.preview()?));
        }
        let paths = changes.paths();
        let stage = Stage::Commit(&paths);
        let decision =
            match changes.has_files().then(|| subject.decide_now(stage, None)).transpose()? {
                None | Some(Ruling::Allowed(_)) => {
                    host.0.ledger.commit(changes, &id.to_string(), &options.sender)?;
                    return Ok(Ending::Value(value));
                }
                Some(Ruling::Denied(error)) => return Err(error),
                Some(Ruling::Ask(decision)) => decision,
            };
        let preview =
            serde_json::to_value(changes.preview()?).host_context(|| "cannot store the preview")?;
        let storage =
            subject.pinned.as_neuron().map(Neuron::storage).unwrap_or_default().to_owned();
        let parked = Parked { ticket: host.0.ledger.park(changes)?, storage, invocation: id };
        let name = serde_json::to_string(&parked).host_context(|| "cannot store the proposal")?;
        let shown = Continuation {
            preview,
            requests_sent: requests,
            staged: Some(name),
            ..Continuation::default()
        };
        let paused = Paused::of(
            subject,
            Next::Commit { parked: parked.clone(), value: value.into_text(), logs, usage },
        );
        subject
            .ask(stage, |call| propose(host, call, &decision, &paused, shown))
            .inspect_err(|_| parked.discard(host))
    }
}

/// Commits exactly the change that was approved, unless the policy now denies it.
pub(crate) fn release(subject: &Subject, parked: &Parked, approval: Box<Approval>) -> Result<()> {
    let (host, options) = (&subject.chain.host, &subject.chain.options);
    let changes = host.0.ledger.unpark(&parked.ticket)?;
    match subject.decide_now(Stage::Commit(&changes.paths()), Some(approval))? {
        Ruling::Allowed(_) => {
            host.0.ledger.commit(changes, &parked.invocation.to_string(), &options.sender)?;
            let note = |neuron| host.registry().note_call(neuron, Outcome::Success);
            if let Some(Err(error)) = subject.pinned.as_neuron().map(note) {
                tracing::error!(%error, "a change was committed, but its neuron's state was not stored");
            }
            Ok(())
        }
        Ruling::Denied(error) => Err(error),
        Ruling::Ask(_) => Err(Error::new(
            ErrorClass::Approval,
            "the policy now asks about more than was approved",
        )
        .hint("make the call again")),
    }
}

impl Parked {
    pub fn discard(&self, host: &Host) {
        if let Err(error) = host.0.ledger.discard(&self.ticket) {
            tracing::warn!(%error, "a staged change that nobody will commit is still on disk");
        }
    }

    /// Gives the call's journal row, which says `approval_required`, its final outcome.
    ///
    /// The change is decided by now, so a row that was pruned meanwhile must not fail the call.
    pub fn settle_row(&self, host: &Host, failure: Option<ErrorClass>) {
        let outcome = failure.map_or(Outcome::Success, ErrorClass::outcome);
        let settled = (host.registry().journal(&self.storage))
            .and_then(|journal| journal.settle(self.invocation, outcome, failure));
        if let Err(error) = settled {
            tracing::warn!(%error, "cannot journal what became of a proposed change");
        }
    }
}

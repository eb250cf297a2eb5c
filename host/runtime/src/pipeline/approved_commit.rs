//! Staged changes that are kept on the disk ("parked") until a person answers, and their commit.

use std::sync::Arc;
use std::time::Instant;

use neuron_core::{Context, Error, ErrorClass, Json, Outcome, Result};
use neuron_files::Changes;
use neuron_governance::{Approval, Ruling};
use neuron_policy::Stage;
use neuron_registry::journal::InvocationId;
use neuron_sandbox::{Log, Usage};
use serde::{Deserialize, Serialize};

use super::{COMMIT_WAIT, Job, Records, Step};
use crate::call::{BoundCall, CallTree, Root, RowId};
use crate::capacity::{CommitTurn, Slot};
use crate::failures::FailedCall;
use crate::request::Request;
use crate::result::Ending;
use crate::{CallResult, Host};

/// A change that waits on the disk for its proposal.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ParkedChange {
    ticket: String,
    /// Where its neuron keeps the journal.
    storage: String,
    invocation: InvocationId,
}

impl ParkedChange {
    /// Parks the change of the call that has this row. It waits on the disk.
    pub(super) fn new(host: &Host, changes: Changes, row: RowId) -> Result<Self> {
        let RowId { storage, invocation, .. } = row;
        Ok(Self { ticket: host.0.ledger.park(changes)?, storage, invocation })
    }

    /// The text that the proposal stores for this change. Governance returns it if the proposal
    /// lapses.
    pub(super) fn name(&self) -> Result<String> {
        serde_json::to_string(self).host_context(|| "cannot store the proposal")
    }

    /// The change that a proposal has parked, if it still has one.
    pub(super) async fn of_proposal(host: &Host, id: &str) -> Result<Option<Self>> {
        Ok(host.0.governance.staged(id).await?.and_then(|name| serde_json::from_str(&name).ok()))
    }

    pub(super) fn row(&self) -> RowId {
        RowId { storage: self.storage.clone(), invocation: self.invocation, was_proposed: true }
    }

    pub(super) async fn discard(&self, host: &Host) {
        let ticket = self.ticket.clone();
        if let Err(error) = host.blocking(move |host| host.0.ledger.discard(&ticket)).await {
            tracing::warn!(%error, "a staged change that nobody will commit is still on disk");
        }
    }

    /// Drops the changes of proposals that expired, were superseded or were refused.
    pub async fn drop_lapsed(host: &Host) -> Result<()> {
        for name in host.0.governance.take_lapsed().await? {
            let Ok(parked) = serde_json::from_str::<Self>(&name) else { continue };
            parked.discard(host).await;
            parked.journal_as_denied(host).await;
        }
        Ok(())
    }

    /// Journals a refused change that is on another node. That node drops the files in its own time.
    pub async fn journal_refusal(host: &Host, proposal: &str) {
        if let Ok(Some(parked)) = Self::of_proposal(host, proposal).await {
            parked.journal_as_denied(host).await;
        }
    }

    async fn journal_as_denied(&self, host: &Host) {
        let class = ErrorClass::Approval;
        if let Err(error) = self.row().settle(host, class.outcome(), Some(class)).await {
            tracing::warn!(%error, "cannot journal what became of a proposed change");
        }
    }
}

/// Commits exactly the change that was approved, unless the policy now denies it.
pub(super) struct ApprovedCommit {
    pub request: Arc<Request>,
    pub root: Root,
    pub input: Option<Json>,
    pub approval: Option<Approval>,
    pub struck_in: Option<String>,
    pub parked: ParkedChange,
    /// What the call returned, logged and used.
    pub value: Json,
    pub logs: Vec<Log>,
    pub usage: Usage,
}

impl Job for ApprovedCommit {
    type Allowed = ();
    type Change = Changes;
    type Ready = (Arc<BoundCall>, Changes, CommitTurn);

    fn request(&self) -> &Arc<Request> {
        &self.request
    }

    async fn guest_memory(&mut self) -> Option<u64> {
        None
    }

    /// The run was decided, and took place, before the proposal was made.
    async fn decide(&mut self, _: &Slot) -> Step<()> {
        Ok(())
    }

    async fn run(&mut self, (): (), _: &Slot) -> Step<Changes> {
        let ticket = self.parked.ticket.clone();
        Ok(self.request.host.blocking(move |host| host.0.ledger.unpark(&ticket)).await?)
    }

    async fn decide_change(&mut self, changes: Changes) -> Step<Self::Ready> {
        let turn = self.request.commit_turn(Instant::now() + COMMIT_WAIT).await?;
        let neuron = self.root.load(&self.request.host).await?;
        let (tree, target) = CallTree::resolve(self.request.clone(), neuron).await?;
        let input = self.input.take().expect("a change is decided once");
        let call = BoundCall::of_root(tree, target, input).await?;
        call.note_strike(self.struck_in.as_deref());
        match call.decide(Stage::Commit(&changes.paths()), self.approval.take()).await? {
            Ruling::Allowed(pass) => {
                // Mark the session again: the call's value is only released now, and the earlier
                // mark may have been cleared meanwhile.
                call.mark_private_reads(&pass.in_force.policy, None).await?;
                Ok((call, changes, turn))
            }
            Ruling::Denied(error) => Err(error.into()),
            Ruling::Ask(_) => {
                let message = "the policy now asks about more than was approved";
                Err(Error::new(ErrorClass::Approval, message).hint("make the call again").into())
            }
        }
    }

    async fn apply(&mut self, ready: Self::Ready, records: &mut Records) -> Result<Ending> {
        let (call, changes, turn) = ready;
        call.mark_changes(changes.paths()).await?;
        let (id, sender) = (self.parked.invocation.to_string(), self.request.sender().to_owned());
        let commit = move |receipt: &_| turn.lock().commit(changes, &id, &sender, receipt);
        records.apply(&self.value, commit).await?;
        self.request.host.note_call_of(&call, Outcome::Success).await;
        Ok(Ending::Value(self.value.clone()))
    }

    async fn record(self, ending: Result<Ending>, _: &mut Records) -> CallResult {
        let invocation_id = self.parked.invocation.to_string();
        if let Err(error) = &ending
            && let Ok(neuron) = self.root.load(&self.request.host).await
        {
            let (request, id) = (&*self.request, self.parked.invocation);
            FailedCall { request, neuron: &neuron, id, error }.keep(String::new()).await;
        }
        let logs = match ending {
            Ok(_) => self.logs,
            Err(_) => {
                self.parked.discard(&self.request.host).await;
                Vec::new()
            }
        };
        CallResult { invocation_id, logs, usage: self.usage, ..CallResult::new(ending) }
    }
}

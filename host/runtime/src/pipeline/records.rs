//! The records that a job must write ("owes") when it ends: its journal row, its audit entry and
//! its proposal's outcome.
//!
//! Before a job changes anything, it lists them on a receipt, a file that the ledger keeps. If the
//! job's process dies, the next process learns from the receipt whether the change was committed,
//! and writes the same records.

use std::time::Duration;

use jiff::Timestamp;
use neuron_core::{Actor, Context, Digest, Error, ErrorClass, Json, Result};
use neuron_files::Receipt;
use neuron_governance::{Progress, ProposalKind, ProposalStatus};
use neuron_registry::Status;
use neuron_store::AuditEvent;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ParkedChange;
use crate::call::RowId;
use crate::result::Ending;
use crate::{CallResult, Host};

/// How long unrelated work waits for abandoned records to be settled.
const SETTLEMENT_WAIT: Duration = Duration::from_secs(2);

/// What one job owes, with the receipt that outlives a crash. Most calls need none.
pub(crate) struct Records {
    host: Host,
    pub(super) owed: Owed,
    receipt: Option<Receipt>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Owed {
    /// An approved proposal, whose requester comes back for the result.
    pub proposal: Option<ProposalId>,
    /// The value of that result, as JSON, for use if the change is committed.
    pub value: Option<String>,
    /// A journal row that lacks its final outcome.
    pub row: Option<RowId>,
    /// The name and digest of an approved install. It succeeded if the registry has that version.
    pub install: Option<(String, Digest)>,
    /// An undo to audit, if it is committed.
    pub undo: Option<UndoEntry>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ProposalId {
    pub id: String,
    sender: String,
    /// Whether the job's own code waits for the proposal, which then must not outlive the job.
    #[serde(default)]
    is_awaited: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct UndoEntry {
    pub invocation: String,
    pub sender: String,
    pub paths: usize,
    pub by: Actor,
    pub at: Timestamp,
}

impl Records {
    pub fn new(host: &Host) -> Self {
        Self { host: host.clone(), owed: Owed::default(), receipt: None }
    }

    /// For the continuation of a proposal. Make it before the approval is spent.
    pub fn for_proposal(host: &Host, id: &str, sender: &str) -> Result<Self> {
        Self::owing(host, id, sender, false)
    }

    /// For a proposal that running code waits for. Make it before the proposal is stored.
    pub(super) fn for_question(host: &Host, id: &str, sender: &str) -> Result<Self> {
        Self::owing(host, id, sender, true)
    }

    fn owing(host: &Host, id: &str, sender: &str, is_awaited: bool) -> Result<Self> {
        let (mut records, id, sender) = (Self::new(host), id.to_owned(), sender.to_owned());
        records.owed.proposal = Some(ProposalId { id, sender, is_awaited });
        records.save()?;
        Ok(records)
    }

    /// Makes the job's change the outcome of the last question that its code asked, if any.
    pub(super) fn take_over(&mut self, question: Option<ProposalId>) {
        self.owed.proposal = question.or(self.owed.proposal.take());
    }

    /// Notes what is owed on a new receipt, which replaces any earlier one.
    pub(super) fn save(&mut self) -> Result<&Receipt> {
        let note = serde_json::to_string(&self.owed).host_context(|| "cannot write a receipt")?;
        let receipt = self.host.0.ledger.open_receipt(&note)?;
        if let Some(earlier) = self.receipt.take() {
            earlier.close();
        }
        Ok(self.receipt.insert(receipt))
    }

    /// Applies a change on a blocking thread, under a receipt. `value` is what the job then gives.
    pub(super) async fn apply(
        &mut self,
        value: &Json,
        change: impl FnOnce(&Receipt) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.owed.value = self.owed.proposal.is_some().then(|| value.text().to_owned());
        let host = self.host.clone();
        // Listen first, because another node may later forward the undo of this change to this one.
        host.listen_for_node().await;
        let mut records = std::mem::replace(self, Self::new(&host));
        let applied;
        (applied, *self) =
            host.blocking(move |_| Ok((records.save().and_then(change), records))).await?;
        applied
    }

    /// Writes what is owed. After an error the receipt stays, and a later settlement tries again.
    pub async fn settle(self, result: &CallResult) -> Result<()> {
        let Self { host, owed: Owed { proposal, row, undo, .. }, receipt } = self;
        if receipt.as_ref().is_some_and(Receipt::is_open) {
            return Err(Error::host("it will be, once the host knows whether the change stands"));
        }
        if let Some(row) = row {
            row.settle(&host, result.outcome, result.error.as_ref().map(|it| it.class)).await?;
        }
        if let Some(undo) = undo.filter(|_| result.ok) {
            host.0.governance.record_once(undo.event()).await?;
        }
        if let Some(ProposalId { id, is_awaited, .. }) = proposal {
            if is_awaited {
                host.0.governance.withdraw(&id).await?;
            }
            host.0.governance.record_outcome(&id, &result.clone().for_agent()).await?;
        }
        receipt.into_iter().for_each(Receipt::close);
        Ok(())
    }

    /// Closes the receipt and writes nothing, for an answer that started no work.
    pub fn discard(self) {
        self.receipt.into_iter().for_each(Receipt::close);
    }
}

impl ProposalId {
    async fn awaits_outcome(&self, host: &Host) -> Result<bool> {
        match host.0.governance.progress(&self.id, &self.sender).await {
            Ok(Progress { outcome: Some(_), .. }) => Ok(false),
            Ok(Progress { proposal, .. }) => Ok(match proposal.kind {
                ProposalKind::Use => self.is_awaited,
                _ => proposal.status == ProposalStatus::Approved,
            }),
            Err(error) if error.class == ErrorClass::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl UndoEntry {
    fn event(&self) -> AuditEvent {
        let Self { invocation, sender, paths, by, at } = self;
        let detail = json!({ "invocation_id": invocation, "sender": sender, "paths": paths });
        AuditEvent::new("invocation.undone", *at).by(by).detail(detail)
    }
}

/// Writes the records of jobs whose process died or whose future was dropped.
///
/// A failure is only logged: the receipt stays, and unrelated work must go on.
pub(crate) async fn settle_abandoned(host: &Host) {
    let warn = |error: Error| {
        tracing::warn!(%error, "the records of an interrupted change are not settled yet");
    };
    let receipts = host.0.ledger.abandoned_receipts().map_err(warn).unwrap_or_default();
    if receipts.is_empty() {
        return;
    }
    let host = host.clone();
    let settling = tokio::spawn(async move {
        for receipt in receipts {
            settle_receipt(&host, receipt).await.unwrap_or_else(warn);
        }
    });
    // After this wait, settling goes on in the background. Its task holds the receipts, so nobody
    // waits for them again.
    drop(tokio::time::timeout(SETTLEMENT_WAIT, settling).await);
}

async fn settle_receipt(host: &Host, receipt: Receipt) -> Result<()> {
    // A note that was cut short belongs to a job that had changed nothing yet.
    let mut owed: Owed = serde_json::from_str(receipt.note()).unwrap_or_default();
    let value = match owed.install.take() {
        Some((name, digest)) => installed_version(host, name, digest).await?,
        None if receipt.is_applied() => Some(Json::parse(owed.value.as_deref().unwrap_or("null"))?),
        None => None,
    };
    if let Some(proposal) = owed.proposal.as_ref().filter(|_| !receipt.is_applied()) {
        // The receipt may belong to an answer that lost a race, or that never used the approval.
        if !proposal.awaits_outcome(host).await? {
            owed.proposal = None;
        } else if let Some(parked) = ParkedChange::of_proposal(host, &proposal.id).await? {
            parked.discard(host).await;
            owed.row = Some(parked.row());
        }
    }
    let interrupted =
        || Error::new(ErrorClass::Cancelled, "the call was interrupted, and changed no file");
    let invocation_id = owed.row.as_ref().map(|row| row.invocation.to_string()).unwrap_or_default();
    let result = CallResult {
        invocation_id,
        ..CallResult::new(value.map(Ending::Value).ok_or_else(interrupted))
    };
    Records { host: host.clone(), owed, receipt: Some(receipt) }.settle(&result).await
}

/// What is still known of an install's report, if that version is in place.
async fn installed_version(host: &Host, name: String, digest: Digest) -> Result<Option<Json>> {
    match host.blocking(move |host| host.0.registry.status(&name)).await {
        Ok(Status { name, version, state, digest: Some(found), .. }) if found == digest => {
            Ok(Some(
                json!({ "name": name, "version": version, "digest": digest, "state": state })
                    .into(),
            ))
        }
        Err(error) if error.class != ErrorClass::NotFound => Err(error),
        _ => Ok(None),
    }
}

//! Finding whatever an id names, without knowing what kind of id it is.

use std::collections::BTreeSet;

use neuron_core::{Error, Result, Role};
use neuron_governance::{GrantInfo, Progress, Proposal};
use neuron_registry::Status;
use neuron_registry::journal::Filter;
use neuron_store::{AuditEntry, AuditFilter};
use serde::Serialize;

use super::{Caller, shorten};
use crate::PastCall;

/// The most that is found of each kind.
const MAX_FOUND: usize = 20;
const MAX_TEXT_BYTES: usize = 1024;
/// A shorter part of an id would match by chance.
const MIN_PART_BYTES: usize = 6;

/// What a text names.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Findings {
    /// The proposals with that id, or that wait in that trace.
    pub proposals: Vec<Proposal>,
    /// The id and the sender of each trace.
    pub traces: BTreeSet<(String, String)>,
    /// The calls with that id, and the latest of that trace.
    pub calls: Vec<PastCall>,
    /// The grants with that id.
    pub grants: Vec<GrantInfo>,
    /// For the operator: the neuron of that name, and those that fit those words.
    pub neurons: Vec<Status>,
    /// For the operator: the audit entry of that number, and those that mention that id.
    pub events: Vec<AuditEntry>,
}

impl Caller {
    /// Approver: looks up an id of any kind, or six or more of its characters.
    pub async fn find(&self, text: &str) -> Result<Findings> {
        self.authorize(Role::Approver).await?;
        if text.len() > MAX_TEXT_BYTES {
            return Err(Error::usage(format!("a search has at most {MAX_TEXT_BYTES} bytes")));
        }
        let text = text.trim().trim_matches(['…', '`', '"']);
        let mut found = Findings::default();
        if text.is_empty() {
            return Ok(found);
        }
        let is_part = text.len() >= MIN_PART_BYTES
            && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        let part = is_part.then(|| text.to_ascii_lowercase());
        let names = |id: &str| id == text || part.as_deref().is_some_and(|part| id.contains(part));

        let filter = Filter {
            trace: part.is_none().then(|| text.to_owned()),
            id_part: part.clone(),
            limit: Some(MAX_FOUND),
            ..Filter::default()
        };
        found.calls = self.history(None, filter).await?;
        let in_trace = found.calls.iter().filter(|call| names(&call.trace_id));
        found.traces = in_trace.map(|call| (call.trace_id.clone(), call.sender.clone())).collect();

        found.proposals = self.pending(None).await?;
        found.proposals.retain(|it| names(&it.id) || it.trace.as_deref().is_some_and(names));
        found.proposals.truncate(MAX_FOUND);
        if found.proposals.is_empty() {
            let closed = self.host.0.governance.proposal(text, self.scope(None)?).await;
            found.proposals.extend(closed.ok());
        }
        found.proposals.iter_mut().for_each(shorten);

        found.grants = self.grants(None).await?;
        found.grants.retain(|grant| names(&grant.id));
        if self.actor().role == Role::Operator {
            found.neurons = self.neurons_named_by(text).await?;
            found.events = self.events_named_by(text, part.clone()).await?;
        }
        Ok(found)
    }

    /// Approver: as [`Caller::progress`]. The operator may name anyone's proposal.
    pub async fn find_progress(&self, id: &str) -> Result<Progress> {
        self.authorize(Role::Approver).await?;
        let proposal = self.host.0.governance.proposal(id, self.scope(None)?).await?;
        self.host.0.governance.progress(id, &proposal.sender).await
    }

    async fn neurons_named_by(&self, text: &str) -> Result<Vec<Status>> {
        // A search leaves out a neuron that cannot be called.
        let mut neurons = Vec::from_iter(self.status(text).await.ok());
        let matches = self.search_all(text, MAX_FOUND).await?.into_iter();
        neurons.extend(matches.map(|it| it.status).filter(|status| status.name != text));
        Ok(neurons)
    }

    async fn events_named_by(&self, text: &str, part: Option<String>) -> Result<Vec<AuditEntry>> {
        let mentioning = AuditFilter {
            trace: part.is_none().then(|| text.to_owned()),
            id_part: part,
            limit: MAX_FOUND as u32,
            ..AuditFilter::default()
        };
        let mut events = self.audit_entries(&mentioning).await?;
        if let Ok(number) = text.trim_start_matches('#').parse::<i64>() {
            let before = Some(number.saturating_add(1));
            let numbered = AuditFilter { before, limit: 1, ..AuditFilter::default() };
            let numbered = self.audit_entries(&numbered).await?;
            events.extend(numbered.into_iter().filter(|entry| entry.id == number));
        }
        Ok(events)
    }
}

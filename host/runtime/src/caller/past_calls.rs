//! What happened, for a person: journal rows together with refusals, reasons and undos.

use std::cmp::Reverse;
use std::collections::HashSet;

use neuron_core::{Error, Outcome, Result, Role};
use neuron_insight::{JournalRow, TraceSummary};
use neuron_registry::journal::{Filter, InvocationId};
use neuron_store::{AuditFilter, Failure, FailureFilter};

use super::Caller;
use crate::Host;
use crate::past_call::{PastCall, has_written};

impl Caller {
    /// Approver: the calls that match, newest first, of one neuron or of all. Calls that were
    /// refused are among them for as long as [`Caller::failures`] keeps those.
    pub async fn history(&self, neuron: Option<&str>, mut filter: Filter) -> Result<Vec<PastCall>> {
        self.require(Role::Approver)?;
        filter.sender = self.scope(filter.sender.as_deref())?.map(str::to_owned);
        let (name, wanted) = (neuron.map(str::to_owned), filter.clone());
        let read = move |host: &Host| -> Result<Vec<JournalRow>> {
            let Some(neuron) = name else { return host.insight().calls(&wanted) };
            let entries = host.0.registry.journal(&neuron)?.query(&wanted)?.into_iter();
            Ok(entries.map(|entry| JournalRow { neuron: neuron.clone(), entry }).collect())
        };
        let rows = self.query(Role::Approver, read).await?;
        let failures = FailureFilter {
            neuron: neuron.map(str::to_owned),
            sender: filter.sender.clone(),
            trace: filter.trace.clone(),
            outcome: filter.outcome,
            since: filter.since,
            until: filter.until,
            ..FailureFilter::default()
        };
        let mut failures = self.failures(failures).await?;
        failures.retain(|failure| failure.has_run || matches_refusal(&filter, failure));
        let mut calls = self.put_together(rows, failures).await?;
        calls.truncate(filter.limit.unwrap_or(usize::MAX));
        Ok(calls)
    }

    /// Approver: one call of this sender or, for the operator, of anyone.
    pub async fn past_call(&self, id: &str) -> Result<PastCall> {
        let (parsed, sender) = (id.parse::<InvocationId>()?, self.scope(None)?);
        let find = move |host: &Host| host.insight().find_invocation(parsed);
        let row = self.query(Role::Approver, find).await?;
        let row = row.filter(|row| sender.is_none_or(|sender| sender == row.entry.sender));
        let filter = FailureFilter { invocation: Some(parsed.to_string()), ..Default::default() };
        let failures = self.failures(filter).await?;
        let mut calls = self.put_together(Vec::from_iter(row), failures).await?;
        calls.pop().ok_or_else(|| Error::not_found(format!("there is no call `{parsed}`")))
    }

    /// Operator: the `limit` traces that were active last.
    pub async fn recent_traces(&self, limit: usize) -> Result<Vec<TraceSummary>> {
        let mut refused = self.failures(FailureFilter::default()).await?;
        refused.retain(|failure| !failure.has_run);
        self.query(Role::Operator, move |host| host.insight().recent_traces(&refused, limit)).await
    }

    /// The rows with their reasons, and the failures that have no row, newest first.
    async fn put_together(
        &self,
        rows: Vec<JournalRow>,
        failures: Vec<Failure>,
    ) -> Result<Vec<PastCall>> {
        let undone = self.undone_among(&rows).await?;
        let calls = self.query(Role::Approver, move |host| {
            let (ran, refused): (Vec<Failure>, Vec<Failure>) =
                failures.into_iter().partition(|failure| failure.has_run);
            let describe = |row: JournalRow| {
                let failure = ran.iter().find(|it| it.invocation_id == row.entry.invocation_id);
                PastCall::ran(host, row, failure, &undone)
            };
            let mut calls: Vec<_> = rows.into_iter().map(describe).collect();
            calls.extend(refused.into_iter().map(PastCall::refused));
            calls.sort_by_key(|call| Reverse(call.started_at));
            Ok(calls)
        });
        let mut calls = calls.await?;
        self.find_undoable_elsewhere(&mut calls).await;
        Ok(calls)
    }

    /// The audit log is the one lasting record of an undo.
    async fn undone_among(&self, rows: &[JournalRow]) -> Result<HashSet<String>> {
        let committed = |row: &JournalRow| {
            row.entry.outcome == Outcome::Success.as_str() && has_written(&row.entry)
        };
        if !rows.iter().any(committed) {
            return Ok(HashSet::new());
        }
        let event = Some("invocation.undone".to_owned());
        let filter = AuditFilter { event, limit: u32::MAX, ..AuditFilter::default() };
        let entries = self.host.0.governance.audit_entries(&filter).await?;
        let ids = entries.iter().filter_map(|entry| entry.detail["invocation_id"].as_str());
        Ok(ids.map(str::to_owned).collect())
    }
}

/// The conditions that a [`FailureFilter`] does not have.
fn matches_refusal(filter: &Filter, refusal: &Failure) -> bool {
    let has = |part: &str| refusal.invocation_id.contains(part) || refusal.trace_id.contains(part);
    !filter.only_writers
        && filter.digest.is_none()
        && filter.before.is_none_or(|before| refusal.started_at < before.started_at())
        && filter.id_part.as_deref().is_none_or(has)
}

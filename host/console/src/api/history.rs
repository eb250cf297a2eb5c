//! What has happened: journals, traces and the audit log.

use std::cmp::Reverse;
use std::collections::HashSet;

use neuron_host::journal::{Entry, Filter, InvocationId};
use neuron_host::{AuditFilter, Caller, JournalRow, Outcome, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Nothing, PAGE_ROWS, cut};

/// The calls on one page of a waterfall.
const TRACE_ROWS: usize = 250;

#[derive(Deserialize)]
pub(super) struct Journal {
    name: String,
    outcome: Option<Outcome>,
    before: Option<InvocationId>,
}

pub(super) async fn journal(caller: Caller, journal: Journal) -> Result<Value> {
    let Journal { name, outcome, before } = journal;
    let filter = Filter { outcome, before, limit: Some(PAGE_ROWS + 1), ..Filter::default() };
    Ok(page_of_calls(&caller, calls_of(&caller, &name, filter).await?, PAGE_ROWS).await)
}

#[derive(Deserialize)]
pub(super) struct Trace {
    id: String,
    sender: Option<String>,
    before: Option<InvocationId>,
}

pub(super) async fn trace(caller: Caller, Trace { id, sender, before }: Trace) -> Result<Value> {
    let limit = Some(TRACE_ROWS + 1);
    let filter = Filter { trace: Some(id), sender, before, limit, ..Filter::default() };
    Ok(page_of_calls(&caller, caller.calls(filter).await?, TRACE_ROWS).await)
}

/// The latest root call of each of the latest traces. Only the journals last written to are read.
pub(super) async fn recent_traces(caller: Caller, _: Nothing) -> Result<Value> {
    let mut neurons = caller.neurons().await?;
    neurons.retain(|status| status.calls > 0);
    neurons.sort_by_key(|status| Reverse(status.last_invocation));
    let mut calls = Vec::new();
    for status in neurons.iter().take(PAGE_ROWS) {
        let filter = Filter { limit: Some(PAGE_ROWS), ..Filter::default() };
        calls.extend(calls_of(&caller, &status.name, filter).await?);
    }
    calls.sort_by_key(|call| (call.entry.depth > 0, Reverse(call.entry.started_at)));
    let mut seen = HashSet::new();
    calls.retain(|JournalRow { entry, .. }| {
        seen.insert((entry.sender.clone(), entry.trace_id.clone()))
    });
    calls.sort_by_key(|call| Reverse(call.entry.started_at));
    calls.truncate(PAGE_ROWS);
    Ok(page_of_calls(&caller, calls, PAGE_ROWS).await)
}

async fn calls_of(caller: &Caller, name: &str, filter: Filter) -> Result<Vec<JournalRow>> {
    let entries = caller.journal(name, filter).await?;
    Ok(entries.into_iter().map(|entry| JournalRow { neuron: name.to_owned(), entry }).collect())
}

async fn page_of_calls(caller: &Caller, mut calls: Vec<JournalRow>, size: usize) -> Value {
    let older = cut(&mut calls, size, |call| call.entry.invocation_id.clone());
    let mut rows = Vec::new();
    for call in &calls {
        let mut row = json!(call);
        row["undoable"] = is_undoable(caller, &call.entry).await.unwrap_or_default().into();
        rows.push(row);
    }
    json!({ "rows": rows, "older": older })
}

async fn is_undoable(caller: &Caller, entry: &Entry) -> Result<bool> {
    let may_have_written =
        entry.depth == 0 && entry.touched.iter().any(|it| it.starts_with("fs-write:"));
    Ok(may_have_written && caller.acting_for(&entry.sender)?.can_undo(&entry.invocation_id).await?)
}

#[derive(Deserialize)]
pub(super) struct Audit {
    event: Option<String>,
    neuron: Option<String>,
    sender: Option<String>,
    trace: Option<String>,
    before: Option<i64>,
}

pub(super) async fn audit(caller: Caller, audit: Audit) -> Result<Value> {
    let Audit { event, neuron, sender, trace, before } = audit;
    let limit = PAGE_ROWS as u32 + 1;
    let filter = AuditFilter { event, neuron, sender, trace, before, limit, ..Default::default() };
    let mut rows = caller.audit_entries(&filter).await?;
    let older = cut(&mut rows, PAGE_ROWS, |entry| entry.id);
    Ok(json!({ "rows": rows, "older": older }))
}

pub(super) async fn verify_audit(caller: Caller, _: Nothing) -> Result<Value> {
    Ok(json!(caller.verify_audit().await?))
}

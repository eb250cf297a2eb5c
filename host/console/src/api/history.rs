//! What has happened: calls, traces and the audit log, and the search through them.

use neuron_host::journal::{Filter, InvocationId};
use neuron_host::{AuditFilter, Caller, Outcome, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Nothing, PAGE_ROWS, cut};

/// The calls on one page of a waterfall.
const TRACE_ROWS: usize = 250;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Calls {
    neuron: Option<String>,
    sender: Option<String>,
    trace: Option<String>,
    outcome: Option<Outcome>,
    only_roots: bool,
    only_writers: bool,
    before: Option<InvocationId>,
}

pub(super) async fn calls(caller: Caller, calls: Calls) -> Result<Value> {
    let Calls { neuron, sender, trace, outcome, only_roots, only_writers, before } = calls;
    let size = if trace.is_some() { TRACE_ROWS } else { PAGE_ROWS };
    let filter = Filter {
        sender,
        trace,
        outcome,
        only_roots,
        only_writers,
        before,
        limit: Some(size + 1),
        ..Filter::default()
    };
    let mut rows = caller.history(neuron.as_deref(), filter).await?;
    let older = cut(&mut rows, size, |call| call.invocation_id.clone());
    Ok(json!({ "rows": rows, "older": older }))
}

#[derive(Deserialize)]
pub(super) struct Id {
    id: String,
}

pub(super) async fn call(caller: Caller, Id { id }: Id) -> Result<Value> {
    Ok(json!(caller.past_call(&id).await?))
}

pub(super) async fn find(caller: Caller, Id { id }: Id) -> Result<Value> {
    let (found, language) = (caller.find(&id).await?, caller.language().await?);
    let mut shown = json!(found);
    shown["grants"] = found.grants.iter().map(|grant| grant.describe(language)).collect();
    Ok(shown)
}

pub(super) async fn recent_traces(caller: Caller, _: Nothing) -> Result<Value> {
    Ok(json!(caller.recent_traces(PAGE_ROWS).await?))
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

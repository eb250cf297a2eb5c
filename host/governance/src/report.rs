//! What decisions leave in the audit log and in the record of decisions.
//!
//! An input is represented by a keyed hash. A failure to write is logged, and changes no verdict.

use jiff::Timestamp;
use neuron_core::{Actor, Effect, Json, Result};
use neuron_policy::{
    Call, Decision, ESCALATION_DENIALS, ESCALATION_WINDOW, Stage, ToolDecision, ToolRequest,
    Verdict, Via, Violation, WouldBlock,
};
use neuron_store::{AuditEntry, AuditEvent, AuditFilter, AuditReport, Change, DecisionRecord};
use serde_json::{Value, json};

use crate::Governance;

/// The most audit entries a minute for each sender and kind of routine event. Beyond that, one note
/// a minute is written.
const ENTRIES_PER_MINUTE: u64 = 120;

/// An entry lists this many effects, and counts the rest.
const EFFECTS_LISTED: usize = 20;

/// Stands in for a parser's message, which may quote what it could not read.
const UNREADABLE: &str = "the policy, the request or its command could not be read";

/// A decision about a call or about another tool, as far as the logs care.
struct Judged<'a> {
    at: Timestamp,
    stage: &'static str,
    sender: &'a str,
    tool: &'a str,
    trace: Option<&'a str>,
    input: &'a Json,
    /// What took effect.
    verdict: Verdict,
    via: Via,
    rule: Option<&'a str>,
    reason: &'a str,
    asks: &'a [Effect],
    would_block: Option<&'a WouldBlock>,
    notes: &'a [Violation],
}

impl Governance {
    /// Appends an entry to the audit log. It is on the disk when this returns.
    pub async fn record(&self, event: AuditEvent) -> Result<()> {
        self.store().record(event).await
    }

    /// As [`Governance::record`], unless the log has this very act, with the same time and detail.
    pub async fn record_once(&self, event: AuditEvent) -> Result<()> {
        self.store().record_once(event).await
    }

    /// The entries of the audit log that match, newest first.
    pub async fn audit_entries(&self, filter: &AuditFilter) -> Result<Vec<AuditEntry>> {
        self.store().audit_entries(filter.clone()).await
    }

    /// Checks that the audit log is as it was written.
    pub async fn verify_audit(&self) -> Result<AuditReport> {
        self.store().verify_audit().await
    }

    /// The audit entry of something that a person does now.
    pub(crate) fn act(&self, name: &str, by: &Actor) -> AuditEvent {
        AuditEvent::new(name, self.now()).by(by)
    }

    pub(crate) async fn record_or_log(&self, event: AuditEvent) {
        log_failure(self.record(event).await);
    }

    /// The audit entry for an event that a sender can cause at will, or none if it is over its
    /// limit.
    pub(crate) async fn routine_entry(&self, name: &str, sender: &str) -> Option<AuditEvent> {
        let (store, now) = (self.store(), self.now());
        let entry = |name| AuditEvent::new(name, now).routine().sender(sender);
        if store.count_event(sender, name, ENTRIES_PER_MINUTE, now).await.unwrap_or(true) {
            return Some(entry(name));
        }
        if store.count_event(sender, &format!("{name} suppressed"), 1, now).await == Ok(true) {
            let detail = json!({ "event": name, "limit_per_minute": ENTRIES_PER_MINUTE });
            self.record_or_log(entry("audit.suppressed").detail(detail)).await;
        }
        None
    }

    pub(crate) async fn report_call(&self, call: &Call<'_>, decision: &Decision, at: Timestamp) {
        let judged = Judged {
            at,
            stage: match call.stage {
                Stage::Run => "run",
                Stage::Nested => "nested",
                Stage::Commit(_) => "commit",
                Stage::Undo(_) => "undo",
                Stage::Install { .. } => "install",
            },
            sender: call.sender,
            tool: call.target.name,
            trace: call.trace,
            input: call.input,
            verdict: decision.verdict,
            via: decision.via,
            rule: decision.rule.as_deref(),
            reason: &decision.reason,
            asks: &decision.asks,
            would_block: decision.would_block.as_deref(),
            notes: &decision.notes,
        };
        log_failure(self.audit_decision(&judged).await);
        // Only what `dry_run` let through is kept here; the journal has the other decisions. An
        // approved call was recorded when it was asked about.
        let is_repeat = !call.approved.is_empty() && !matches!(call.stage, Stage::Nested);
        if judged.would_block.is_some() && !is_repeat {
            log_failure(self.keep_decision(&judged).await);
        }
    }

    pub(crate) async fn report_tool(
        &self,
        sender: &str,
        request: &ToolRequest,
        decision: &ToolDecision,
        at: Timestamp,
    ) {
        let judged = Judged {
            at,
            stage: "tool",
            sender,
            tool: &request.tool,
            trace: request.session_ref.as_deref(),
            input: &request.args,
            verdict: if decision.blocks() { decision.effect } else { Verdict::Allow },
            via: decision.via,
            rule: decision.matched_rule.as_deref(),
            reason: &decision.reason,
            asks: &[],
            would_block: decision.would_block.as_deref(),
            notes: &decision.notes,
        };
        log_failure(self.audit_decision(&judged).await);
        log_failure(self.keep_decision(&judged).await);
    }

    async fn audit_decision(&self, judged: &Judged<'_>) -> Result<()> {
        let mut input_hash = None;
        for (name, mut detail) in judged.events() {
            let Some(entry) = self.routine_entry(name, judged.sender).await else { continue };
            if input_hash.is_none() {
                input_hash = Some(self.short_hash(judged.input).await?);
            }
            detail["stage"] = judged.stage.into();
            detail["input_hash"] = input_hash.as_deref().into();
            self.record(traced(entry, judged.trace).neuron(judged.tool).detail(detail)).await?;
        }
        Ok(())
    }

    async fn keep_decision(&self, judged: &Judged<'_>) -> Result<()> {
        let held_back = judged.would_block;
        let (effect, rule, reason) = match held_back {
            Some(held) => (held.effect, held.rule.as_deref(), held.reason.as_str()),
            None => (judged.verdict, judged.rule, judged.loggable_reason()),
        };
        let record = DecisionRecord {
            id: 0,
            at: judged.at,
            sender: judged.sender.to_owned(),
            tool: judged.tool.to_owned(),
            trace: judged.trace.map(str::to_owned),
            input_hash: self.short_hash(judged.input).await?,
            effect: effect.to_string(),
            rule: rule.map(str::to_owned),
            reason: reason.to_owned(),
            would_block: held_back.is_some(),
            scope: held_back.map(|held| held.scope.to_string()),
        };
        let strike = held_back.filter(|held| held.escalates);
        let strikes =
            self.store().record_decision(record, strike.map(|_| ESCALATION_WINDOW)).await?;
        match strike {
            Some(held) if strikes >= ESCALATION_DENIALS => {
                self.escalate(&held.scope, strikes).await
            }
            _ => Ok(()),
        }
    }

    async fn escalate(&self, scope: &str, strikes: u64) -> Result<()> {
        let detail = json!({ "scope": scope, "would_be_denials": strikes });
        let entry = AuditEvent::new("policy.escalated", self.now()).detail(detail);
        if self.store().change(Change::Escalate(scope.to_owned()), entry).await? {
            tracing::warn!(
                "the scope `{scope}` is now enforced, after {strikes} would-be denials in an hour"
            );
        }
        Ok(())
    }

    async fn short_hash(&self, input: &Json) -> Result<String> {
        Ok(hex::encode(&self.hash_input(input).await?[..16]))
    }
}

impl Judged<'_> {
    /// The name and detail of each audit entry that it calls for. A plain allow has none.
    fn events(&self) -> Vec<(&'static str, Value)> {
        let mut events = Vec::new();
        let grounds =
            || json!({ "via": self.via, "rule": self.rule, "reason": self.loggable_reason() });
        match self.verdict {
            Verdict::Allow => {}
            Verdict::Deny => events.push(("policy.denied", grounds())),
            Verdict::Ask => {
                let mut detail = grounds();
                detail["effects"] = listed(self.asks);
                events.push(("policy.asked", detail));
            }
        }
        if let Some(WouldBlock { effect, rule, reason, scope, .. }) = self.would_block {
            let detail =
                json!({ "effect": effect, "rule": rule, "reason": reason, "scope": scope });
            events.push(("policy.dry_run", detail));
        }
        for note in self.notes {
            events.push(("policy.untraceable", json!({ "law": note.law, "reason": note.reason })));
        }
        events
    }

    fn loggable_reason(&self) -> &str {
        if self.via == Via::FailClosed { UNREADABLE } else { self.reason }
    }
}

pub(crate) fn traced(event: AuditEvent, trace: Option<&str>) -> AuditEvent {
    match trace {
        Some(trace) => event.trace(trace),
        None => event,
    }
}

pub(crate) fn listed(effects: &[Effect]) -> Value {
    let rest = effects.len().saturating_sub(EFFECTS_LISTED);
    let first = effects.iter().take(EFFECTS_LISTED).map(Effect::to_string);
    first.chain((rest > 0).then(|| format!("and {rest} more"))).collect()
}

fn log_failure(written: Result<()>) {
    if let Err(error) = written {
        tracing::error!("an event went unrecorded: {error:#}");
    }
}

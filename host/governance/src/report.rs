//! What decisions leave in the audit log and in the record of decisions.
//!
//! An input is represented by a keyed hash. A failure to write is logged, and changes no verdict.

use jiff::Timestamp;
use neuron_core::{Effect, Result};
use neuron_policy::{
    Call, Decision, Stage, ToolDecision, ToolRequest, Verdict, Via, Violation, WouldBlock,
};
use neuron_store::{AuditEvent, DecisionRecord, Span};
use serde_json::{Value, json};

use crate::Governance;

/// Of each kind of routine event, for each sender. A flood past it leaves one note a minute.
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
    input: &'a Value,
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
    /// Records an act. The act must not go ahead if this fails.
    pub(crate) fn record(&self, event: AuditEvent) -> Result<()> {
        self.setup.audit.record(event)
    }

    pub(crate) fn record_or_log(&self, event: AuditEvent) {
        log_failure(self.record(event));
    }

    /// Records what a sender can cause at will, unless it has just caused too much of it.
    pub(crate) fn record_routine(
        &self,
        name: &str,
        sender: &str,
        fill: impl FnOnce(AuditEvent) -> AuditEvent,
    ) {
        let now = self.now();
        let has_room =
            |kind, limit| match self.windows.add(Span::Minute, &[kind, name, sender], now) {
                Ok(tally) if tally.before >= limit => false,
                Ok(tally) => {
                    tally.keep();
                    true
                }
                Err(_) => true,
            };
        let event = |name| AuditEvent::new(name, now).routine().sender(sender);
        if has_room("audited", ENTRIES_PER_MINUTE) {
            self.record_or_log(fill(event(name)));
        } else if has_room("suppressed", 1) {
            let detail = json!({ "event": name, "limit_per_minute": ENTRIES_PER_MINUTE });
            self.record_or_log(event("audit.suppressed").detail(detail));
        }
    }

    pub(crate) fn report_call(&self, call: &Call<'_>, decision: &Decision, at: Timestamp) {
        let judged = Judged {
            at,
            stage: match call.stage {
                Stage::Run => "run",
                Stage::Nested => "nested",
                Stage::Commit(_) => "commit",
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
        self.audit_decision(&judged);
        // The journal has the rest. An approved call was recorded when it was asked about.
        let is_repeat = !call.approved.is_empty() && !matches!(call.stage, Stage::Nested);
        if judged.would_block.is_some() && !is_repeat {
            log_failure(self.keep_decision(&judged));
        }
    }

    pub(crate) fn report_tool(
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
        self.audit_decision(&judged);
        log_failure(self.keep_decision(&judged));
    }

    fn audit_decision(&self, judged: &Judged<'_>) {
        let record = |name, mut detail: Value| {
            self.record_routine(name, judged.sender, |event| {
                detail["stage"] = judged.stage.into();
                detail["input_hash"] = self.input_hash(judged.input).into();
                traced(event, judged.trace).neuron(judged.tool).detail(detail)
            });
        };
        let grounds = || json!({ "via": judged.via, "rule": judged.rule, "reason": judged.loggable_reason() });
        match judged.verdict {
            Verdict::Allow => {}
            Verdict::Deny => record("policy.denied", grounds()),
            Verdict::Ask => {
                let mut detail = grounds();
                detail["effects"] = listed(judged.asks);
                record("policy.asked", detail);
            }
        }
        if let Some(WouldBlock { effect, rule, reason, scope, .. }) = judged.would_block {
            record(
                "policy.dry_run",
                json!({ "effect": effect, "rule": rule, "reason": reason, "scope": scope }),
            );
        }
        for note in judged.notes {
            record("policy.untraceable", json!({ "law": note.law, "reason": note.reason }));
        }
    }

    fn keep_decision(&self, judged: &Judged<'_>) -> Result<()> {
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
            input_hash: self.input_hash(judged.input),
            effect: effect.to_string(),
            rule: rule.map(str::to_owned),
            reason: reason.to_owned(),
            would_block: held_back.is_some(),
            scope: held_back.map(|held| held.scope.to_string()),
        };
        let strike = held_back.filter(|held| held.escalates);
        self.decisions.record(record, strike.is_some())?;
        strike.map_or(Ok(()), |held| self.weigh_strikes(&held.scope, judged.at))
    }

    fn input_hash(&self, input: &Value) -> String {
        hex::encode(&self.setup.key.mac("decided input", input.to_string().as_bytes())[..16])
    }
}

impl Judged<'_> {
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

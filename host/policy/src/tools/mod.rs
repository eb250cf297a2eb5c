//! The decision about a runtime's other tools, which this host never runs.

mod inspection;
mod paths;
mod surrogates;

use std::sync::Arc;

use neuron_core::text::{decode, visible};
use neuron_core::{Error, Json, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::inspection::Inspection;
pub use self::inspection::MAX_TOOL_NAME_BYTES;
pub use self::paths::MAX_PATHS;
pub(crate) use self::paths::{DEFAULT_PATH_ARGS, PathArgs};
pub use self::surrogates::well_formed;
use crate::calls::never_listed;
use crate::constitution::{args_for_checks, review};
use crate::rules::{ActiveScope, Ruling};
use crate::trail::{Refusal, Trail};
use crate::{
    Action, Explanation, Facts, Mode, Policy, Provenance, Verdict, Via, Violation, WouldBlock,
};

/// The largest request, in bytes.
pub const MAX_REQUEST_BYTES: usize = 16 << 20;

/// A runtime's question: may its tool run with these arguments?
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolRequest {
    /// The tool's name.
    pub tool: String,
    /// Its arguments: an object, or nothing.
    #[serde(default = "no_args")]
    pub args: Json,
    /// Untrusted when absent.
    pub provenance: Option<Provenance>,
    /// The runtime's name for the conversation.
    pub session_ref: Option<String>,
    /// Who the runtime says is calling. It must be the authenticated sender.
    pub sender: Option<String>,
}

fn no_args() -> Json {
    Value::Null.into()
}

impl ToolRequest {
    /// A request of unknown provenance.
    pub fn new(tool: impl Into<String>, args: impl Into<Json>) -> Self {
        Self {
            tool: tool.into(),
            args: args.into(),
            provenance: None,
            session_ref: None,
            sender: None,
        }
    }

    /// Reads a request from JSON. Other fields are ignored, since runtimes add their own.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_REQUEST_BYTES {
            return Err(Error::usage(format!(
                "the request is larger than {} MiB",
                MAX_REQUEST_BYTES >> 20
            )));
        }
        serde_json::from_str(&well_formed(&decode(bytes)?)).map_err(|error| {
            Error::usage(format!("cannot read the request: {error}"))
                .hint(r#"send an object such as {"tool": "bash", "args": {"command": "ls"}}"#)
        })
    }
}

/// The answer to a [`ToolRequest`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolDecision {
    /// What the policy says, whether or not it is enforced.
    pub effect: Verdict,
    /// Why.
    pub reason: String,
    /// The deciding rule, law or limit; none for `default_effect`.
    pub matched_rule: Option<Arc<str>>,
    /// The mode of the sender's scope.
    pub mode: Mode,
    /// The runtime must obey `effect`.
    pub enforced: bool,
    /// It is a denial because the policy, the request or its command could not be read.
    pub fail_closed: bool,
    /// The check that settled it.
    pub via: Via,
    /// What would have stopped the call, were it enforced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_block: Option<Box<WouldBlock>>,
    /// Breaches of law 3, which block nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Violation>,
}

impl ToolDecision {
    /// The answer when no decision could be made.
    pub fn fail_closed(reason: impl AsRef<str>) -> Self {
        Self::new(Verdict::Deny, Via::FailClosed, reason.as_ref(), Mode::Enforce, true)
    }

    /// Whether the runtime must hold the call back.
    pub fn blocks(&self) -> bool {
        self.enforced && self.effect != Verdict::Allow
    }

    fn new(effect: Verdict, via: Via, reason: &str, mode: Mode, enforced: bool) -> Self {
        Self {
            effect,
            reason: visible(reason).to_string(),
            matched_rule: None,
            mode,
            enforced,
            fail_closed: via == Via::FailClosed,
            via,
            would_block: None,
            notes: Vec::new(),
        }
    }

    fn of_ruling(ruling: &Ruling, active_scope: ActiveScope<'_>) -> Self {
        let mode = active_scope.mode();
        let Some(hit) = ruling.binding().or(ruling.advisory()) else {
            return Self::new(Verdict::Allow, Via::Direct, "rules are off", mode, false);
        };
        let enforced = mode == Mode::Enforce || ruling.effect() > Some(Verdict::Allow);
        let via = if hit.rule.is_some() { Via::Rule } else { Via::Direct };
        Self {
            matched_rule: hit.rule.clone(),
            would_block: ruling.advisory().map(|hit| Box::new(active_scope.would_block(hit))),
            ..Self::new(hit.effect, via, &hit.reason, mode, enforced)
        }
    }
}

impl Policy {
    /// Judges a call of one of the runtime's own tools, made by `sender`.
    pub fn decide_tool(
        &self,
        sender: &str,
        request: &ToolRequest,
        facts: &Facts<'_>,
    ) -> ToolDecision {
        self.decide_tool_noting(sender, request, facts, &mut Trail::silent())
    }

    /// The same decision, with each step that led to it.
    pub fn explain_tool(
        &self,
        sender: &str,
        request: &ToolRequest,
        facts: &Facts<'_>,
    ) -> Explanation<ToolDecision> {
        Trail::explain(|trail| self.decide_tool_noting(sender, request, facts, trail))
    }

    fn decide_tool_noting(
        &self,
        sender: &str,
        request: &ToolRequest,
        facts: &Facts<'_>,
        trail: &mut Trail,
    ) -> ToolDecision {
        let (_, active_scope) = self.place(sender, None, facts.escalated);
        let mode = active_scope.mode();
        trail.note("sender", None, || {
            format!("`{sender}` is in scope `{}` ({mode})", active_scope.scope().name)
        });
        let mut notes = Vec::new();
        let decision = match self.screen(sender, request, facts, &mut notes, trail) {
            Ok(inspection) => {
                let provenance = request.provenance.unwrap_or(Provenance::Untrusted);
                let ruling =
                    inspection.ruling(active_scope, provenance, Some(self.default_effect), trail);
                ToolDecision::of_ruling(&ruling, active_scope)
            }
            Err(denial) => ToolDecision {
                matched_rule: denial.rule,
                ..ToolDecision::new(Verdict::Deny, denial.via, &denial.reason, mode, true)
            },
        };
        ToolDecision { notes, ..decision }
    }

    /// The checks that hold in every mode.
    fn screen<'a>(
        &self,
        sender: &str,
        request: &'a ToolRequest,
        facts: &Facts<'_>,
        notes: &mut Vec<Violation>,
        trail: &mut Trail,
    ) -> Result<Inspection<'a>, Refusal> {
        self.ensure_readable(trail)?;
        let ToolRequest { tool, args, .. } = request;
        let inspection = Inspection::of(self, tool, args, facts, trail)?;
        inspection.require_path(trail)?;
        let (claimed_sender, trace) = (request.sender.as_deref(), request.session_ref.as_deref());
        let args = args_for_checks(args, facts);
        let action = Action { sender, claimed_sender, tool, args, trace, call: None };
        trail.gate(
            "constitution",
            review(&action, None, facts, notes).or_else(|| inspection.harm()),
        )?;
        trail.gate("forbidden", inspection.trespass(self, facts.forbidden))?;
        let lower_case = tool.to_ascii_lowercase();
        let refused =
            facts.never.iter().find(|it| it.names_tool(tool) || it.names_tool(&lower_case));
        trail.gate("never_list", refused.map(|entry| never_listed(entry, sender)))?;
        trail.gate("rate", self.rates.refusal(sender, tool, &facts.counts))?;
        Ok(inspection)
    }
}

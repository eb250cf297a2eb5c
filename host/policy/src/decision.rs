//! The policy's answer about a call.

use std::borrow::Cow;
use std::sync::Arc;

use neuron_core::text::visible;
use neuron_core::{Effect, EffectClass, Error, ErrorClass};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::{Reversibility, Risk, Tier, TrustScore, Verdict, Via, Violation};

/// A verdict with its grounds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Decision {
    /// Written `allow`, `approve_required` or `deny`.
    #[serde(serialize_with = "call_verdict")]
    pub verdict: Verdict,
    /// The check that settled it.
    pub via: Via,
    /// Why, in English.
    pub reason: Cow<'static, str>,
    /// The smallest change that would let the call through.
    pub hint: Option<String>,
    /// The class of a denial.
    pub error_class: Option<ErrorClass>,
    /// The class of the effect that settled it; none for pure computation.
    pub effect_class: Option<EffectClass>,
    /// The id of the deciding rule, law, limit, batch or grant.
    pub rule: Option<Arc<str>>,
    /// The effects that still need a yes. A proposal shows and binds these.
    pub asks: Vec<Effect>,
    /// `local-fast` once the soft budget is spent.
    pub tier_suggestion: Tier,
    /// What to show the person, for an ask.
    pub approval_draft: Option<Box<Draft>>,
    /// The score that lifted an ask.
    pub trust_snapshot: Option<Box<TrustScore>>,
    /// What a rule would have done, were it enforced.
    pub would_block: Option<Box<WouldBlock>>,
    /// Set once the soft budget is spent.
    pub budget_warning: Option<String>,
    /// Breaches of law 3, which block nothing.
    pub notes: Vec<Violation>,
}

impl Decision {
    /// The scope toward whose escalation this decision counts.
    pub fn strikes(&self) -> Option<&str> {
        self.would_block.as_ref().filter(|held| held.escalates).map(|held| &*held.scope)
    }

    pub(crate) fn new(verdict: Verdict, via: Via, reason: impl Into<Cow<'static, str>>) -> Self {
        Self {
            verdict,
            via,
            reason: reason.into(),
            hint: None,
            error_class: None,
            effect_class: None,
            rule: None,
            asks: Vec::new(),
            tier_suggestion: Tier::Frontier,
            approval_draft: None,
            trust_snapshot: None,
            would_block: None,
            budget_warning: None,
            notes: Vec::new(),
        }
    }

    pub(crate) fn deny(via: Via, class: ErrorClass, reason: impl AsRef<str>) -> Box<Self> {
        let reason = visible(reason.as_ref()).to_string();
        Box::new(Self { error_class: Some(class), ..Self::new(Verdict::Deny, via, reason) })
    }

    pub(crate) fn by(mut self: Box<Self>, rule: impl Into<Arc<str>>) -> Box<Self> {
        self.rule = Some(rule.into());
        self
    }

    pub(crate) fn hinting(mut self: Box<Self>, hint: impl AsRef<str>) -> Box<Self> {
        self.hint = Some(visible(hint.as_ref()).to_string());
        self
    }

    pub(crate) fn about(mut self: Box<Self>, class: EffectClass) -> Box<Self> {
        self.effect_class = Some(class);
        self
    }

    /// The error that a denied call ends with.
    pub fn error(&self) -> Option<Error> {
        let mut error = Error::new(self.error_class?, self.reason.to_string());
        error.hint.clone_from(&self.hint);
        Some(error)
    }
}

fn call_verdict<S: Serializer>(verdict: &Verdict, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(match verdict {
        Verdict::Ask => "approve_required",
        other => other.as_str(),
    })
}

/// What a person needs in order to decide, free of secrets and of invisible characters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    /// The neuron or tool.
    pub tool_name: String,
    /// The class of the weightiest effect asked for.
    pub effect_class: EffectClass,
    /// One line, in the policy's language.
    pub summary: String,
    /// The input, redacted and shortened.
    pub args_preview: Value,
    /// The reversibility of the least reversible effect.
    pub reversibility: Reversibility,
    /// The risk of the riskiest effect.
    pub risk: Risk,
}

/// A verdict that `dry_run` held back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct WouldBlock {
    /// `ask` or `deny`.
    pub effect: Verdict,
    /// The rule that gave it.
    pub rule: Option<Arc<str>>,
    /// Why.
    pub reason: String,
    /// The sender's scope.
    pub scope: Arc<str>,
    /// Whether this is a denial in a scope with `escalation`, and so counts toward escalating it.
    pub escalates: bool,
}

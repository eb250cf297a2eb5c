//! The laws, which no policy, mode or approval changes.

use neuron_core::{ErrorClass, Json};
use serde::Serialize;
use serde_json::Value;

use crate::trail::Refusal;
use crate::{Call, Decision, Facts, Law, Via};

/// What is about to happen, as a [`Check`] sees it.
#[derive(Clone, Copy, Debug)]
pub struct Action<'a> {
    /// Who is calling, as authenticated.
    pub sender: &'a str,
    /// Who the request says is calling.
    pub claimed_sender: Option<&'a str>,
    /// The neuron or tool.
    pub tool: &'a str,
    /// Its input.
    pub args: &'a Value,
    /// The trace id or session reference.
    pub trace: Option<&'a str>,
    /// The stage and the reach, unless the tool is one that this host never runs.
    pub call: Option<&'a Call<'a>>,
}

/// A broken law.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    /// Laws 0 to 2 deny; law 3 is only noted.
    pub law: Law,
    /// What breaks it.
    pub reason: String,
}

/// A test that an embedding runtime adds to the constitution. It must be quick and deterministic.
pub trait Check: Send + Sync {
    /// The law that `action` breaks, if any.
    fn check(&self, action: &Action<'_>) -> Option<Violation>;
}

impl<F: Fn(&Action<'_>) -> Option<Violation> + Send + Sync> Check for F {
    fn check(&self, action: &Action<'_>) -> Option<Violation> {
        self(action)
    }
}

impl Violation {
    pub(crate) fn new(law: Law, reason: impl Into<String>) -> Self {
        Self { law, reason: reason.into() }
    }

    pub(crate) fn refusal(self) -> Refusal {
        let class =
            if self.law == Law::Perimeter { ErrorClass::Forbidden } else { ErrorClass::Policy };
        Decision::deny(Via::Constitution, class, format!("{}: {}", self.law, self.reason))
            .by(self.law.as_str())
    }
}

/// Only an added check reads the arguments as a tree, which a large input makes costly to build.
pub(crate) fn args_for_checks<'a>(args: &'a Json, facts: &Facts<'_>) -> &'a Value {
    if facts.checks.is_empty() { &Value::Null } else { args.value() }
}

/// Refuses by the lowest law broken, among `found` and the checks that every action meets.
pub(crate) fn review(
    action: &Action<'_>,
    found: Option<Violation>,
    facts: &Facts<'_>,
    notes: &mut Vec<Violation>,
) -> Option<Refusal> {
    let mut gravest = found;
    let mut weigh = |violation: Violation| match violation.law {
        Law::Traceability => notes.push(violation),
        law if gravest.as_ref().is_none_or(|held| law < held.law) => gravest = Some(violation),
        _ => {}
    };
    if let Some(claimed) = action.claimed_sender.filter(|claimed| *claimed != action.sender) {
        let reason =
            format!("the call names `{claimed}` as its sender, but comes from `{}`", action.sender);
        weigh(Violation::new(Law::NoDeception, reason));
    }
    if action.trace.is_some_and(|trace| trace.trim().is_empty()) {
        weigh(Violation::new(Law::Traceability, "the call's trace is blank"));
    }
    facts.checks.iter().filter_map(|check| check.check(action)).for_each(weigh);
    gravest.map(Violation::refusal)
}

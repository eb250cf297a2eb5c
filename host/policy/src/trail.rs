//! The steps of a decision, for `policy explain`.

use neuron_core::text::visible;
use serde::Serialize;

use crate::{Decision, Verdict};

/// A decision and how it was reached.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation<D> {
    /// Exactly what deciding gives.
    pub decision: D,
    /// The checks that ran, in order.
    pub steps: Vec<Step>,
}

/// One check of a decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Step {
    /// `sender`, `constitution`, `forbidden`, `never_list`, `rate`, `budget`, `command`, `rules`,
    /// `zone` or `consent`.
    pub check: &'static str,
    /// What it said, if it had a say.
    pub effect: Option<Verdict>,
    /// What it saw.
    pub detail: String,
}

/// Collects steps when explaining, and costs one branch a step when not.
pub(crate) struct Trail(Option<Vec<Step>>);

impl Trail {
    pub(crate) fn silent() -> Self {
        Self(None)
    }

    pub(crate) fn explain<D>(decide: impl FnOnce(&mut Self) -> D) -> Explanation<D> {
        let mut trail = Self(Some(Vec::new()));
        let decision = decide(&mut trail);
        Explanation { decision, steps: trail.0.unwrap_or_default() }
    }

    pub(crate) fn note(
        &mut self,
        check: &'static str,
        effect: Option<Verdict>,
        detail: impl FnOnce() -> String,
    ) {
        if let Some(steps) = &mut self.0 {
            steps.push(Step { check, effect, detail: visible(&detail()).to_string() });
        }
    }

    /// Notes a check that can only refuse, and stops the decision if it did.
    pub(crate) fn gate(
        &mut self,
        check: &'static str,
        refusal: Option<Refusal>,
    ) -> Result<(), Refusal> {
        match &refusal {
            Some(denial) => self.note(check, Some(Verdict::Deny), || denial.reason.to_string()),
            None => self.note(check, None, || "passed".to_owned()),
        }
        refusal.map_or(Ok(()), Err)
    }
}

/// A denial, boxed so that the checks which pass return one word.
pub(crate) type Refusal = Box<Decision>;

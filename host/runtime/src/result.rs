//! The one result shape that every interface reports.

use neuron_core::{Error, ErrorClass, Json, Outcome, Result};
use neuron_files::Preview;
use neuron_governance::Proposal;
use neuron_sandbox::{Log, Usage};
use serde::Serialize;

/// How a call ended.
#[derive(Clone, Debug, Serialize)]
pub struct CallResult {
    /// Whether the outcome is `success`.
    pub ok: bool,
    /// Decides which of `value`, `error` and `proposal` is there.
    pub outcome: Outcome,
    /// What the neuron returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Json>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// What a person must approve first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Box<PendingProposal>>,
    /// What a dry run would have committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Preview>,
    /// Names the call in the journal, if it got as far as running.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub invocation_id: String,
    /// The caller's trace, or one that the host made.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub trace_id: String,
    /// What the neuron and its callees logged and printed.
    pub logs: Vec<Log>,
    /// What they consumed.
    pub usage: Usage,
    /// What the caller should know although it stopped nothing, such as a spent soft budget.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Whether the work was allowed and began. If not, repeating the request repeats nothing.
    #[serde(skip)]
    pub has_run: bool,
    /// Whether a script ran, so that the value or the logs hold its two streams.
    #[serde(skip)]
    pub is_script: bool,
}

/// A proposal as its requester may see it: without the diff.
#[derive(Clone, Debug, Serialize)]
pub struct PendingProposal {
    /// Its id, summary, effects and expiry.
    #[serde(flatten)]
    pub proposal: Proposal,
    /// What would let the call through without asking.
    pub hint: String,
}

/// The ways in which a call can end without an error.
pub(crate) enum Ending {
    Value(Json),
    DryRun(Json, Preview),
    Asked(Box<PendingProposal>),
}

impl Ending {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Value(_) | Self::DryRun(..) => Outcome::Success,
            Self::Asked(_) => Outcome::ApprovalRequired,
        }
    }
}

impl CallResult {
    /// The value, or else the error. A pending proposal is an error of class `approval`.
    pub fn into_value(self) -> Result<Json> {
        match (self.value, self.error, self.proposal) {
            (Some(value), ..) => Ok(value),
            (_, Some(error), _) => Err(error),
            (.., Some(pending)) => Err(Error::new(
                ErrorClass::Approval,
                format!(
                    "proposal `{}` awaits approval: {}",
                    pending.proposal.id, pending.proposal.summary
                ),
            )
            .hint(pending.hint)),
            (None, None, None) => Err(Error::host("the result is empty")),
        }
    }

    /// Without what a dry run shows of files: an agent may have no right to read them.
    pub(crate) fn for_agent(mut self) -> Self {
        self.changes.iter_mut().for_each(Preview::forget_content);
        if let Some(pending) = &mut self.proposal {
            crate::caller::shorten(&mut pending.proposal);
        }
        self.with_hint("a person must decide; do not repeat the call, which goes on once approved")
    }

    /// Replaces a proposal's hint, which tells the operator how to say yes in advance.
    pub(crate) fn with_hint(mut self, hint: &str) -> Self {
        if let Some(pending) = &mut self.proposal {
            hint.clone_into(&mut pending.hint);
        }
        self
    }

    pub(crate) fn new(ending: Result<Ending>) -> Self {
        let outcome = ending.as_ref().map_or_else(|error| error.class.outcome(), Ending::outcome);
        let (value, error, proposal, changes) = match ending {
            Ok(Ending::Value(value)) => (Some(value), None, None, None),
            Ok(Ending::DryRun(value, changes)) => (Some(value), None, None, Some(changes)),
            Ok(Ending::Asked(proposal)) => (None, None, Some(proposal), None),
            Err(error) => (None, Some(error), None, None),
        };
        Self {
            ok: outcome == Outcome::Success,
            outcome,
            value,
            error,
            proposal,
            changes,
            invocation_id: String::new(),
            trace_id: String::new(),
            logs: Vec::new(),
            usage: Usage::default(),
            warnings: Vec::new(),
            has_run: false,
            is_script: false,
        }
    }
}

/// For a failure outside any call, such as a malformed request.
impl From<Error> for CallResult {
    fn from(error: Error) -> Self {
        Self::new(Err(error))
    }
}

/// For an answer that no neuron computed, such as a search.
impl From<Json> for CallResult {
    fn from(value: Json) -> Self {
        Self::new(Ok(Ending::Value(value)))
    }
}

/// For a call that still waits.
impl From<PendingProposal> for CallResult {
    fn from(pending: PendingProposal) -> Self {
        let trace_id = pending.proposal.trace.clone().unwrap_or_default();
        Self { trace_id, ..Self::new(Ok(Ending::Asked(Box::new(pending)))) }
    }
}

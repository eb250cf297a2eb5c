//! Proposals: calls that wait for a person.

mod answer;
mod binding;

use jiff::{SignedDuration, Timestamp};
use neuron_core::{Digest, Effect, Error, ErrorClass, Json, Result, text};
use neuron_policy::{Autonomy, Call, Decision, Reversibility, Risk, Stage};
use neuron_store::{NewProposal, ProposalStatus};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::answer::{Answer, Answered, Approval};
use crate::{Governance, random};

/// How long a proposal can be answered.
const LIFETIME: SignedDuration = SignedDuration::from_mins(10);

/// What a yes sets going.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProposalKind {
    /// A call that has not run yet.
    Run,
    /// The staged writes of a call that has run.
    Commit,
    /// An agent's install of a neuron.
    Install,
}

/// A question to a person. It holds nothing that the calling agent may not see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// Names it. Knowing it gives no authority.
    pub id: String,
    /// What a yes sets going.
    pub kind: ProposalKind,
    /// Where it stands.
    pub status: ProposalStatus,
    /// Who called, and who alone can answer.
    pub sender: String,
    /// The call's trace.
    pub trace: Option<String>,
    /// The neuron or tool.
    pub neuron: String,
    /// The versions of all neurons that the call can reach.
    pub digests: Vec<Digest>,
    /// The level that the caller's token or flag fixed, if any.
    pub autonomy: Option<Autonomy>,
    /// One line, in the instance's language.
    pub summary: String,
    /// What needs the yes, with real paths.
    pub effects: Vec<Effect>,
    /// That of the least reversible effect.
    pub reversibility: Reversibility,
    /// That of the riskiest effect.
    pub risk: Risk,
    /// The requests and tool calls that the run has made already, which a no cannot take back.
    pub requests_sent: Vec<String>,
    /// When it was made.
    pub created_at: Timestamp,
    /// When it can no longer be answered.
    pub expires_at: Timestamp,
}

/// What the runtime keeps with a proposal. All of it is erased when the proposal closes,
/// but for `requests_sent`.
#[derive(Clone, Debug, Default)]
pub struct Continuation {
    /// Whatever it needs to go on with the call, in any process.
    pub payload: Value,
    /// What only an approver may see, such as the diff.
    pub preview: Value,
    /// See [`Proposal::requests_sent`].
    pub requests_sent: Vec<String>,
    /// The name of staged files, which [`Governance::take_lapsed`] gives back if they go unused.
    pub staged: Option<String>,
}

/// A pending proposal, as an approver sees it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Review {
    /// What anyone concerned sees.
    #[serde(flatten)]
    pub proposal: Proposal,
    /// The call's input, redacted and shortened.
    pub input: Value,
    /// See [`Continuation::preview`].
    pub preview: Value,
}

/// What became of a proposal.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Progress {
    /// The proposal as it stands.
    pub proposal: Proposal,
    /// The result of the call, once it was approved and has ended.
    pub outcome: Option<Json>,
}

impl Governance {
    /// Stores the ask that [`Governance::admit`] gave for `call`, for ten minutes.
    ///
    /// It supersedes a pending proposal for the same sender, trace and neuron.
    pub fn propose(
        &self,
        call: &Call<'_>,
        ask: &Decision,
        continuation: Continuation,
    ) -> Result<Proposal> {
        let not_an_ask = || Error::host("only an ask about a root call can be proposed");
        let draft = ask.approval_draft.as_deref().ok_or_else(not_an_ask)?;
        let now = self.now();
        let proposal = Proposal {
            id: random::id()?,
            kind: match call.stage {
                Stage::Run => ProposalKind::Run,
                Stage::Commit(_) => ProposalKind::Commit,
                Stage::Install { .. } => ProposalKind::Install,
                Stage::Nested => return Err(not_an_ask()),
            },
            status: ProposalStatus::Pending,
            sender: call.sender.to_owned(),
            trace: call.trace.map(str::to_owned),
            neuron: call.target.name.to_owned(),
            digests: call.digests().collect(),
            autonomy: call.autonomy,
            summary: draft.summary.clone(),
            effects: ask.asks.clone(),
            reversibility: draft.reversibility,
            risk: draft.risk,
            requests_sent: continuation.requests_sent,
            created_at: now,
            expires_at: now + LIFETIME,
        };
        let new = NewProposal {
            id: &proposal.id,
            sender: call.sender,
            trace: call.trace,
            neuron: call.target.name,
            expires_at: proposal.expires_at,
            staged: continuation.staged.as_deref(),
            binding: binding::of(call, &self.setup.key),
            shown: &proposal,
            review: &json!({ "input": draft.args_preview, "preview": continuation.preview }),
            payload: &continuation.payload,
        };
        self.approvals.propose(&new, now)?;
        Ok(proposal)
    }

    /// The proposals that wait for `sender`, or for anyone, oldest first.
    pub fn pending(&self, sender: Option<&str>) -> Result<Vec<Proposal>> {
        self.approvals.pending(sender, self.now())
    }

    /// A pending proposal of `sender`, or of anyone, with what only an approver may see.
    pub fn review(&self, id: &str, sender: Option<&str>) -> Result<Review> {
        // Read first, so that a proposal which is still pending below had it.
        let mut review = self.approvals.review(id)?.unwrap_or_default();
        let proposal = self.proposal(id, sender)?;
        ensure_pending(&proposal)?;
        Ok(Review { proposal, input: review["input"].take(), preview: review["preview"].take() })
    }

    /// What became of a proposal of `sender`, for a day after it closed.
    pub fn progress(&self, id: &str, sender: &str) -> Result<Progress> {
        Ok(Progress {
            proposal: self.proposal(id, Some(sender))?,
            outcome: self.approvals.outcome(id)?,
        })
    }

    /// Keeps the result of an approved call for [`Governance::progress`].
    pub fn record_outcome(&self, id: &str, outcome: &impl Serialize) -> Result<()> {
        self.approvals.record_outcome(id, outcome)
    }

    /// Erases what has expired, and returns, once each, the staged names that nobody will commit.
    pub fn take_lapsed(&self) -> Result<Vec<String>> {
        self.approvals.take_lapsed(self.now())
    }

    /// Another sender's proposal is as good as absent.
    fn proposal(&self, id: &str, sender: Option<&str>) -> Result<Proposal> {
        let stored = self.approvals.find::<Proposal>(id, self.now())?;
        let own = stored.filter(|stored| sender.is_none_or(|sender| sender == stored.shown.sender));
        own.map(|stored| Proposal { status: stored.status, ..stored.shown }).ok_or_else(|| {
            let id = text::excerpt(id, 64);
            Error::not_found(format!("there is no proposal `{id}`"))
                .hint("`neuron approvals list` shows those that wait")
        })
    }
}

fn ensure_pending(proposal: &Proposal) -> Result<()> {
    let (what, hint) = match proposal.status {
        ProposalStatus::Pending => return Ok(()),
        ProposalStatus::Approved => {
            ("was approved already", "an approval covers one call; make the call again")
        }
        ProposalStatus::Rejected => ("was rejected", "make the call again"),
        ProposalStatus::Superseded => ("was superseded by a newer one", "answer the newer one"),
        ProposalStatus::Expired => ("has expired", "make the call again"),
    };
    Err(Error::new(ErrorClass::Approval, format!("the proposal `{}` {what}", proposal.id))
        .hint(hint))
}

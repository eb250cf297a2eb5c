//! Proposals: calls that wait for a person.

mod answer;
mod binding;
mod first_call;
mod offers;
mod places;
mod waiting;

use jiff::Timestamp;
use neuron_core::{Context, Digest, Effect, Error, ErrorClass, Json, Result, text};
use neuron_policy::{Autonomy, Call, Decision, MicroEuros, Reversibility, Risk, Stage};
use neuron_store::{NewProposal, ProposalStatus};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::answer::{Answered, Approval};
pub use self::first_call::FirstCall;
pub use self::offers::{Allowance, Answer, Offer, Until};
pub use self::places::Grantable;
use crate::standing::read_stored;
use crate::{Governance, random};

/// The work that a yes starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProposalKind {
    /// A call that has not run yet.
    Run,
    /// The staged writes of a call that has run.
    Commit,
    /// An agent's install of a neuron.
    Install,
    /// An agent's undo of a committed change.
    Undo,
    /// Something that running code is about to do. The code waits in its own process.
    Use,
}

/// A question to a person. It holds nothing that the calling agent may not see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// Names it. Knowing it gives no authority.
    pub id: String,
    /// The work that a yes starts.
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
    /// How many more effects there are. Only what an agent is told leaves any out.
    #[serde(default)]
    pub effects_omitted: usize,
    /// The reversibility of the least reversible effect.
    pub reversibility: Reversibility,
    /// The risk of the riskiest effect.
    pub risk: Risk,
    /// The requests and tool calls that the run has made already, which a no cannot take back.
    pub requests_sent: Vec<String>,
    /// When it was made.
    pub created_at: Timestamp,
    /// When it can no longer be answered.
    pub expires_at: Timestamp,
    /// For an install: what a yes also lets the neuron's first call do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub first_call: Vec<Effect>,
    /// Of several nodes, the one that has its files or its waiting code. A yes is sent there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The process on that node in which its code waits.
    #[serde(default, skip_serializing)]
    pub process: Option<String>,
    /// For the use of a paid tool: what a yes reserves.
    #[serde(default, skip_serializing)]
    pub cost: MicroEuros,
    /// What the wider of its [offers](Proposal::offers) would allow.
    #[serde(default, skip_serializing)]
    pub grantable: Grantable,
}

/// What the runtime keeps with a proposal. All of it is erased when the proposal closes,
/// but for `requests_sent`.
#[derive(Clone, Debug, Default)]
pub struct Continuation {
    /// Given by a call that waits for the answer, whose proposal is then of kind `use`.
    pub id: Option<String>,
    /// Whatever it needs to go on with the call, in any process.
    pub payload: Value,
    /// What only an approver may see, such as the diff.
    pub preview: Value,
    /// See [`Proposal::requests_sent`].
    pub requests_sent: Vec<String>,
    /// The name of staged files, which [`Governance::take_lapsed`] gives back if they go unused.
    pub staged: Option<String>,
    /// The size of those files, which counts toward what the sender may have pending.
    pub staged_bytes: u64,
    /// For an install: what [`Governance::first_call`] found.
    pub first_call: Option<FirstCall>,
    /// See [`Proposal::node`].
    pub node: Option<String>,
    /// See [`Proposal::process`].
    pub process: Option<String>,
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
    /// See [`Continuation::payload`]. It holds the exact input and code.
    #[serde(skip)]
    pub payload: Value,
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
    /// Stores the ask that [`Governance::admit`] gave for `call`, for as long as the policy says.
    ///
    /// It supersedes a pending proposal for the same sender, trace and neuron.
    pub async fn propose(
        &self,
        call: &Call<'_>,
        ask: &Decision,
        continuation: Continuation,
    ) -> Result<Proposal> {
        let not_an_ask = || Error::host("only an ask about a root call can be proposed");
        let draft = ask.approval_draft.as_deref().ok_or_else(not_an_ask)?;
        let (policy, now) = (self.in_force().await?.policy.clone(), self.now());
        let (first_call, grantable) = match continuation.first_call {
            Some(FirstCall { effects, grantable }) => (effects, grantable),
            None => (Vec::new(), self.grantable(call, &ask.asks).await?),
        };
        let is_awaited = continuation.id.is_some();
        let mut proposal = Proposal {
            id: continuation.id.map_or_else(random::id, Ok)?,
            kind: match call.stage {
                _ if is_awaited => ProposalKind::Use,
                Stage::Run => ProposalKind::Run,
                Stage::Commit(_) => ProposalKind::Commit,
                Stage::Install { .. } => ProposalKind::Install,
                Stage::Undo(_) => ProposalKind::Undo,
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
            effects_omitted: 0,
            reversibility: draft.reversibility,
            risk: draft.risk,
            requests_sent: continuation.requests_sent,
            created_at: now,
            expires_at: now + policy.proposal_lifetime(),
            first_call,
            node: continuation.node,
            process: continuation.process,
            cost: call.target.tool().filter(|_| is_awaited).map_or(MicroEuros::ZERO, |it| it.cost),
            grantable,
        };
        if let Some(sentence) = proposal.first_call_sentence(policy.language()) {
            proposal.summary += &format!(". {sentence}");
        }
        let mut shown = json!(proposal);
        shown["grantable"] = json!(proposal.grantable);
        shown["cost"] = json!(proposal.cost);
        if let Some(process) = &proposal.process {
            shown["process"] = json!(process);
        }
        let mut review = json!({ "input": draft.args_preview });
        review["preview"] = continuation.preview;
        let new = NewProposal {
            id: proposal.id.clone(),
            sender: proposal.sender.clone(),
            // Code waits for each `use` proposal, so one must not supersede another in its trace.
            trace: proposal.trace.clone().filter(|_| proposal.kind != ProposalKind::Use),
            neuron: proposal.neuron.clone(),
            staged: continuation.staged,
            staged_bytes: continuation.staged_bytes,
            binding: self.binding_of(call).await?,
            lifetime: policy.proposal_lifetime(),
            shown,
            review,
            payload: continuation.payload,
        };
        self.store().propose(new, now).await?;
        Ok(proposal)
    }

    /// The proposals that wait for `sender`, or for anyone, oldest first.
    pub async fn pending(&self, sender: Option<&str>) -> Result<Vec<Proposal>> {
        self.store().pending(sender, self.now()).await?.into_iter().map(read_stored).collect()
    }

    /// A pending proposal of `sender`, or of anyone, with what only an approver may see.
    pub async fn review(&self, id: &str, sender: Option<&str>) -> Result<Review> {
        // Read these before the status. Closing a proposal erases them, so they are whole if the
        // proposal is still pending afterwards.
        let mut review = self.store().review(id).await?.unwrap_or_default();
        let payload = self.store().payload(id).await?.unwrap_or_default();
        let proposal = self.proposal(id, sender).await?;
        ensure_pending(&proposal)?;
        let (input, preview) = (review["input"].take(), review["preview"].take());
        Ok(Review { proposal, input, preview, payload })
    }

    /// What became of a proposal of `sender`, for a day after it closed.
    pub async fn progress(&self, id: &str, sender: &str) -> Result<Progress> {
        let proposal = self.proposal(id, Some(sender)).await?;
        Ok(Progress { proposal, outcome: self.store().outcome(id).await? })
    }

    /// The name of a proposal's staged files, if they are neither committed nor dropped yet.
    pub async fn staged(&self, id: &str) -> Result<Option<String>> {
        Ok(self.store().proposal(id, self.now()).await?.and_then(|stored| stored.staged))
    }

    /// Keeps the result of an approved call for [`Governance::progress`].
    pub async fn record_outcome(&self, id: &str, outcome: &(impl Serialize + Sync)) -> Result<()> {
        let outcome = serde_json::to_string(outcome).host_context(|| "cannot store the outcome")?;
        self.store().record_outcome(id, outcome).await
    }

    /// Erases what has expired, and returns, once each, the staged names that nobody will commit.
    pub async fn take_lapsed(&self) -> Result<Vec<String>> {
        self.store().take_lapsed(self.now()).await
    }

    /// A proposal of `sender`, or of anyone, for a day after it closed. Another sender's is not
    /// found.
    pub async fn proposal(&self, id: &str, sender: Option<&str>) -> Result<Proposal> {
        let found = match self.store().proposal(id, self.now()).await? {
            Some(stored) => Some(Proposal { status: stored.status, ..read_stored(stored.shown)? }),
            None => None,
        };
        found.filter(|found| sender.is_none_or(|sender| sender == found.sender)).ok_or_else(|| {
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

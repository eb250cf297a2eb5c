//! A person's answer, and going on with the call after a yes.

use jiff::{SignedDuration, Timestamp};
use neuron_core::{Error, ErrorClass, Result};
use neuron_policy::Call;
use neuron_store::{AuditEvent, Closing, NeverEntry, ProposalStatus, StoredGrant};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Proposal, binding, ensure_pending};
use crate::report::{listed, traced};
use crate::{Governance, GrantInfo, Ruling, random};

/// How long a batch lasts.
const BATCH: SignedDuration = SignedDuration::from_mins(10);

/// What a person can say to a proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// Yes, for this call alone.
    Once,
    /// Yes, and for ten minutes to the same effects of the same versions.
    Batch,
    /// Yes, and to the same effects of the same versions until revoked.
    Always,
    /// No.
    Reject,
    /// No, and put the effects on the never-list.
    Never,
}

/// A proposal that this answer, and no other, closed.
#[derive(Debug)]
pub enum Answered {
    /// Go on with [`Governance::resume`].
    Approved(Approval),
    /// Nothing is to run.
    Refused(Proposal),
}

/// A spent yes. It cannot be copied, and is gone if this process dies.
#[derive(Debug)]
pub struct Approval {
    /// What was approved.
    pub proposal: Proposal,
    /// See [`Continuation::payload`](crate::Continuation::payload).
    pub payload: Value,
    binding: [u8; 32],
}

impl Governance {
    /// Closes a pending proposal of `sender`, who must have been authenticated as a person on
    /// `channel`. Of answers that race, in any processes, one succeeds.
    pub fn answer(
        &self,
        id: &str,
        sender: &str,
        answer: Answer,
        channel: &str,
    ) -> Result<Answered> {
        self.close(id, sender, answer, channel).inspect_err(|error| {
            if error.class == ErrorClass::Approval {
                let detail = json!({ "proposal": id, "answer": answer, "channel": channel, "reason": error.message });
                self.record_routine("approval.refused", sender, |event| event.detail(detail));
            }
        })
    }

    /// Decides the approved call again. `call` must be built afresh: if a neuron, a real path or
    /// the input is no longer what was shown, or anything now denies it, it is denied.
    pub fn resume(
        &self,
        approval: Approval,
        call: &Call<'_>,
        hourly_limit: Option<u32>,
    ) -> Result<Ruling> {
        let Approval { proposal, binding, .. } = approval;
        if binding::of(call, &self.setup.key) != binding {
            let detail = json!({ "proposal": proposal.id });
            self.record_or_log(about(&proposal, "approval.outdated", self.now()).detail(detail));
            let message = format!(
                "the call is no longer what the proposal `{}` showed: a neuron, a path or the input has changed",
                proposal.id
            );
            return Ok(Ruling::Denied(
                Error::new(ErrorClass::Approval, message).hint("make the call again"),
            ));
        }
        match self.admit(&Call { approved: &proposal.effects, ..*call }, hourly_limit)? {
            // More is needed now. The next proposal must hold all of it, since this yes is spent.
            Ruling::Ask(_) => self.admit(&Call { approved: &[], ..*call }, hourly_limit),
            ruling => Ok(ruling),
        }
    }

    fn close(&self, id: &str, sender: &str, answer: Answer, channel: &str) -> Result<Answered> {
        let proposal = self.proposal(id, None)?;
        if proposal.sender != sender {
            let message = format!("the proposal `{id}` is not for `{sender}` to answer");
            return Err(Error::new(ErrorClass::Approval, message)
                .hint("only the sender who made the call can answer"));
        }
        ensure_pending(&proposal)?;

        let now = self.now();
        let closing = closing(&proposal, answer, now)?;
        let Some(consumed) = self.approvals.close(id, sender, &closing, now)? else {
            ensure_pending(&self.proposal(id, None)?)?;
            return Err(Error::new(
                ErrorClass::Approval,
                format!("the proposal `{id}` has expired"),
            ));
        };

        let (name, grant) = match &closing {
            Closing::Approve(grant) => ("approval.approved", grant.as_ref().map(|grant| &grant.id)),
            Closing::Reject(_) => ("approval.rejected", None),
        };
        self.record(about(&proposal, name, now).detail(json!({
            "proposal": id,
            "kind": proposal.kind,
            "answer": answer,
            "channel": channel,
            "grant": grant,
            "effects": listed(&proposal.effects),
        })))?;
        Ok(match closing {
            Closing::Approve(_) => Answered::Approved(Approval {
                proposal: Proposal { status: ProposalStatus::Approved, ..proposal },
                payload: consumed.payload,
                binding: consumed.binding,
            }),
            Closing::Reject(_) => {
                Answered::Refused(Proposal { status: ProposalStatus::Rejected, ..proposal })
            }
        })
    }
}

fn closing(proposal: &Proposal, answer: Answer, now: Timestamp) -> Result<Closing<GrantInfo>> {
    let with_grant = |expires_at| {
        let terms = GrantInfo {
            id: random::id()?,
            sender: proposal.sender.clone(),
            neuron: proposal.neuron.clone(),
            digests: proposal.digests.clone(),
            effects: proposal.effects.clone(),
            created_at: now,
            expires_at,
        };
        let (id, sender) = (terms.id.clone(), terms.sender.clone());
        Ok(Closing::Approve(Some(StoredGrant { id, sender, expires_at, terms })))
    };
    let never = proposal.effects.iter().map(|effect| NeverEntry {
        sender: proposal.sender.clone(),
        effect: effect.to_string(),
        created_at: now,
        reason: Some(proposal.summary.clone()),
    });
    match answer {
        Answer::Once => Ok(Closing::Approve(None)),
        Answer::Batch => with_grant(Some(now + BATCH)),
        Answer::Always => with_grant(None),
        Answer::Reject => Ok(Closing::Reject(Vec::new())),
        Answer::Never => Ok(Closing::Reject(never.collect())),
    }
}

fn about(proposal: &Proposal, name: &str, at: Timestamp) -> AuditEvent {
    let event = AuditEvent::new(name, at).sender(&proposal.sender).neuron(&proposal.neuron);
    traced(event, proposal.trace.as_deref())
}

//! A person's answer to a proposal.

use jiff::Timestamp;
use neuron_core::{Actor, Error, ErrorClass, Result, Role};
use neuron_store::{Closing, NeverEntry, ProposalStatus};
use serde_json::{Value, json};

use super::{Answer, Proposal, ensure_pending};
use crate::report::{listed, traced};
use crate::{Governance, GrantInfo};

/// A proposal that this answer, and no other, closed.
#[derive(Debug)]
pub enum Answered {
    /// Go on with it as [`Admission::approval`](crate::Admission::approval).
    Approved(Approval),
    /// Nothing is to run.
    Refused(Proposal),
}

/// An approval that has been taken from the store for one use. It cannot be copied, and is lost if
/// this process dies.
#[derive(Debug)]
pub struct Approval {
    /// What was approved.
    pub proposal: Proposal,
    /// See [`Continuation::payload`](crate::Continuation::payload).
    pub payload: Value,
    pub(super) binding: [u8; 32],
}

impl Governance {
    /// Closes a pending proposal of `sender`, as its approver or as the operator acting for it.
    /// Of answers that race, in any processes, one succeeds.
    ///
    /// A yes to a paid use also reserves its cost. If the budget cannot cover that, the error is of
    /// class `budget`, and the proposal still waits.
    pub async fn answer(
        &self,
        id: &str,
        sender: &str,
        answer: Answer,
        by: &Actor,
    ) -> Result<Answered> {
        let answered = self.close(id, sender, answer, by).await;
        if let Err(Error { class: ErrorClass::Approval, message, .. }) = &answered
            && let Some(entry) = self.routine_entry("approval.refused", &by.name).await
        {
            let detail = json!({
                "sender": sender,
                "proposal": id,
                "answer": answer,
                "channel": by.channel,
                "reason": message,
            });
            self.record_or_log(entry.by(by).detail(detail)).await;
        }
        if let Err(denial @ Error { class: ErrorClass::Budget, .. }) = &answered {
            self.report_unaffordable(sender, denial).await;
        }
        answered
    }

    async fn close(&self, id: &str, sender: &str, answer: Answer, by: &Actor) -> Result<Answered> {
        let proposal = self.proposal(id, None).await?;
        ensure_may_answer(&proposal, sender, by)?;
        ensure_pending(&proposal)?;

        let now = self.now();
        let mut closing = closing(&proposal, answer, now)?;
        if let (Closing::Approve(_, hold), 1..) = (&mut closing, proposal.cost.0) {
            *hold = Some(self.hold(sender, proposal.cost, now).await?);
        }
        let (name, status, grant) = match &closing {
            Closing::Approve(grants, _) => {
                ("approval.approved", ProposalStatus::Approved, grants.first())
            }
            Closing::Reject(_) => ("approval.rejected", ProposalStatus::Rejected, None),
        };
        let entry = self.act(name, by).neuron(&proposal.neuron).detail(json!({
            "sender": sender,
            "proposal": id,
            "kind": proposal.kind,
            "answer": answer,
            "channel": by.channel,
            "grant": grant.map(|grant| &grant.id),
            "granted": grant.filter(|it| it.terms["kind"] != "shown").map(|it| &it.terms["effects"]),
            "effects": listed(&proposal.effects),
        }));
        let entry = traced(entry, proposal.trace.as_deref());
        let Some(consumed) = self.store().close(id, closing, entry, now).await? else {
            ensure_pending(&self.proposal(id, None).await?)?;
            return Err(Error::new(
                ErrorClass::Approval,
                format!("the proposal `{id}` has expired"),
            ));
        };
        let proposal = Proposal { status, ..proposal };
        Ok(match status {
            ProposalStatus::Approved => Answered::Approved(Approval {
                proposal,
                payload: consumed.payload,
                binding: consumed.binding,
            }),
            _ => Answered::Refused(proposal),
        })
    }
}

fn ensure_may_answer(proposal: &Proposal, sender: &str, by: &Actor) -> Result<()> {
    let speaks_for_sender = match by.role {
        Role::Operator => true,
        Role::Approver => by.name == sender,
        Role::Agent => false,
    };
    if speaks_for_sender && proposal.sender == sender {
        return Ok(());
    }
    let who = if by.role == Role::Operator { sender } else { &by.name };
    let message = format!("the proposal `{}` is not for `{who}` to answer", proposal.id);
    Err(Error::new(ErrorClass::Approval, message)
        .hint("only the sender who made the call can answer, and never as an agent"))
}

fn closing(proposal: &Proposal, answer: Answer, now: Timestamp) -> Result<Closing> {
    let never = proposal.effects.iter().map(|effect| NeverEntry {
        sender: proposal.sender.clone(),
        effect: effect.to_string(),
        created_at: now,
        reason: Some(proposal.summary.clone()),
    });
    match answer {
        Answer::Reject => Ok(Closing::Reject(Vec::new())),
        Answer::Never => Ok(Closing::Reject(never.collect())),
        _ => {
            let grants = proposal.grant_for(answer, now)?.into_iter();
            let grants = grants.chain(proposal.first_call_grant(now)).map(GrantInfo::issue);
            Ok(Closing::Approve(grants.collect::<Result<_>>()?, None))
        }
    }
}

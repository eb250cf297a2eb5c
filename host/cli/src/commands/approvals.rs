//! `approvals`: proposals, grants and the never-list.

use clap::{Args, Subcommand};
use console::Style;
use neuron_host::{Answer, CallResult, Caller, GrantInfo, NeverEntry, Outcome, Proposal, Result};
use serde_json::json;

use crate::arguments::Sender;
use crate::output::layout::{joined, local_time, or_blank, shell_word};
use crate::output::{Continues, Row, proposal};
use crate::prompt;
use crate::session::Session;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the proposals that wait for an answer
    List(Whose),
    /// Show a proposal with its input and its diff
    Show {
        /// The proposal
        id: String,
        #[command(flatten)]
        whose: Whose,
    },
    /// Say yes: the call continues, and its result is printed
    Approve {
        #[command(flatten)]
        proposal: Own,
        /// Also allow the same effects of the same versions for 10 minutes
        #[arg(long)]
        batch: bool,
        /// Also allow them until the grant is revoked
        #[arg(long, conflicts_with = "batch")]
        always: bool,
    },
    /// Say no: nothing runs
    Reject {
        #[command(flatten)]
        proposal: Own,
        /// Also put its effects on the never-list
        #[arg(long)]
        never: bool,
    },
    /// Always deny an effect; with no effect, list the never-list
    #[command(
        after_help = "Examples:\n  neuron approvals never http-write\n  neuron approvals never fs-read:~/finance"
    )]
    Never {
        /// An effect class such as `http`, or one effect such as `http:example.com`
        effect: Option<String>,
        /// Why
        #[arg(long, value_name = "R", requires = "effect")]
        reason: Option<String>,
        #[command(flatten)]
        who: Sender,
    },
    /// Take an effect off the never-list
    RevokeNever {
        /// As it is listed, or as it was added
        effect: String,
        #[command(flatten)]
        who: Sender,
    },
    /// List the batches and standing grants in force
    Grants(Whose),
    /// End a batch or a standing grant
    Revoke {
        /// The grant
        id: String,
        #[command(flatten)]
        whose: Whose,
    },
}

#[derive(Args)]
pub struct Whose {
    /// Only this sender's [default: everyone's]
    #[arg(long, value_name = "S")]
    sender: Option<String>,
}

#[derive(Args)]
pub struct Own {
    /// The proposal
    id: String,
    #[command(flatten)]
    who: Sender,
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let (operator, output) = (session.operator()?, &session.output);
        match self {
            Self::List(whose) => {
                output.list(&session.wait(operator.pending(whose.sender.as_deref()))?)
            }
            Self::Show { id, whose } => {
                let review = session.wait(operator.review(&id, whose.sender.as_deref()))?;
                let language = session.wait(operator.language())?;
                output.report_styled(&review, &proposal::review(&review, language, &Style::new()))
            }
            Self::Approve { proposal, batch: true, .. } => {
                proposal.answer(session, &operator, Answer::Batch)
            }
            Self::Approve { proposal, always: true, .. } => {
                proposal.answer(session, &operator, Answer::Always)
            }
            Self::Approve { proposal, .. } => proposal.answer(session, &operator, Answer::Once),
            Self::Reject { proposal, never: true } => {
                proposal.answer(session, &operator, Answer::Never)
            }
            Self::Reject { proposal, .. } => proposal.answer(session, &operator, Answer::Reject),
            Self::Never { effect: None, who, .. } => {
                output.list(&session.wait(operator.never_list(Some(&who.sender)))?)
            }
            Self::Never { effect: Some(effect), reason, who } => {
                let entry = session.wait(
                    operator.acting_for(&who.sender)?.add_never(&effect, reason.as_deref()),
                )?;
                output.report(&entry, || {
                    format!("{} is always denied to {}", entry.effect, entry.sender)
                })
            }
            Self::RevokeNever { effect, who } => {
                session.wait(operator.acting_for(&who.sender)?.revoke_never(&effect))?;
                let details = json!({ "sender": who.sender, "effect": effect });
                output.report(&details, || format!("{effect} is off the never-list"))
            }
            Self::Grants(whose) => {
                output.list(&session.wait(operator.grants(whose.sender.as_deref()))?)
            }
            Self::Revoke { id, whose } => {
                session.wait(operator.revoke_grant(&id, whose.sender.as_deref()))?;
                output.report(&json!({ "id": id }), || format!("revoked {id}"))
            }
        }
    }
}

impl Own {
    fn answer(&self, session: &Session, operator: &Caller, answer: Answer) -> Result<Outcome> {
        let (id, output) = (&self.id, &session.output);
        let continued = session.interruptible(async {
            match self.send(operator, answer).await? {
                Some(result) => prompt::settle(session, operator, result).await.map(Some),
                None => Ok(None),
            }
        })?;
        match continued {
            Some(result) => output.call(&result, Continues::OnApproval),
            None => output
                .report(&json!({ "id": id, "status": "rejected" }), || format!("rejected {id}")),
        }
    }

    async fn send(&self, operator: &Caller, answer: Answer) -> Result<Option<CallResult>> {
        let error = match operator.acting_for(&self.who.sender)?.answer(&self.id, answer).await {
            Err(error) => error,
            answered => return answered,
        };
        Err(match operator.review(&self.id, None).await {
            Ok(review) if review.proposal.sender != self.who.sender => {
                let requester = shell_word(&review.proposal.sender);
                error.hint(format!("only its requester answers it: `--sender {requester}`"))
            }
            _ => error,
        })
    }
}

impl Row for Proposal {
    const HEADER: &[&str] = &["ID", "SENDER", "EXPIRES", "SUMMARY"];
    const NONE: &str = "no proposal is waiting";

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.clone(),
            self.sender.clone(),
            local_time(self.expires_at),
            self.summary.clone(),
        ]
    }
}

impl Row for GrantInfo {
    const HEADER: &[&str] = &["ID", "SENDER", "NEURON", "UNTIL", "EFFECTS"];
    const NONE: &str = "no batch or grant is in force";

    fn cells(&self) -> Vec<String> {
        let until = self.expires_at.map_or_else(|| "revoked".to_owned(), local_time);
        vec![
            self.id.clone(),
            self.sender.clone(),
            self.neuron.clone(),
            until,
            joined(&self.effects),
        ]
    }
}

impl Row for NeverEntry {
    const HEADER: &[&str] = &["EFFECT", "SINCE", "REASON"];
    const NONE: &str = "the never-list is empty";

    fn cells(&self) -> Vec<String> {
        vec![self.effect.clone(), local_time(self.created_at), or_blank(self.reason.as_ref())]
    }
}

//! `approvals`: proposals, grants, the never-list and the marks on private data.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use console::Style;
use neuron_host::policy::GrantKind;
use neuron_host::{
    Allowance, Answer, CallResult, Caller, ErrorClass, GrantInfo, Mark, NeverEntry, Outcome,
    Proposal, Result, Revoked, Seen, Until,
};
use serde_json::json;

use crate::arguments::{Sender, effect_from_here};
use crate::output::layout::{joined, local_time, or_blank, shell_word};
use crate::output::{Continues, Row, proposal};
use crate::prompt;
use crate::session::Session;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the proposals that wait for an answer
    List(Whose),
    /// Show a proposal on one screen or, with --full, with all of its input, source and diff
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
        #[command(flatten)]
        grant: Grant,
        /// Say yes although something is masked, cut or unreadable
        #[arg(long)]
        unseen: bool,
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
        #[arg(value_parser = effect_from_here)]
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
        #[arg(value_parser = effect_from_here)]
        effect: String,
        #[command(flatten)]
        who: Sender,
    },
    /// Allow all of a sender's code these folders, hosts or pairs, until revoked
    #[command(
        after_help = "Examples:\n  neuron approvals allow fs-read:~/notes fs-write:~/notes\n  neuron approvals allow 'flow:fs-read:~/notes -> http:example.com'"
    )]
    Allow {
        /// Such as `fs-read:~/notes` or `http:example.com`
        #[arg(required = true, value_parser = effect_from_here)]
        effects: Vec<String>,
        #[command(flatten)]
        who: Sender,
    },
    /// List the sessions, kv stores and files that hold private data
    Marks(Whose),
    /// Say that a sender's conversation is over, so that its requests are no longer asked about
    Forget {
        /// Also end the marks on its kv and stored failures
        #[arg(long)]
        stored: bool,
        /// Instead, end the marks on what calls wrote at or beneath this path
        #[arg(long, value_name = "PATH", conflicts_with = "stored")]
        files: Option<PathBuf>,
        #[command(flatten)]
        who: Sender,
    },
    /// List the batches and grants in force
    Grants(Whose),
    /// End a batch or a grant
    Revoke {
        /// The grant
        id: String,
        #[command(flatten)]
        whose: Whose,
    },
}

/// What a yes allows beyond its own call.
#[derive(Args)]
pub struct Grant {
    /// Also allow the same effects of the same versions for 10 minutes
    #[arg(long)]
    batch: bool,
    /// Also allow them until the grant is revoked
    #[arg(long, conflicts_with = "batch")]
    always: bool,
    /// Also allow reading from the call's folders and hosts, until then
    #[arg(long, value_name = "WHEN", conflicts_with_all = ["batch", "always"])]
    until: Option<End>,
    /// With --until: allow changes that can be undone too
    #[arg(long, requires = "until")]
    changes: bool,
    /// With --until: allow it to all of the sender's code, scripts included
    #[arg(long, requires = "until")]
    all_code: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum End {
    /// The session that made the call ends
    SessionEnds,
    /// The grant is revoked
    Revoked,
}

impl Grant {
    fn answer(&self) -> Answer {
        let Self { batch, always, until, changes, all_code } = *self;
        let allow = |until| Answer::Allow(Allowance { until, changes, all_code });
        match until {
            Some(End::SessionEnds) => allow(Until::Session),
            Some(End::Revoked) => allow(Until::Revoked),
            None if batch => Answer::Batch,
            None if always => Answer::Always,
            None => Answer::Once,
        }
    }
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
    /// The version of the review that you answer, as `approvals show` gives it
    #[arg(long, value_name = "VERSION")]
    seen: Option<String>,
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
                let review = operator.review_as(&id, whose.sender.as_deref(), output.is_full());
                let review = session.wait(review)?;
                let text = proposal::review(&review, &Style::new());
                output
                    .report_styled(&review, &format!("{text}\n\n{}", proposal::next_steps(&review)))
            }
            Self::Approve { proposal, grant, unseen } => {
                proposal.answer(session, &operator, grant.answer(), unseen)
            }
            Self::Reject { proposal, never: true } => {
                proposal.answer(session, &operator, Answer::Never, false)
            }
            Self::Reject { proposal, .. } => {
                proposal.answer(session, &operator, Answer::Reject, false)
            }
            Self::Never { effect: None, who, .. } => {
                output.list(&session.wait(operator.never_list(Some(&who.sender)))?)
            }
            Self::Never { effect: Some(effect), reason, who } => {
                warn_if_unknown(session, &operator, &who.sender)?;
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
            Self::Allow { effects, who } => {
                warn_if_unknown(session, &operator, &who.sender)?;
                let grant = session.wait(operator.acting_for(&who.sender)?.grant(&effects))?;
                let language = session.wait(operator.language())?;
                output.report(&grant, || format!("{} ({})", grant.describe(language), grant.id))
            }
            Self::Marks(whose) => {
                output.list(&session.wait(operator.marks(whose.sender.as_deref()))?)
            }
            Self::Forget { stored, files, who } => {
                let ended = match files {
                    Some(path) => session.wait(operator.forget_files(&path))?,
                    None => session.wait(operator.acting_for(&who.sender)?.forget_reads(stored))?,
                };
                let text = if ended { "the marks have ended" } else { "there was no such mark" };
                output.report(&json!({ "ended": ended }), || text.to_owned())
            }
            Self::Grants(whose) => {
                output.list(&session.wait(operator.grants(whose.sender.as_deref()))?)
            }
            Self::Revoke { id, whose } => {
                let revoked = session.wait(operator.revoke_grant(&id, whose.sender.as_deref()))?;
                output.report(&revoked, || describe_revoked(&revoked))
            }
        }
    }
}

/// A script may set a sender up before its first call, so an unknown name is no error here.
fn warn_if_unknown(session: &Session, operator: &Caller, sender: &str) -> Result<()> {
    match session.wait(operator.check_known_sender(sender)) {
        Err(error) if error.class == ErrorClass::NotFound => {
            session.output.warn(format!("{error:#}"));
            Ok(())
        }
        checked => checked,
    }
}

fn describe_revoked(Revoked { id, also_ended, still_allowed_by }: &Revoked) -> String {
    let twins = also_ended.iter().map(|twin| format!("revoked {twin}, which allowed the same"));
    let others = (still_allowed_by.iter()).map(|other| {
        format!("{} is still in force, and allows {}", other.id, joined(&other.effects))
    });
    [format!("revoked {id}")].into_iter().chain(twins).chain(others).collect::<Vec<_>>().join("\n")
}

impl Own {
    fn answer(
        &self,
        session: &Session,
        operator: &Caller,
        answer: Answer,
        unseen: bool,
    ) -> Result<Outcome> {
        let (id, output) = (&self.id, &session.output);
        let continued = session.interruptible(async {
            let answering = operator.having_seen(Seen { version: self.seen.clone(), unseen });
            match self.send(&answering, answer).await? {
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
            Ok(_) if matches!(error.class, ErrorClass::Conflict | ErrorClass::Approval) => {
                let mut hint = format!(
                    "look with `neuron approvals show {} --full`, and answer with its `--seen VERSION`",
                    self.id
                );
                if error.class == ErrorClass::Approval {
                    hint += "; `--unseen` says yes to what you have not seen";
                }
                error.hint(hint)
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
    const HEADER: &[&str] = &["ID", "SENDER", "FOR", "ENDS", "EFFECTS"];
    const NONE: &str = "no batch or grant is in force";

    fn cells(&self) -> Vec<String> {
        let code = match self.kind {
            GrantKind::AllCode => "all code".to_owned(),
            GrantKind::FirstCall => format!("the first call of {}", self.neuron),
            GrantKind::Shown | GrantKind::Neuron => self.neuron.clone(),
        };
        let ends = match (self.expires_at.map(local_time), &self.session) {
            (Some(time), Some(_)) => format!("with its session, or {time}"),
            (Some(time), None) => time,
            (None, _) => "when you revoke it".to_owned(),
        };
        vec![self.id.clone(), self.sender.clone(), code, ends, joined(&self.effects)]
    }
}

impl Row for NeverEntry {
    const HEADER: &[&str] = &["EFFECT", "SINCE", "REASON"];
    const NONE: &str = "the never-list is empty";

    fn cells(&self) -> Vec<String> {
        vec![self.effect.clone(), local_time(self.created_at), or_blank(self.reason.as_ref())]
    }
}

impl Row for Mark {
    const HEADER: &[&str] = &["KIND", "SENDER", "NAME", "PRIVATE DATA FROM"];
    const NONE: &str = "nothing holds private data";

    fn cells(&self) -> Vec<String> {
        let sources: Vec<_> = self.sources.iter().map(|source| source.effect.clone()).collect();
        let holder = self.holder.clone();
        vec![holder.kind.to_string(), holder.sender, holder.name, joined(&sources)]
    }
}

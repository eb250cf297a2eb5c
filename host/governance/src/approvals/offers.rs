//! What a person can say to a proposal, and what each answer would allow.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use neuron_core::{Effect, Error, Result, SCRIPT, serde_as_text, server_tool, text};
use neuron_policy::{ANSWERS, GrantKind, Language, PROMPTS};
use serde::Serialize;

use super::{Proposal, ProposalKind};
use crate::GrantInfo;
use crate::grants::{ALL_CODE, BATCH, SESSION, describe_all};

/// What a person can say to a proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Yes, for this call alone.
    Once,
    /// Yes, and for ten minutes to the same effects of the same versions.
    Batch,
    /// Yes, and to the same effects of the same versions until revoked.
    Always,
    /// Yes, and to the call's folders and hosts from now on.
    Allow(Allowance),
    /// No.
    Reject,
    /// No, and put the effects on the never-list.
    Never,
}

/// How far a grant of folders and hosts goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance {
    /// When it ends.
    pub until: Until,
    /// It covers changes that can be undone, as well as reading.
    pub changes: bool,
    /// It covers all of the sender's code, and not only the neuron that was shown.
    pub all_code: bool,
}

/// When a grant of folders and hosts ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// With the session that made the call.
    Session,
    /// When somebody revokes it.
    Revoked,
}

/// An answer that a proposal takes, in a person's words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Offer {
    /// What to give [`Governance::answer`](crate::Governance::answer).
    pub answer: Answer,
    /// A few words, for a button.
    pub label: String,
    /// All that it allows or denies beyond this call. Empty if that is nothing.
    pub detail: String,
    /// Whether it is one of the few to show first.
    pub is_primary: bool,
}

impl Answer {
    /// Every answer, in the order of a menu.
    pub fn all() -> impl Iterator<Item = Self> {
        let allowances = [Until::Session, Until::Revoked].into_iter().flat_map(|until| {
            [(false, false), (true, false), (false, true), (true, true)]
                .map(|(changes, all_code)| Self::Allow(Allowance { until, changes, all_code }))
        });
        let rest = [Self::Batch, Self::Always, Self::Reject, Self::Never];
        [Self::Once].into_iter().chain(allowances).chain(rest)
    }

    /// Whether it is a yes.
    pub fn approves(self) -> bool {
        !matches!(self, Self::Reject | Self::Never)
    }
}

impl Allowance {
    fn terms(self) -> &'static str {
        match (self.until, self.changes) {
            (Until::Session, false) => "session_read",
            (Until::Session, true) => "session_change",
            (Until::Revoked, false) => "lasting_read",
            (Until::Revoked, true) => "lasting_change",
        }
    }

    fn holder(self) -> &'static str {
        if self.all_code { "all" } else { "neuron" }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Once => "once",
            Self::Batch => "batch",
            Self::Always => "always",
            Self::Allow(it) => return write!(f, "{}_{}", it.terms(), it.holder()),
            Self::Reject => "reject",
            Self::Never => "never",
        })
    }
}

impl FromStr for Answer {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        Self::all().find(|answer| answer.to_string() == word).ok_or_else(|| {
            let known: Vec<_> = Self::all().map(|answer| answer.to_string()).collect();
            Error::usage(format!("unknown answer `{}`", text::excerpt(word, 64)))
                .hint(format!("use one of: {}", known.join(", ")))
        })
    }
}

serde_as_text!(Answer);

impl Proposal {
    /// The answers that it takes, from `once` to `never`.
    pub fn offers(&self, language: Language) -> Vec<Offer> {
        // Do not offer these for an install. They are accepted, but would cover only installing the
        // same files again.
        let is_pointless = |answer: &Answer| {
            self.kind == ProposalKind::Install && matches!(answer, Answer::Batch | Answer::Always)
        };
        let offer = |answer| {
            let grant = self.grant_for(answer, self.created_at).ok()?;
            let detail = match (answer, grant) {
                (Answer::Never, _) => {
                    let effects = describe_all(language, &self.effects, false);
                    let values = [("sender", &*self.sender), ("effects", &effects)];
                    ANSWERS.text(language, "never", &values)
                }
                (_, grant) => grant.map(|grant| grant.describe_offer(language)).unwrap_or_default(),
            };
            let (label, is_primary) = (self.label(answer, language), self.is_primary(answer));
            Some(Offer { answer, label, detail, is_primary })
        };
        Answer::all().filter(|answer| !is_pointless(answer)).filter_map(offer).collect()
    }

    /// The grant that `answer` makes, still without an id, or why the proposal does not take it.
    ///
    /// The wording of an offer comes from this too, so that the two cannot differ.
    pub(super) fn grant_for(&self, answer: Answer, now: Timestamp) -> Result<Option<GrantInfo>> {
        let shown = |expires_at| GrantInfo {
            id: String::new(),
            kind: GrantKind::Shown,
            sender: self.sender.clone(),
            session: None,
            neuron: self.neuron.clone(),
            digests: self.digests.clone(),
            effects: self.effects.clone(),
            created_at: now,
            expires_at,
        };
        Ok(Some(match answer {
            Answer::Once | Answer::Reject | Answer::Never => return Ok(None),
            _ if self.kind == ProposalKind::Undo => {
                return Err(Error::usage("an undo can be approved only once")
                    .hint("approve it without a batch or a grant"));
            }
            Answer::Batch => shown(Some(now + BATCH)),
            Answer::Always => shown(None),
            Answer::Allow(allowance) => self.widen(shown(None), allowance)?,
        }))
    }

    fn widen(&self, mut grant: GrantInfo, allowance: Allowance) -> Result<GrantInfo> {
        grant.effects = self.grantable.effects(allowance.changes);
        let for_session = allowance.until == Until::Session;
        if grant.effects.is_empty() || (for_session && self.grantable.session.is_none()) {
            let message =
                format!("this proposal has no folder or host for `{}`", Answer::Allow(allowance));
            return Err(Error::usage(message).hint("give one of the answers that it offers"));
        }
        if for_session {
            grant.session.clone_from(&self.grantable.session);
            grant.expires_at = Some(grant.created_at + SESSION);
        }
        (grant.kind, grant.neuron, grant.digests) = match allowance.all_code {
            true => (GrantKind::AllCode, ALL_CODE.to_owned(), Vec::new()),
            false => (GrantKind::Neuron, grant.neuron, self.grantable.digests.clone()),
        };
        Ok(grant)
    }

    fn label(&self, answer: Answer, language: Language) -> String {
        match answer {
            Answer::Allow(allowance) => {
                let effects = self.grantable.effects(allowance.changes);
                let pairs = effects.iter().filter(|it| matches!(it, Effect::Flow(_))).count();
                let terms = match allowance.until {
                    _ if pairs < effects.len() => allowance.terms(),
                    Until::Session => "session_send",
                    Until::Revoked => "lasting_send",
                };
                let mut what = ANSWERS.text(language, &format!("label.{terms}"), &[]);
                if (1..effects.len()).contains(&pairs) {
                    what = ANSWERS.text(language, "label.send", &[("what", &what)]);
                }
                let holder = match server_tool(&self.neuron) {
                    Some(_) if !allowance.all_code => "asker",
                    _ => allowance.holder(),
                };
                let values = [("what", &*what), ("name", &self.neuron)];
                ANSWERS.text(language, &format!("label.{holder}"), &values)
            }
            Answer::Once => PROMPTS.text(language, "choice.approve", &[]),
            other => PROMPTS.text(language, &format!("choice.{other}"), &[]),
        }
    }

    /// A script is seldom run twice, so the answers that fit it are those for all code.
    fn is_primary(&self, answer: Answer) -> bool {
        let is_script = self.neuron == SCRIPT;
        let writes = self.grantable.writes();
        let places_suffice = || {
            let places = self.grantable.effects(writes);
            let is_granted = |asked: &Effect| places.iter().any(|place| place.covers(asked));
            self.effects.iter().all(is_granted)
        };
        match answer {
            Answer::Once | Answer::Reject => true,
            Answer::Batch | Answer::Always => !is_script && !places_suffice(),
            Answer::Allow(_)
                if !is_script
                    && matches!(self.kind, ProposalKind::Run | ProposalKind::Use)
                    && !places_suffice() =>
            {
                false
            }
            Answer::Allow(Allowance { until: Until::Session, changes, all_code }) => {
                (changes == writes && (all_code || !is_script))
                    || (is_script && all_code && !changes && self.kind != ProposalKind::Commit)
            }
            Answer::Allow(Allowance { until: Until::Revoked, changes, all_code }) => {
                changes == writes && all_code == is_script
            }
            Answer::Never => false,
        }
    }
}

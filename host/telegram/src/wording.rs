//! The text of each message: plain, escaped, and within Telegram's limit.

use jiff::tz::TimeZone;
use neuron_core::text::{excerpt, visible, visible_lines};
use neuron_core::{BODY_PY, BODY_WASM, MANIFEST};
use neuron_host::policy::{Language, PROMPTS, describe};
use neuron_host::{Action, Change, Preview, Progress, ProposalKind, ProposalStatus, Review};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::MESSAGES;

/// Telegram's limit is 4,096 characters. Counting UTF-16 units is never too few.
const MAX_MESSAGE_UNITS: usize = 4096;
/// Of a summary or an error, so that a closed prompt always fits.
const MAX_EXCERPT_CHARS: usize = 900;
/// Marks each line that a neuron or its caller wrote, so that none can pass for the host's.
const QUOTE: &str = "│ ";

#[derive(Clone, Copy)]
pub(crate) struct Wording(pub Language);

pub(crate) struct Question {
    pub text: String,
    pub approve: String,
    pub reject: String,
}

/// The part of a question that can be of any length.
#[derive(Default)]
struct Details {
    text: String,
    /// The review itself lacks some of the content.
    is_partial: bool,
}

impl Wording {
    pub fn say(self, key: &str) -> String {
        MESSAGES.text(self.0, key, &[])
    }

    pub fn status(self, status: ProposalStatus) -> String {
        self.prompt(&format!("status.{}", word(status)))
    }

    pub fn too_late(self, status: Option<ProposalStatus>) -> String {
        status.map_or_else(
            || self.say("stale"),
            |status| MESSAGES.text(self.0, "too_late", &[("status", &self.status(status))]),
        )
    }

    /// When something is left out, the top of the message and the button both say so.
    pub fn question(self, review: &Review) -> Question {
        let proposal = &review.proposal;
        let expiry = proposal
            .expires_at
            .to_zoned_datetime(TimeZone::system())
            .strftime("%H:%M %Z")
            .to_string();
        let mut head = format!(
            "{}\n{} · {} · {}\n\n",
            self.prompt("prompt.title"),
            self.prompt(&format!("risk.{}", proposal.risk)),
            self.prompt(&format!("reversibility.{}", proposal.reversibility)),
            PROMPTS.text(self.0, "prompt.expires", &[("time", &expiry)]),
        );
        let Details { text: details, is_partial } = self.details(review);
        let reject = self.prompt("choice.reject");
        if !is_partial && units(&head) + units(&details) <= MAX_MESSAGE_UNITS {
            return Question {
                text: head + &details,
                approve: self.prompt("choice.approve"),
                reject,
            };
        }
        let command = format!("neuron approvals show {}", proposal.id);
        head += &(MESSAGES.text(self.0, "unseen", &[("command", &command)]) + "\n\n");
        let cut = format!("\n{}", self.say("cut"));
        let shown = fit(&details, MAX_MESSAGE_UNITS - units(&head) - units(&cut));
        let text =
            [head.as_str(), shown, if shown.len() < details.len() { &cut } else { "" }].concat();
        Question { text, approve: self.say("approve_unseen"), reject }
    }

    /// A closed proposal, and how its call ended. The value is the agent's, and is not shown.
    pub fn ending(self, progress: &Progress) -> String {
        let short = |text: &str| excerpt(&visible(text), MAX_EXCERPT_CHARS).into_owned();
        let mut text = format!(
            "{}\n{}",
            self.status(progress.proposal.status),
            short(&progress.proposal.summary)
        );
        if let Some(outcome) = &progress.outcome {
            text += "\n\n";
            text += &match outcome["error"]["message"].as_str() {
                Some(message) => {
                    format!("{}\n{QUOTE}{}", self.say("outcome.failed"), short(message))
                }
                None if outcome["proposal"].is_object() => self.say("outcome.asks_again"),
                None => self.say("outcome.done"),
            };
        }
        text
    }

    /// What matters most comes first, since the end may be cut: each list before any content.
    fn details(self, review: &Review) -> Details {
        let Review { proposal, input, preview, .. } = review;
        let mut details = Details::default();
        details.line(&excerpt(&proposal.summary, MAX_EXCERPT_CHARS));
        details.list(&self.prompt("prompt.already_sent"), proposal.requests_sent.iter().cloned());
        if matches!(proposal.kind, ProposalKind::Commit | ProposalKind::Undo) {
            let changes = Preview::deserialize(preview);
            details.is_partial |= changes.is_err();
            self.changes(&mut details, &changes.unwrap_or_default());
        } else {
            details.list(
                &self.say("effects"),
                proposal.effects.iter().map(|effect| describe(self.0, effect)),
            );
        }
        let mut sources: Vec<_> = preview["sources"].as_object().into_iter().flatten().collect();
        sources.sort_by_key(|(name, _)| (*name != MANIFEST, *name != BODY_PY));
        for (name, source) in sources {
            details.is_partial |= name == BODY_WASM;
            details.quote(name, source.as_str().unwrap_or_default());
        }
        if proposal.kind != ProposalKind::Install && *input != json!({}) {
            details.quote(&self.prompt("prompt.input"), &input.to_string());
        }
        details
    }

    fn changes(self, details: &mut Details, preview: &Preview) {
        details.list(
            &self.prompt("prompt.changes"),
            preview.changes.iter().map(|change| self.change(change)),
        );
        details.is_partial |= preview.omitted > 0;
        for change in &preview.changes {
            let has_content =
                [change.old_size, change.new_size].iter().flatten().any(|size| *size > 0);
            match &change.diff {
                Some(diff) => details.quote(&change.path, diff),
                None => {
                    details.is_partial |=
                        has_content && !matches!(change.action, Action::Move | Action::Attributes)
                }
            }
        }
    }

    fn change(self, change: &Change) -> String {
        let path = match &change.from {
            Some(from) => format!("{from} → {}", change.path),
            None => change.path.clone(),
        };
        let action =
            MESSAGES.text(self.0, &format!("action.{}", word(change.action)), &[("path", &path)]);
        let sizes: Vec<_> =
            [change.old_size, change.new_size].iter().flatten().map(u64::to_string).collect();
        let bytes = (!sizes.is_empty())
            .then(|| MESSAGES.text(self.0, "bytes", &[("count", &sizes.join(" → "))]));
        let details: Vec<_> = bytes.into_iter().chain(change.details()).collect();
        if details.is_empty() { action } else { format!("{action} ({})", details.join("; ")) }
    }

    fn prompt(self, key: &str) -> String {
        PROMPTS.text(self.0, key, &[])
    }
}

impl Details {
    fn line(&mut self, text: &str) {
        self.text.extend([&*visible(text), "\n"]);
    }

    fn list(&mut self, title: &str, items: impl ExactSizeIterator<Item = String>) {
        if items.len() > 0 {
            self.heading(title);
            items.for_each(|item| self.line(&format!("• {item}")));
        }
    }

    fn quote(&mut self, title: &str, content: &str) {
        self.heading(title);
        for line in visible_lines(content).lines() {
            self.text.extend([QUOTE, line, "\n"]);
        }
    }

    fn heading(&mut self, title: &str) {
        self.text.push('\n');
        self.line(&format!("{title}:"));
    }
}

/// An enum's name in JSON, which is also its key in a catalogue.
fn word(variant: impl serde::Serialize) -> String {
    match json!(variant) {
        Value::String(word) => word,
        other => other.to_string(),
    }
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

fn fit(text: &str, mut room: usize) -> &str {
    let overflow = text
        .char_indices()
        .find(|(_, c)| room.checked_sub(c.len_utf16()).map(|left| room = left).is_none());
    &text[..overflow.map_or(text.len(), |(at, _)| at)]
}

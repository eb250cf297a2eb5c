//! The text of the messages around a question: plain, escaped, and within Telegram's limit.

use neuron_core::text::{excerpt, visible};
use neuron_host::policy::{Language, PROMPTS};
use neuron_host::{Progress, ProposalStatus};

use crate::MESSAGES;

/// Of a summary or an error, so that a closed prompt always fits.
const MAX_EXCERPT_CHARS: usize = 900;
/// Marks each line that a neuron or its caller wrote, so that none can pass for the host's.
const QUOTE: &str = "│ ";

#[derive(Clone, Copy)]
pub(crate) struct Wording(pub Language);

impl Wording {
    pub fn say(self, key: &str) -> String {
        MESSAGES.text(self.0, key, &[])
    }

    pub fn status(self, status: ProposalStatus) -> String {
        PROMPTS.text(self.0, &format!("status.{status}"), &[])
    }

    pub fn too_late(self, status: Option<ProposalStatus>) -> String {
        status.map_or_else(
            || self.say("stale"),
            |status| MESSAGES.text(self.0, "too_late", &[("status", &self.status(status))]),
        )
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
}

//! What the bot must still know after a restart or a takeover. It holds no input or diff.

use jiff::{SignedDuration, Timestamp};
use neuron_core::Context;
use neuron_host::shared::BotLease;
use neuron_host::{Answer, Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const VERSION: u64 = 1;
/// Telegram keeps an update this long. After a quiet week it numbers them afresh, and an old
/// offset could then discard new ones.
const OFFSET_KEPT: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Memory {
    version: u64,
    bot_id: String,
    /// The last update that was handled, and when.
    pub handled: Option<(i64, Timestamp)>,
    pub prompts: Vec<Prompt>,
}

/// A message that puts a proposal to a user.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Prompt {
    pub proposal: String,
    pub sender: String,
    pub chat: i64,
    pub message: i64,
    pub showing: Showing,
    /// When the bot found that the proposal was no longer pending.
    pub closed_at: Option<Timestamp>,
    /// The user closed it in this chat, and so knows.
    pub answered_here: bool,
    /// The version of the review that the message shows.
    #[serde(default)]
    pub version: Option<String>,
    #[serde(default)]
    pub view: View,
    /// Whether the message lags behind `view` or the proposal.
    #[serde(default)]
    pub needs_redraw: bool,
    /// The messages that hold the whole review as a file.
    #[serde(default)]
    pub files: Vec<i64>,
}

/// What the user has asked to see of a question.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct View {
    pub whole: bool,
    /// The less common answers, in place of the usual ones.
    pub other_answers: bool,
    /// A yes that waits to be confirmed, since something is unseen.
    pub confirming: Option<Answer>,
}

/// What a prompt's message says by now.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Showing {
    Question,
    /// Approved, with no outcome yet.
    Approval,
    Ending,
}

impl Memory {
    /// What the holders of the lease have stored for this bot.
    pub async fn load(lease: &dyn BotLease, bot_id: &str) -> Result<Self> {
        let stored = lease.read().await?.map(|it| Self::parse(&it, &lease.place())).transpose()?;
        // Another bot's messages and offsets mean nothing to this one.
        let kept = stored.filter(|memory| memory.bot_id == bot_id);
        let fresh = || Self { version: VERSION, bot_id: bot_id.to_owned(), ..Self::default() };
        Ok(kept.unwrap_or_else(fresh))
    }

    pub async fn save(&self, lease: &dyn BotLease) -> Result<()> {
        lease.write(serde_json::to_vec(self).host_context(|| "cannot save the bot's memory")?).await
    }

    fn parse(bytes: &[u8], place: &str) -> Result<Self> {
        let damaged = |cause: serde_json::Error| {
            Error::host(format!("{place} is damaged: {cause}"))
                .hint("delete it; pending proposals are then sent again")
        };
        let stored: Value = serde_json::from_slice(bytes).map_err(damaged)?;
        if let Some(newer) = stored["version"].as_u64().filter(|version| *version > VERSION) {
            let message =
                format!("{place} has format {newer}, and this release reads up to {VERSION}");
            return Err(Error::host(message).hint("upgrade neuron-host"));
        }
        serde_json::from_value(stored).map_err(damaged)
    }

    /// The `offset` that confirms all handled updates.
    pub fn offset(&self, now: Timestamp) -> Option<i64> {
        self.handled.filter(|(_, at)| now < *at + OFFSET_KEPT).map(|(id, _)| id.saturating_add(1))
    }

    pub fn prompt_at(&self, chat: i64, message: i64) -> Option<&Prompt> {
        self.prompts.iter().find(|prompt| prompt.chat == chat && prompt.message == message)
    }

    pub fn prompt_at_mut(&mut self, chat: i64, message: i64) -> Option<&mut Prompt> {
        self.prompts.iter_mut().find(|prompt| prompt.chat == chat && prompt.message == message)
    }

    /// Has a question drawn again, with this change to its view.
    pub fn redraw(&mut self, prompt: &Prompt, change: impl FnOnce(&mut View)) {
        if let Some(known) = self.prompt_at_mut(prompt.chat, prompt.message) {
            change(&mut known.view);
            known.needs_redraw = true;
        }
    }
}

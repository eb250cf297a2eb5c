//! The parts of the Bot API's types that the bot reads, and its buttons' data.

use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
pub(crate) struct Update {
    pub message: Option<Message>,
    pub callback_query: Option<Tap>,
}

#[derive(Deserialize)]
pub(crate) struct Message {
    /// In a private chat it grows with each message of either side.
    pub message_id: i64,
    /// In Unix seconds.
    pub date: i64,
    pub chat: Party,
    pub from: Option<Party>,
    pub text: Option<String>,
    pub reply_to_message: Option<Box<Message>>,
    forward_origin: Option<IgnoredAny>,
    /// Older self-hosted servers send this instead.
    forward_date: Option<IgnoredAny>,
    via_bot: Option<IgnoredAny>,
}

/// A user or a chat. A user's private chat with a bot has that user's id.
#[derive(Deserialize)]
pub(crate) struct Party {
    pub id: i64,
}

/// A press of a button.
#[derive(Deserialize)]
pub(crate) struct Tap {
    pub id: String,
    pub from: Party,
    pub message: Option<Message>,
    pub data: Option<String>,
}

impl Message {
    /// Whether somebody else wrote it.
    pub fn is_second_hand(&self) -> bool {
        self.forward_origin.or(self.forward_date).or(self.via_bot).is_some()
    }
}

/// A proposal's id has 16 bytes, so this is well within the 64 that a button can carry.
pub(crate) fn button_data(proposal: &str, yes: bool) -> String {
    format!("cap:{proposal}:{}", if yes { "yes" } else { "no" })
}

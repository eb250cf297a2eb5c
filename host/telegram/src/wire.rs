//! The parts of the Bot API's types that the bot reads, and its buttons' data.

use neuron_host::Answer;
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

/// What a button does.
#[derive(Clone, Copy)]
pub(crate) enum Button {
    Answer(Answer),
    /// The answer again, after the user was told what they have not seen.
    Unseen(Answer),
    ShowAll,
    OtherAnswers,
}

impl Button {
    /// A proposal's id has 16 bytes and a version 9, so this is within the 64 that a button carries.
    pub fn data(self, proposal: &str, version: &str) -> String {
        let word = |answer| match answer {
            Answer::Once => "yes".to_owned(),
            Answer::Reject => "no".to_owned(),
            other => other.to_string(),
        };
        let action = match self {
            Self::Answer(answer) => word(answer),
            Self::Unseen(answer) => format!("!{}", word(answer)),
            Self::ShowAll => "all".to_owned(),
            Self::OtherAnswers => "more".to_owned(),
        };
        format!("cap:{proposal}:{action}:{version}")
    }

    /// The button of `proposal` with this data, and its version. The first release sent none.
    pub fn read(data: &str, proposal: &str) -> Option<(Self, Option<String>)> {
        let mut parts = data.strip_prefix(&format!("cap:{proposal}:"))?.split(':');
        let answer = |word: &str| match word {
            "yes" => Some(Answer::Once),
            "no" => Some(Answer::Reject),
            other => other.parse().ok(),
        };
        let button = match parts.next()? {
            "all" => Self::ShowAll,
            "more" => Self::OtherAnswers,
            word => match word.strip_prefix('!') {
                Some(word) => Self::Unseen(answer(word)?),
                None => Self::Answer(answer(word)?),
            },
        };
        Some((button, parts.next().map(str::to_owned)))
    }
}

//! What one node can ask of another, and how a caller is told when that fails.

use neuron_core::{Error, ErrorClass, Json, text};
use neuron_governance::Answer;
use serde::{Deserialize, Serialize};

use super::SentStep;
use crate::Seen;
use crate::reply::ReadResult;

/// An act on something that only its owner has. Each names the type of its reply.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Act {
    /// Answers a proposal: `Option<SentResult>`.
    Answer { id: String, answer: Answer, seen: Seen },
    /// Waits for code that waited for a proposal: `Option<SentResult>`.
    Follow { id: String },
    /// Previews a proposal's change from the staged files: `Option<Preview>`.
    Preview { id: String, whole: bool },
    /// Reads an image in that change: `Content`.
    Image { id: String, path: String, after: bool },
    /// Undoes a call: `SentResult`.
    Undo { invocation: String },
    /// Tells which of these calls, each with its sender, can be undone: their ids.
    Undoable { calls: Vec<(String, String)> },
    /// Runs a script with the session's kept variables: `SentResult`.
    Step(Box<SentStep>),
    /// Frees those variables: `()`.
    ForgetVariables,
    /// Reads a page of a long result: `Json`.
    ReadResult(ReadResult),
    /// Hands a message to the interface that serves the same credential: `Option<Json>`.
    Peer(Json),
}

impl Act {
    /// The error for an act that `node` never began. `why` follows the node's name.
    pub(super) fn not_taken(&self, node: &str, why: &str) -> Error {
        let hint = match self {
            Self::Answer { .. } | Self::Preview { .. } | Self::Image { .. } => {
                "the proposal stays pending: answer it once that node is back, or with \
                 `neuron approvals` on its machine, or reject it"
            }
            Self::Follow { .. } => "the proposal gets its outcome when that node is back",
            Self::Undo { .. } | Self::Undoable { .. } => {
                "nothing was undone: try again once that node is back, or run `neuron undo` on its \
                 machine"
            }
            Self::Step(_) | Self::ForgetVariables => {
                "nothing ran: send the step again shortly, or with `restart` to begin without them"
            }
            Self::ReadResult(_) => "make the call again, and ask for less",
            Self::Peer(_) => "try again shortly",
        };
        let message = format!("{} is on the node {node}, which {why}", self.subject());
        Error::new(ErrorClass::Unavailable, message).hint(hint)
    }

    /// The error for an act that `node` may have begun, and has not replied to.
    pub(super) fn unanswered(&self, node: &str) -> Error {
        let hint = match self {
            Self::Answer { id, .. } | Self::Follow { id } => format!(
                "nothing is applied twice: see the proposal `{}`, which is either still pending \
                 or gets its outcome when that node is back",
                text::excerpt(id, 64)
            ),
            Self::Undo { .. } => {
                "an undo is whole or not at all, and never done twice: ask again once that node is \
                 back"
                    .to_owned()
            }
            Self::Step(_) => {
                "the step may have run: look in the journal, or at its files once that node is back, \
                 before you repeat it"
                    .to_owned()
            }
            _ => return self.not_taken(node, "stopped answering"),
        };
        let subject = self.subject();
        let message = format!(
            "the outcome is not known yet: {subject} is on the node {node}, which stopped answering"
        );
        Error::host(message).hint(hint)
    }

    fn subject(&self) -> String {
        match self {
            Self::Answer { id, .. }
            | Self::Follow { id }
            | Self::Preview { id, .. }
            | Self::Image { id, .. } => {
                format!("the work behind the proposal `{}`", text::excerpt(id, 64))
            }
            Self::Undo { invocation } => format!("what the call `{invocation}` changed"),
            Self::Undoable { .. } => "what the call changed".to_owned(),
            Self::Step(_) | Self::ForgetVariables => {
                "the interpreter with this session's variables".to_owned()
            }
            Self::ReadResult(_) => "that result".to_owned(),
            Self::Peer(_) => "a part of this connection".to_owned(),
        }
    }
}

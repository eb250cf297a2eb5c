//! Drawing a question again: after it has changed, or when its user asks to see more.

use neuron_host::{ErrorClass, Extent};
use serde_json::{Value, json};

use crate::api::Failure;
use crate::bot::{Bot, State};
use crate::memory::Prompt;
use crate::outbox::{Outbox, plain};
use crate::question::question;
use crate::wire::Message;
use crate::wording::Wording;

/// The largest file that a bot may send.
const MAX_FILE_BYTES: usize = 50_000_000;

impl Bot {
    /// The buttons carry the version of a whole review only once all of it is in the chat.
    pub(crate) async fn redraw(
        &self,
        outbox: &mut Outbox,
        state: &mut State,
        wording: Wording,
        (chat, message): (i64, i64),
    ) -> Result<(), Failure> {
        let Some(prompt) = state.memory.prompt_at_mut(chat, message) else { return Ok(()) };
        if !outbox.takes_turn(chat) {
            return Ok(());
        }
        let review = match self.operator.review_as(&prompt.proposal, None, prompt.view.whole).await
        {
            Err(error) if matches!(error.class, ErrorClass::Approval | ErrorClass::NotFound) => {
                prompt.needs_redraw = false;
                return Ok(());
            }
            // Only the node that staged a change has all of it, and no other chat should wait for that.
            Err(error) if error.class == ErrorClass::Unavailable && prompt.view.whole => {
                prompt.view.whole = false;
                state.replies.insert(chat, wording.say("node_away"));
                return Ok(());
            }
            review => review?,
        };
        let question = question(&review, &prompt.view);
        let is_new = prompt.version.as_ref() != Some(&review.version);
        if review.whole && is_new && !question.is_complete {
            let Some(file) = self.send_file(prompt, review.text(Extent::All)).await? else {
                prompt.view.whole = false;
                state.replies.insert(chat, wording.say("no_file"));
                return Ok(());
            };
            prompt.files.push(file);
        }
        let mut edit = plain(chat, &question.text);
        (edit["message_id"], edit["reply_markup"]) = (message.into(), question.keyboard);
        if self.send::<Value>(outbox, "editMessageText", edit).await?.is_some() {
            prompt.version = Some(review.version);
        }
        prompt.needs_redraw = false;
        Ok(())
    }

    /// Removes the files of a closed question, as its diff is removed.
    pub(crate) async fn delete_files(
        &self,
        outbox: &mut Outbox,
        prompt: &Prompt,
    ) -> Result<(), Failure> {
        for file in &prompt.files {
            let message = json!({ "chat_id": prompt.chat, "message_id": file });
            self.send::<Value>(outbox, "deleteMessage", message).await?;
        }
        Ok(())
    }

    /// The id of the file's message, or none if Telegram will not take the file.
    async fn send_file(&self, prompt: &Prompt, text: String) -> Result<Option<i64>, Failure> {
        if text.len() > MAX_FILE_BYTES {
            return Ok(None);
        }
        let name = format!("proposal-{}.txt", prompt.proposal);
        match self.api.send_document::<Message>(prompt.chat, &name, &text).await {
            Ok(sent) => Ok(Some(sent.message_id)),
            Err(failure) if failure.retry_after.is_some() => Err(failure),
            Err(failure) => {
                tracing::warn!("Telegram: {}", failure.error);
                Ok(None)
            }
        }
    }
}

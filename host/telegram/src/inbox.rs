//! Taps and typed answers, and which of them decide.

use std::time::Duration;

use neuron_core::Context;
use neuron_host::policy::{Policy, read_answer};
use neuron_host::{Answer, ErrorClass, ProposalStatus, REVIEW_MESSAGES, Result, Seen};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::FailureLog;
use crate::api::LONG_POLL;
use crate::bot::{Bot, State};
use crate::memory::{Memory, Prompt};
use crate::pace::Backoff;
use crate::wire::{Button, Message, Tap, Update};
use crate::wording::Wording;

/// In case a server answers a long poll at once.
const IDLE_PAUSE: Duration = Duration::from_millis(200);
/// How often an answer that is under way is checked for having been recorded.
const ANSWER_POLL: Duration = Duration::from_millis(25);
/// A user may go on reading a prompt for this long after it has closed.
const READING_SECONDS: i64 = 60;
/// And may repeat an answer of their own for this long.
const REPEATING_SECONDS: i64 = 5;

impl Bot {
    /// Receives updates. Each is confirmed only once its decision is stored. One that comes twice
    /// decides nothing new, since its proposal is already closed.
    pub async fn listen(&self) {
        let (mut failures, mut backoff) = (FailureLog::default(), Backoff::default());
        loop {
            let mut request = json!({ "timeout": LONG_POLL.as_secs(), "allowed_updates": ["message", "callback_query"] });
            if let Some(offset) = self.state.lock().await.memory.offset(self.operator.now()) {
                request["offset"] = offset.into();
            }
            let poll = self.api.call::<Vec<Value>>("getUpdates", &request);
            let (handled, retry_after) = match self.ending.run_until_cancelled(poll).await {
                None => return,
                Some(Ok(updates)) => (self.handle_all(&updates).await, None),
                Some(Err(failure)) => (Err(failure.error), failure.retry_after),
            };
            failures.note(&handled);
            let pause = match handled {
                Ok(count) => {
                    backoff = Backoff::default();
                    if count == 0 { IDLE_PAUSE } else { Duration::ZERO }
                }
                Err(_) => backoff.next(retry_after),
            };
            self.pause(pause).await;
        }
    }

    async fn handle_all(&self, updates: &[Value]) -> Result<usize> {
        let mut count = 0;
        for update in updates.iter().take_while(|_| !self.ending.is_cancelled()) {
            let Some(id) = update["update_id"].as_i64() else { continue };
            let policy = self.policy().await?;
            let mut state = self.state.lock().await;
            // One of an unknown shape is skipped, or it would block all that follow.
            let for_us = match Update::deserialize(update) {
                Ok(Update { callback_query: Some(tap), .. }) => {
                    self.on_tap(&mut state, &policy, tap).await?
                }
                Ok(Update { message: Some(message), .. }) => {
                    self.on_text(&mut state, &policy, message).await?
                }
                _ => false,
            };
            state.memory.handled = Some((id, self.operator.now()));
            if for_us {
                self.save(&mut state).await?;
                self.wake_outbox.notify_one();
            }
            count += 1;
        }
        Ok(count)
    }

    /// False if it came from a stranger.
    async fn on_tap(&self, state: &mut State, policy: &Policy, tap: Tap) -> Result<bool> {
        let (user, wording) = (tap.from.id, Wording(policy.language()));
        let message =
            tap.message.filter(|message| message.chat.id == user && !message.is_second_hand());
        let prompt =
            message.and_then(|message| state.memory.prompt_at(user, message.message_id).cloned());
        let choice = prompt
            .and_then(|prompt| Some((Button::read(tap.data.as_ref()?, &prompt.proposal)?, prompt)));
        let text = match choice {
            Some(((button, version), prompt)) => {
                self.press(state, policy, &prompt, button, version).await?
            }
            None => wording.say("stale"),
        };
        // It only stops the button's spinner, and Telegram refuses it for an old tap.
        let notice = json!({ "callback_query_id": tap.id, "text": text });
        if let Err(failure) = self.api.call::<Value>("answerCallbackQuery", &notice).await {
            tracing::debug!("Telegram: {}", failure.error);
        }
        Ok(policy.telegram_sender(user).is_some())
    }

    /// False if it came from a stranger or a group, who get no reply.
    async fn on_text(&self, state: &mut State, policy: &Policy, message: Message) -> Result<bool> {
        let chat = message.chat.id;
        if message.from.as_ref().is_none_or(|from| from.id != chat)
            || policy.telegram_sender(chat).is_none()
        {
            return Ok(false);
        }
        let wording = Wording(policy.language());
        let answer = message.text.as_deref().and_then(|text| read_answer(policy.language(), text));
        let reply = match answer.map(|yes| (yes, meant_by(&state.memory, &message).cloned())) {
            _ if message.is_second_hand() => wording.say("forwarded"),
            None => wording.say("help"),
            Some((_, Err(why_not))) => wording.say(why_not),
            Some((yes, Ok(prompt))) => {
                let button = Button::Answer(if yes { Answer::Once } else { Answer::Reject });
                self.press(state, policy, &prompt, button, prompt.version.clone()).await?
            }
        };
        state.replies.insert(chat, reply);
        Ok(true)
    }

    /// Returns what to tell the user as soon as the answer is stored. An approved call runs on.
    async fn press(
        &self,
        state: &mut State,
        policy: &Policy,
        prompt: &Prompt,
        button: Button,
        version: Option<String>,
    ) -> Result<String> {
        let wording = Wording(policy.language());
        if policy.telegram_user(&prompt.sender) != Some(prompt.chat) {
            return Ok(wording.say("stale"));
        }
        match self.status(prompt).await? {
            Some(ProposalStatus::Pending) => {}
            closed => return Ok(wording.too_late(closed)),
        }
        let (answer, unseen) = match button {
            Button::Answer(answer) => (answer, false),
            Button::Unseen(answer) => (answer, true),
            Button::ShowAll => {
                state.memory.redraw(prompt, |view| (view.whole, view.confirming) = (true, None));
                return Ok(String::new());
            }
            Button::OtherAnswers => {
                state.memory.redraw(prompt, |view| view.other_answers ^= true);
                return Ok(String::new());
            }
        };
        let approver = self.approver(&prompt.sender)?.having_seen(Seen { version, unseen });
        let id = prompt.proposal.clone();
        let running = self.approved_calls.subscribe();
        let mut answering = tokio::spawn(async move {
            let _running = running;
            approver.answer(&id, answer).await
        });
        let status = loop {
            let answered = tokio::time::timeout(ANSWER_POLL, &mut answering).await;
            let answered = answered.map(|task| task.host_context(|| "a background task failed")?);
            match (answered, self.status(prompt).await?) {
                (Ok(Err(error)), Some(ProposalStatus::Pending)) => {
                    let (confirming, why) = match error.class {
                        ErrorClass::Conflict => (None, "changed"),
                        ErrorClass::Approval => (Some(answer), "unseen.title"),
                        // Such as an answer that this proposal does not take.
                        ErrorClass::Usage => return Ok(wording.say("stale")),
                        // The store has just answered, so it is the proposal's node that is away.
                        // Trying again would hold up every later update.
                        ErrorClass::Unavailable => return Ok(wording.say("node_away")),
                        _ => return Err(error),
                    };
                    state.memory.redraw(prompt, |view| view.confirming = confirming);
                    return Ok(REVIEW_MESSAGES.text(wording.0, why, &[]));
                }
                (Ok(Err(_)), closed) => return Ok(wording.too_late(closed)),
                (Err(_), Some(ProposalStatus::Pending)) => {}
                (_, status) => break status,
            }
        };
        let wanted =
            if answer.approves() { ProposalStatus::Approved } else { ProposalStatus::Rejected };
        if status != Some(wanted) {
            return Ok(wording.too_late(status));
        }
        for known in
            state.memory.prompts.iter_mut().filter(|known| known.proposal == prompt.proposal)
        {
            known.answered_here = true;
        }
        Ok(wording.status(wanted))
    }

    async fn status(&self, prompt: &Prompt) -> Result<Option<ProposalStatus>> {
        match self.progress(prompt).await {
            Err(error) if error.class == ErrorClass::NotFound => Ok(None),
            progress => Ok(Some(progress?.proposal.status)),
        }
    }
}

/// The prompt that a typed yes or no answers, or the key of the message that says why there is none.
///
/// Unless it is a reply, there must be just one prompt that the user could have meant. So an agent
/// cannot swap a proposal for another under the user's thumb.
fn meant_by<'a>(memory: &'a Memory, message: &Message) -> Result<&'a Prompt, &'static str> {
    let chat = message.chat.id;
    if let Some(replied_to) = &message.reply_to_message {
        return memory.prompt_at(chat, replied_to.message_id).ok_or("ambiguous");
    }
    let earlier = |prompt: &&Prompt| prompt.chat == chat && prompt.message < message.message_id;
    let is_recent = |prompt: &Prompt| {
        let seconds = if prompt.answered_here { REPEATING_SECONDS } else { READING_SECONDS };
        prompt.closed_at.is_none_or(|closed| closed.as_second() + seconds > message.date)
    };
    let in_sight = memory.prompts.iter().filter(earlier).filter(|prompt| is_recent(prompt));
    let (answered, unanswered): (Vec<_>, Vec<_>) =
        in_sight.partition(|prompt| prompt.answered_here);
    match unanswered[..] {
        [] => Err("nothing_pending"),
        // A yes that is sent twice must not approve the question that the first one led to.
        [prompt] if answered.iter().all(|done| done.message > prompt.message) => Ok(prompt),
        _ => Err("ambiguous"),
    }
}

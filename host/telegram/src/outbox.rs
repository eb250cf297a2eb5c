//! Brings each chat up to date with the proposals, whichever process made or closed them.

use std::collections::HashMap;
use std::time::Duration;

use jiff::SignedDuration;
use neuron_host::policy::Policy;
use neuron_host::{ErrorClass, Proposal, ProposalStatus, Result};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::FailureLog;
use crate::api::Failure;
use crate::bot::{Bot, State};
use crate::memory::{Prompt, Showing, View};
use crate::pace::{Backoff, ChatPace};
use crate::question::question;
use crate::wire::Message;
use crate::wording::Wording;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Telegram allows a bot about 30 messages a second.
const SEND_GAP: Duration = Duration::from_millis(40);
/// How long a proposal that Telegram refused waits, so that it holds up no other.
const REFUSED_PAUSE: Duration = Duration::from_secs(10);
/// How long a closed prompt is remembered. By then, every prompt that was visible beside it has
/// expired too.
const CLOSED_KEPT: SignedDuration = SignedDuration::from_hours(1);

/// One thing that a chat lacks.
enum Job {
    Reply { chat: i64 },
    Ask { chat: i64, proposal: String },
    Redraw { chat: i64, message: i64 },
    Close(Prompt),
}

#[derive(Default)]
pub(crate) struct Outbox {
    paces: HashMap<i64, ChatPace>,
    refused: HashMap<String, Instant>,
    refusals: FailureLog,
}

impl Bot {
    pub async fn deliver(&self) {
        let (mut outbox, mut failures, mut backoff) =
            (Outbox::default(), FailureLog::default(), Backoff::default());
        while !self.ending.is_cancelled() {
            match self.round(&mut outbox).await {
                Ok(()) => {
                    (failures, backoff) = Default::default();
                    let woken = tokio::time::timeout(POLL_INTERVAL, self.wake_outbox.notified());
                    self.ending.run_until_cancelled(woken).await;
                }
                Err(Failure { error, retry_after, .. }) => {
                    failures.note::<()>(&Err(error));
                    self.pause(backoff.next(retry_after)).await;
                }
            }
        }
    }

    async fn round(&self, outbox: &mut Outbox) -> Result<(), Failure> {
        let policy = self.policy().await?;
        let pending = self.operator.pending(None).await?;
        outbox.refused.retain(|_, at| at.elapsed() < REFUSED_PAUSE);
        let jobs = {
            let mut state = self.state.lock().await;
            let jobs = self.plan(&mut state, &policy, &pending);
            self.save(&mut state).await?;
            jobs
        };
        let wording = Wording(policy.language());
        for job in jobs.into_iter().take_while(|_| !self.ending.is_cancelled()) {
            let mut state = self.state.lock().await;
            if !self.lease.is_safe() {
                break;
            }
            match job {
                Job::Reply { chat } => self.reply(outbox, &mut state, chat).await?,
                Job::Ask { chat, proposal } => self.ask(outbox, &mut state, chat, proposal).await?,
                Job::Redraw { chat, message } => {
                    self.redraw(outbox, &mut state, wording, (chat, message)).await?
                }
                Job::Close(prompt) => self.close(outbox, &mut state, wording, &prompt).await?,
            }
            self.save(&mut state).await?;
        }
        Ok(())
    }

    /// Questions come before edits: they expire, and a stale button is harmless.
    fn plan(&self, state: &mut State, policy: &Policy, pending: &[Proposal]) -> Vec<Job> {
        let now = self.operator.now();
        let prompts = &mut state.memory.prompts;
        for prompt in prompts.iter_mut() {
            if pending.iter().all(|proposal| proposal.id != prompt.proposal) {
                prompt.closed_at.get_or_insert(now);
            }
        }
        prompts.retain(|prompt| prompt.closed_at.is_none_or(|closed| now < closed + CLOSED_KEPT));

        let replies = state.replies.keys().map(|&chat| Job::Reply { chat });
        let asks = pending.iter().filter_map(|proposal| {
            let chat = policy.telegram_user(&proposal.sender)?;
            let is_asked =
                prompts.iter().any(|prompt| prompt.proposal == proposal.id && prompt.chat == chat);
            (!is_asked).then(|| Job::Ask { chat, proposal: proposal.id.clone() })
        });
        let closed = prompts
            .iter()
            .filter(|prompt| prompt.closed_at.is_some() && prompt.showing != Showing::Ending);
        let redraws = (prompts.iter().filter(|it| it.needs_redraw && it.closed_at.is_none()))
            .map(|prompt| Job::Redraw { chat: prompt.chat, message: prompt.message });
        replies.chain(redraws).chain(asks).chain(closed.cloned().map(Job::Close)).collect()
    }

    async fn reply(
        &self,
        outbox: &mut Outbox,
        state: &mut State,
        chat: i64,
    ) -> Result<(), Failure> {
        if let Some(text) = state.replies.get(&chat)
            && outbox.takes_turn(chat)
        {
            self.send::<Value>(outbox, "sendMessage", plain(chat, text)).await?;
            state.replies.remove(&chat);
        }
        Ok(())
    }

    async fn ask(
        &self,
        outbox: &mut Outbox,
        state: &mut State,
        chat: i64,
        proposal: String,
    ) -> Result<(), Failure> {
        if outbox.refused.contains_key(&proposal) || !outbox.takes_turn(chat) {
            return Ok(());
        }
        let review = match self.operator.review(&proposal, None).await {
            Err(error) if matches!(error.class, ErrorClass::Approval | ErrorClass::NotFound) => {
                return Ok(());
            }
            review => review?,
        };
        let question = question(&review, &View::default());
        let mut message = plain(chat, &question.text);
        message["reply_markup"] = question.keyboard;
        match self.send::<Message>(outbox, "sendMessage", message).await? {
            Some(sent) => state.memory.prompts.push(Prompt {
                proposal,
                sender: review.proposal.sender,
                chat,
                message: sent.message_id,
                showing: Showing::Question,
                closed_at: None,
                answered_here: false,
                version: Some(review.version),
                view: View::default(),
                needs_redraw: false,
                files: Vec::new(),
            }),
            None => drop(outbox.refused.insert(proposal, Instant::now())),
        }
        Ok(())
    }

    /// Replaces a question, with its diff and its buttons, by what became of it.
    async fn close(
        &self,
        outbox: &mut Outbox,
        state: &mut State,
        wording: Wording,
        prompt: &Prompt,
    ) -> Result<(), Failure> {
        if !outbox.has_turn(prompt.chat) {
            return Ok(());
        }
        let (showing, text) = match self.progress(prompt).await {
            Err(error) if error.class == ErrorClass::NotFound => {
                (Showing::Ending, wording.say("stale"))
            }
            progress => {
                let progress = progress?;
                let is_running = progress.proposal.status == ProposalStatus::Approved
                    && progress.outcome.is_none();
                (
                    if is_running { Showing::Approval } else { Showing::Ending },
                    wording.ending(&progress),
                )
            }
        };
        if showing != prompt.showing && outbox.takes_turn(prompt.chat) {
            let mut edit = plain(prompt.chat, &text);
            edit["message_id"] = prompt.message.into();
            self.send::<Value>(outbox, "editMessageText", edit).await?;
            self.delete_files(outbox, prompt).await?;
            if let Some(known) = state.memory.prompt_at_mut(prompt.chat, prompt.message) {
                (known.showing, known.files) = (showing, Vec::new());
            }
        }
        Ok(())
    }

    /// None if Telegram will not take this message, which says nothing about the next.
    pub(crate) async fn send<T: serde::de::DeserializeOwned>(
        &self,
        outbox: &mut Outbox,
        method: &str,
        message: Value,
    ) -> Result<Option<T>, Failure> {
        let sent = self.api.call(method, &message).await;
        tokio::time::sleep(SEND_GAP).await;
        match sent {
            Err(failure) if failure.is_final => {
                let error = failure.error.at(format_args!("user `{}`", message["chat_id"]));
                outbox.refusals.note::<()>(&Err(error));
                Ok(None)
            }
            sent => sent.map(Some),
        }
    }
}

impl Outbox {
    fn has_turn(&self, chat: i64) -> bool {
        self.paces.get(&chat).is_none_or(ChatPace::has_turn)
    }

    pub(crate) fn takes_turn(&mut self, chat: i64) -> bool {
        self.paces.entry(chat).or_default().take()
    }
}

/// No `parse_mode`, so text stays text; and no preview, for which Telegram would fetch a link in it.
pub(crate) fn plain(chat: i64, text: &str) -> Value {
    json!({ "chat_id": chat, "text": text, "link_preview_options": { "is_disabled": true } })
}

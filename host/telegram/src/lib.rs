//! Approvals over Telegram. See `docs/telegram.md`.

// The compiler's proof that a call's future is `Send` goes through all of the engine's types.
#![recursion_limit = "256"]

mod api;
mod bot;
mod inbox;
mod lease;
mod memory;
mod outbox;
mod pace;
mod question;
mod redraw;
mod settings;
mod wire;
mod wording;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use neuron_host::policy::Catalogue;
use neuron_host::{Caller, Error, ErrorClass, Result};
use tokio_util::sync::CancellationToken;

use self::bot::{ApprovedCalls, Bot};
use self::lease::Lease;
use self::settings::Settings;
pub use self::settings::TELEGRAM_TOKEN_VARIABLE;

/// What the bot says, beside the prompts that all channels share.
pub static MESSAGES: Catalogue = Catalogue::new(
    include_str!("../messages/en.yaml"),
    include_str!("../messages/it.yaml"),
    include_str!("../messages/tr.yaml"),
);

/// How soon a new token or base URL, or the first bound sender, takes effect.
const RELOAD_EVERY: Duration = Duration::from_secs(1);

/// Runs the bot whenever there is a token and a bound sender, until `stopping` is cancelled and
/// the calls that it approved have ended. Without `token`, the secret `telegram` is used.
pub async fn run(operator: Caller, token: Option<String>, stopping: CancellationToken) {
    let (mut failures, approved_calls) = (FailureLog::default(), ApprovedCalls::default());
    while !stopping.is_cancelled() {
        failures.note(&run_once(&operator, token.as_deref(), &stopping, &approved_calls).await);
        stopping.run_until_cancelled(tokio::time::sleep(RELOAD_EVERY)).await;
    }
    approved_calls.closed().await;
}

async fn run_once(
    operator: &Caller,
    token: Option<&str>,
    stopping: &CancellationToken,
    approved_calls: &ApprovedCalls,
) -> Result<()> {
    let Some(settings) = Settings::load(operator, token).await? else { return Ok(()) };
    let Some(lease) = Lease::take(operator).await?.map(Arc::new) else {
        // In a cluster, standing by while another node runs the bot is normal, and no error.
        let standing_by = Error::host("another server runs this workspace's bot")
            .hint("this one takes over when it stops");
        return if operator.has_shared_store() { Ok(()) } else { Err(standing_by) };
    };
    let ending = stopping.child_token();
    let mut running = pin!(async {
        let (lease, ending, calls) = (lease.clone(), ending.clone(), approved_calls.clone());
        let bot = Bot::start(operator, &settings, lease, ending, calls).await?;
        serve(&bot, token, &settings).await;
        Ok(())
    });
    let ended = tokio::select! {
        ended = &mut running => ended,
        lost = lease.keep() => {
            ending.cancel();
            running.await.and(Err(lost))
        }
    };
    lease.release().await;
    ended
}

/// Until the bot is to end, or its settings change.
async fn serve(bot: &Bot, token: Option<&str>, settings: &Settings) {
    let watch = async {
        while bot.pause(RELOAD_EVERY).await {
            match Settings::load(&bot.operator, token).await {
                Ok(Some(current)) if current == *settings => {}
                // Keep running through an outage of the store. The bot ends if its lease runs out.
                Err(error) if error.class == ErrorClass::Unavailable => {}
                _ => bot.ending.cancel(),
            }
        }
    };
    tokio::join!(bot.listen(), bot.deliver(), watch);
}

/// Logs a failure when it begins or changes, and not at each retry.
#[derive(Default)]
struct FailureLog(Option<Error>);

impl FailureLog {
    fn note<T>(&mut self, attempt: &Result<T>) {
        let failure = attempt.as_ref().err();
        if failure != self.0.as_ref() {
            failure.inspect(|error| tracing::warn!("Telegram: {error:#}"));
            self.0 = failure.cloned();
        }
    }
}

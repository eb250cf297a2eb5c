//! Holding on to the right to run the bot, since Telegram serves one poller at a time.

use std::time::Duration;

use neuron_host::shared::{BOT_LEASE_TIME, BotLease};
use neuron_host::{Caller, Error, Result};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

const RENEW_EVERY: Duration = Duration::from_secs(1);
/// A lease that cannot be given back in this time is left to lapse.
const RELEASE_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Lease {
    pub stored: Box<dyn BotLease>,
    /// Until then, no other server can have taken it.
    safe_until: watch::Sender<Instant>,
}

impl Lease {
    /// None while another server runs the bot.
    pub async fn take(operator: &Caller) -> Result<Option<Self>> {
        let safe_until = watch::Sender::new(Instant::now() + BOT_LEASE_TIME);
        Ok(operator.bot_store()?.take().await?.map(|stored| Self { stored, safe_until }))
    }

    /// Renews it until it is lost, or may have been.
    pub async fn keep(&self) -> Error {
        loop {
            sleep(RENEW_EVERY).await;
            let (asked, safe_until) = (Instant::now(), *self.safe_until.borrow());
            // After a stall, as of a suspended machine, the lease may well be this server's still.
            let deadline = safe_until.max(asked + RENEW_EVERY);
            match timeout_at(deadline, self.stored.renew()).await {
                Ok(Ok(true)) => drop(self.safe_until.send_replace(asked + BOT_LEASE_TIME)),
                Ok(Ok(false)) => return Error::host("another server has taken over the bot"),
                Ok(Err(_)) if Instant::now() + RENEW_EVERY < safe_until => {}
                Ok(Err(error)) => return error.at("the bot stops for now"),
                Err(_) => return Error::host("the bot stops for now: its lease was not renewed"),
            }
        }
    }

    /// False if another server could be running the bot by now.
    pub fn is_safe(&self) -> bool {
        Instant::now() < *self.safe_until.borrow()
    }

    pub async fn release(&self) {
        if let Ok(Err(error)) = timeout(RELEASE_TIME, self.stored.release()).await {
            tracing::debug!("Telegram: {error:#}");
        }
    }
}

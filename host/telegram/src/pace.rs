//! When the next request may go out.

use std::time::Duration;

use tokio::time::Instant;

/// Telegram allows a chat about one message a second, and short bursts.
const MESSAGE_GAP: Duration = Duration::from_secs(1);
const BURST: u32 = 3;
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(30);

/// The messages and edits that one chat may still get.
pub(crate) struct ChatPace {
    /// When all that was sent so far is paid for.
    settled_at: Instant,
}

impl Default for ChatPace {
    fn default() -> Self {
        Self { settled_at: Instant::now() }
    }
}

impl ChatPace {
    pub fn has_turn(&self) -> bool {
        self.settled_at <= Instant::now() + MESSAGE_GAP * (BURST - 1)
    }

    /// Takes a turn, if there is one.
    pub fn take(&mut self) -> bool {
        let has_turn = self.has_turn();
        if has_turn {
            self.settled_at = self.settled_at.max(Instant::now()) + MESSAGE_GAP;
        }
        has_turn
    }
}

/// Pauses that double while failures go on.
#[derive(Default)]
pub(crate) struct Backoff(Duration);

impl Backoff {
    /// The pause after one more failure, and at least what Telegram asked for.
    pub fn next(&mut self, retry_after: Option<Duration>) -> Duration {
        self.0 = (self.0 * 2).clamp(FIRST_RETRY, LAST_RETRY);
        self.0.max(retry_after.unwrap_or_default())
    }
}

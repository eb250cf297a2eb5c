//! How long a call waits before it answers, so that the answer comes before the client gives up.

use std::sync::LazyLock;
use std::time::Duration;

/// The client's time-out for a tool call, in seconds, if the user has told it.
const VARIABLE: &str = "NEURON_MCP_TIMEOUT_S";
/// The part of that time which may be spent waiting.
const SHARE: f64 = 0.8;
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

static TOLD: LazyLock<Option<Duration>> = LazyLock::new(|| {
    let given = std::env::var(VARIABLE).ok()?;
    let wait = given.parse().ok().and_then(|it: f64| Duration::try_from_secs_f64(it * SHARE).ok());
    if wait.is_none() {
        tracing::warn!("`{VARIABLE}={given}` is ignored: it is not a number of seconds");
    }
    wait.map(|wait| wait.min(LONGEST))
});

/// How long to wait for an interpreter. The OpenAI Agents SDK gives up after 5 seconds.
pub(crate) fn preparation() -> Duration {
    TOLD.unwrap_or(Duration::from_secs(3))
}

/// How long to wait for a person. The TypeScript SDK gives up after 60 seconds.
pub(crate) fn question() -> Duration {
    TOLD.unwrap_or(Duration::from_secs(50))
}

//! Threads for the calls of a connection that is served on one.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use neuron_core::Context;
use neuron_host::{CallResult, Error, ErrorClass, Result};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

/// Gives `call` its first turn here, which is all that a short one needs, and the rest on
/// `workers`. Dropping the future stops it there too.
pub(super) async fn finish_on(
    workers: &Handle,
    mut call: BoxFuture<'static, Result<CallResult>>,
) -> Result<CallResult> {
    if let Some(result) = (&mut call).now_or_never() {
        return result;
    }
    let dropped = CancellationToken::new();
    let _stops = dropped.clone().drop_guard();
    let ended = workers.spawn(dropped.run_until_cancelled_owned(call)).await;
    ended
        .host_context(|| "the call's task failed")?
        .unwrap_or_else(|| Err(Error::new(ErrorClass::Cancelled, "the call was cancelled")))
}

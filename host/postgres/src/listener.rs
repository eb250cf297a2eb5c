//! The connection that hears of other nodes' changes, and whose heartbeat finds those that it missed.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::{Duration, Instant};

use neuron_core::{Error, Result};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_postgres::AsyncMessage;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::database::{CONFIRM_LIMIT, READ_REVISIONS, Shared};
use crate::fault::unavailable;
use crate::{Address, Fault};

const HEARTBEAT: Duration = Duration::from_millis(250);
const SIGNALS: &str = "neuron_host_signals";

/// Listens until the runtime ends, and connects again after each failure.
pub(crate) async fn listen(shared: Arc<Shared>, address: Address, tls: MakeRustlsConnect) {
    let mut is_down = false;
    loop {
        let Err(error) = follow(&shared, &address, tls.clone(), &mut is_down).await;
        shared.revisions.doubt();
        if !std::mem::replace(&mut is_down, true) {
            tracing::warn!("{}", Error::from(error).message);
        }
        // The idle connections may be as dead as this one, and each would cost a call its time limit.
        shared.pool.retain(|_, _| false);
        sleep(HEARTBEAT).await;
    }
}

async fn follow(
    shared: &Shared,
    address: &Address,
    tls: MakeRustlsConnect,
    is_down: &mut bool,
) -> Result<std::convert::Infallible, Fault> {
    let (client, mut connection) = in_time(address.config.connect(tls)).await?;
    let changed = Notify::new();
    let hear = async {
        while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
            match message? {
                AsyncMessage::Notification(it) if it.channel() == SIGNALS => {
                    drop(shared.signals.send(it.payload().to_owned()));
                }
                AsyncMessage::Notification(_) => {
                    shared.revisions.doubt();
                    changed.notify_one();
                }
                _ => {}
            }
        }
        Err(unavailable("it closed the connection").into())
    };
    let beat = async {
        in_time(client.batch_execute("LISTEN neuron_host_revisions; LISTEN neuron_host_signals"))
            .await?;
        let read = in_time(client.prepare(READ_REVISIONS)).await?;
        loop {
            let asked = Instant::now();
            shared.observe(&in_time(client.query_one(&read, &[])).await?, asked)?;
            if std::mem::take(is_down) {
                tracing::warn!("the database is available again");
            }
            let _ = timeout(HEARTBEAT, changed.notified()).await;
        }
    };
    tokio::select! {
        ended = hear => ended,
        ended = beat => ended,
    }
}

async fn in_time<T>(
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Fault> {
    Ok(timeout(CONFIRM_LIMIT, work)
        .await
        .map_err(|_| unavailable("it did not answer in time"))??)
}

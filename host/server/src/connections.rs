//! Accepts connections, up to a bound, and closes each so that its last reply arrives.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use neuron_host::{Error, Result};
use neuron_http::guard::Connection;
use neuron_http::{App, Front, Tasks};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

const BACKLOG: u32 = 1024;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// Connections beyond those that the senders share, so that a newcomer can always show its token.
const SPARE_CONNECTIONS: usize = 256;
/// While the server is full, a connection that has shown no credential for this long is closed.
const ANONYMOUS_TIME: Duration = Duration::from_secs(1);
/// How long a refused client may go on sending. Closing on unread bytes resets the connection,
/// and the refusal would be lost with it.
const LINGER: Duration = Duration::from_secs(5);
/// How long a client may leave a reply unread.
#[cfg(target_os = "linux")]
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// The pause while the server is full, or after a failure to accept, such as a lack of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub(crate) fn listen(address: SocketAddr) -> Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().map_err(|cause| {
        Error::host(format!("cannot listen on `{address}`: {cause}")).hint(match cause.kind() {
            ErrorKind::AddrInUse => {
                "stop what is using that port, or choose another with `--listen`"
            }
            _ => "give `--listen` an address of this machine and a port above 1023",
        })
    })
}

/// The open connections. Dropping this closes them.
pub(crate) struct Connections {
    app: Arc<App>,
    front: Arc<Front>,
    tasks: Tasks,
    /// Notified for as long as no more connections can be accepted.
    is_full: Arc<Notify>,
    dropped: DropGuard,
}

impl Connections {
    pub fn new(app: Arc<App>, front: Front) -> Self {
        let (front, dropped) = (Arc::new(front), CancellationToken::new().drop_guard());
        Self { app, front, tasks: Tasks::default(), is_full: Arc::default(), dropped }
    }

    /// Never returns.
    pub async fn accept(&self, listener: TcpListener, max_connections: u32) {
        let slots = Arc::new(Semaphore::new(max_connections as usize + SPARE_CONNECTIONS));
        loop {
            let Ok(slot) = timeout(ACCEPT_PAUSE, slots.clone().acquire_owned()).await else {
                self.is_full.notify_waiters();
                continue;
            };
            match listener.accept().await {
                Ok((stream, _)) => self.spawn(stream, slot),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    self.is_full.notify_waiters();
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    /// Waits until none is open.
    pub async fn closed(&self) {
        self.tasks.idle().await;
    }

    fn spawn(&self, stream: TcpStream, slot: impl Send + 'static) {
        let (connection, is_full) = (Connection::new(&self.app), self.is_full.clone());
        let served = serve(stream, connection.clone(), self.app.clone(), self.front.clone());
        let dropped = self.dropped.token().child_token();
        let evicted = async move {
            sleep(ANONYMOUS_TIME).await;
            is_full.notified().await;
            while !connection.is_anonymous() {
                is_full.notified().await;
            }
        };
        self.tasks.spawn(async move {
            let _slot = slot;
            tokio::select! {
                ended = served => if let Err(error) = ended {
                    tracing::debug!(%error, "a connection broke");
                },
                () = evicted => {}
                () = dropped.cancelled() => {}
            }
        });
    }
}

async fn serve(
    stream: TcpStream,
    client: Arc<Connection>,
    app: Arc<App>,
    front: Arc<Front>,
) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(WRITE_TIMEOUT))?;

    let service = service_fn(|request: hyper::Request<_>| {
        let (front, client) = (front.clone(), client.clone());
        Box::pin(
            async move { Ok::<_, Infallible>(front.handle(request.map(Body::new), client).await) },
        )
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(app.read_timeout)
        .max_header_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    // A token of its own, so that connections do not contend for one lock at every wake.
    let stopping = app.stopping.child_token();
    let served = poll_fn(|context| connection.poll_without_shutdown(context));
    let Some(ended) = stopping.run_until_cancelled(served).await else {
        Pin::new(&mut connection).graceful_shutdown();
        return connection.await.map_err(std::io::Error::other);
    };

    // Taking it apart drops the request of a client that left, which cancels its guest.
    let (mut stream, began_request) = {
        let parts = connection.into_parts();
        (parts.io.into_inner(), !parts.read_buf.is_empty())
    };
    if began_request && ended.is_err_and(|error| error.is_timeout()) {
        stream.write_all(neuron_http::slow_head_reply(app.read_timeout).as_bytes()).await?;
    }
    stream.shutdown().await?;
    let mut discard = tokio::io::sink();
    let drained = timeout(LINGER, tokio::io::copy(&mut stream, &mut discard));
    stopping.run_until_cancelled(drained).await;
    Ok(())
}

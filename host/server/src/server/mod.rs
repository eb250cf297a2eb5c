//! One listening socket, and everything that runs beside it.

mod connections;
mod metrics;
mod shared;
mod upkeep;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use neuron_core::Context;
use neuron_host::{Host, Result};
use tokio::net::TcpListener;

pub(crate) use self::shared::{Shared, overloaded};
use crate::http::{self, Front, Sites};

/// Where a server listens unless it is told otherwise.
pub const DEFAULT_LISTEN: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 7878);

/// How to run a [`Server`].
#[derive(Clone)]
pub struct ServeOptions {
    /// Port 0 takes any free port.
    pub listen: SocketAddr,
    /// Further names by which clients reach it, each `HOST` or `HOST:PORT`, as behind a proxy.
    pub allowed_hosts: Vec<String>,
    /// How many connections it serves at once before it answers `overloaded`.
    pub max_connections: u32,
    /// How long it waits for a request's headers, or for the next piece of its body.
    pub read_timeout: Duration,
    /// How long calls may run on after a shutdown begins.
    pub shutdown_grace: Duration,
    /// The Telegram bot's token. Without it, the secret `telegram` is used.
    pub telegram_token: Option<String>,
}

impl Default for ServeOptions {
    fn default() -> Self {
        Self {
            listen: DEFAULT_LISTEN,
            allowed_hosts: Vec::new(),
            max_connections: 2048,
            read_timeout: Duration::from_secs(10),
            shutdown_grace: Duration::from_secs(8),
            telegram_token: None,
        }
    }
}

/// The HTTP API, MCP, the console and Telegram approvals of one host.
pub struct Server {
    shared: Arc<Shared>,
    listener: TcpListener,
    front: Front,
    sign_in_link: String,
}

impl Server {
    /// Starts to listen. Clients wait until [`Server::run`].
    pub async fn bind(host: Host, options: ServeOptions) -> Result<Self> {
        let sites = Sites::new(options.listen, &options.allowed_hosts)?;
        let listener = connections::listen(options.listen)?;
        let address = listener.local_addr().host_context(|| "cannot read the socket's address")?;
        host.reserve_port(address.port());
        let shared = Arc::new(Shared::new(host, address, options));

        let (console, sign_in_link) = crate::console::mount(&shared)?;

        let front = Front::new(shared.clone(), sites, http::router(&shared, console));
        Ok(Self { shared, listener, front, sign_in_link })
    }

    /// Where it listens, with the real port.
    pub fn address(&self) -> SocketAddr {
        self.shared.address
    }

    /// How to reach it from this machine, with no slash at the end.
    pub fn url(&self) -> String {
        self.shared.url()
    }

    /// Opens the console, once.
    pub fn sign_in_link(&self) -> &str {
        &self.sign_in_link
    }

    /// Serves until `shutdown`, then lets running calls end. Those that outlast the grace are cancelled.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let Self { shared, listener, front, .. } = self;
        // Also when this future is dropped, nothing is left running.
        let _halt = shared.halt_on_drop();
        shared.spawn(upkeep::run(shared.clone()));
        shared.spawn(crate::telegram::run(shared.clone()));
        tokio::select! {
            () = connections::accept(listener, &shared, front) => {}
            () = shutdown => {}
        }
        shared.stop().await;
    }
}

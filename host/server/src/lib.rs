//! Serves the HTTP API, MCP and the console on one socket, with the Telegram bot beside them.

// The compiler's proof that a call's future is `Send` goes through all of the engine's types.
#![recursion_limit = "256"]

mod connections;
mod upkeep;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use neuron_core::Context;
use neuron_host::{Host, Result};
use neuron_http::{App, Front, Sites};
#[cfg(feature = "telegram")]
pub use neuron_telegram::TELEGRAM_TOKEN_VARIABLE;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use self::connections::Connections;

/// How long the replies of the last calls may take to reach their clients.
const FLUSH_TIME: Duration = Duration::from_secs(1);
/// How long a node whose calls were cancelled may take to leave.
const CLOSE_TIME: Duration = Duration::from_secs(5);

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
    /// How many connections it serves at once. One sender gets three quarters of what the others leave.
    pub max_connections: u32,
    /// How long it waits for a request's headers, or for the next piece of its body.
    pub read_timeout: Duration,
    /// How long it goes on serving after it has stopped reporting that it is ready.
    pub drain_time: Duration,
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
            drain_time: Duration::ZERO,
            shutdown_grace: Duration::from_secs(8),
            telegram_token: None,
        }
    }
}

/// The HTTP API, MCP, the console and Telegram approvals of one host.
pub struct Server {
    host: Host,
    options: ServeOptions,
    app: Arc<App>,
    listener: TcpListener,
    address: SocketAddr,
    front: Front,
    #[cfg(feature = "console")]
    sign_in_link: String,
}

impl Server {
    /// Starts to listen. Clients wait until [`Server::run`].
    pub async fn bind(host: Host, options: ServeOptions) -> Result<Self> {
        host.check_ready().await?;
        let sites = Sites::new(options.listen, &options.allowed_hosts)?;
        let listener = connections::listen(options.listen)?;
        let address = listener.local_addr().host_context(|| "cannot read the socket's address")?;
        host.reserve_port(address.port());
        let app = App::new(host.clone(), options.max_connections, options.read_timeout);

        let routes = neuron_mcp::router(&app);
        #[cfg(feature = "console")]
        let (routes, sign_in_link) = {
            let operator = host.operator("console").stopped_by(app.stop());
            let (console, sign_in_path) = neuron_console::router(&app, operator).await?;
            (routes.merge(console), url_of(address) + &sign_in_path)
        };
        host.start_serving(address.to_string()).await?;
        Ok(Self {
            front: Front::new(app.clone(), sites, routes),
            host,
            options,
            app,
            listener,
            address,
            #[cfg(feature = "console")]
            sign_in_link,
        })
    }

    /// Where it listens, with the real port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// How to reach it from this machine, with no slash at the end.
    pub fn url(&self) -> String {
        url_of(self.address)
    }

    /// Opens the console, once.
    #[cfg(feature = "console")]
    pub fn sign_in_link(&self) -> &str {
        &self.sign_in_link
    }

    /// Serves until `shutdown` and for the drain time after it, then lets running calls end.
    /// Those that outlast the grace are cancelled.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let Self { host, options, app, listener, front, .. } = self;
        // This guard and the connections end everything even if this future is dropped.
        let _halt = app.halted.clone().drop_guard();
        let connections = Connections::new(app.clone(), front);

        #[cfg(feature = "telegram")]
        app.tasks.spawn(neuron_telegram::run(
            host.operator("telegram").stopped_by(app.stop()),
            options.telegram_token,
            app.draining.clone(),
        ));
        app.tasks.spawn(app.stopping.clone().run_until_cancelled_owned(upkeep::run(host.clone())));
        let drained = async {
            shutdown.await;
            app.draining.cancel();
            tokio::join!(host.start_draining(), sleep(options.drain_time));
        };
        tokio::select! {
            () = connections.accept(listener, options.max_connections) => {}
            () = drained => {}
        }

        app.stopping.cancel();
        let all_ended = async {
            connections.closed().await;
            app.tasks.idle().await;
            host.stop_serving().await;
        };
        if timeout(options.shutdown_grace, all_ended).await.is_err() {
            tracing::warn!("cancelling the calls that are still running");
            app.halted.cancel();
            app.tasks.idle().await;
            drop(timeout(FLUSH_TIME, connections.closed()).await);
            // What other nodes sent here is cancelled too.
            if host.operator("server").has_shared_store() {
                drop(timeout(CLOSE_TIME, host.close()).await);
            }
        }
    }
}

fn url_of(mut address: SocketAddr) -> String {
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    format!("http://{address}")
}

//! `mcp` and `serve`, which run until they are stopped.

use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::time::Duration;

use clap::Args;
use neuron_core::Context;
use neuron_host::{
    Autonomy, ErrorClass, Host, HostOptions, Outcome, Prepare, Result, Role, TokenSpec,
};
use neuron_server::{DEFAULT_LISTEN, ServeOptions, Server};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::arguments::{Sender, parsed};
use crate::session::{GRACE, Session};
use crate::{logging, signals};

/// Enough for every connection and running call, and the most that macOS grants.
const OPEN_FILES: u64 = 10_240;
/// Long enough for a load balancer that probes every second or two to notice.
const NODE_DRAIN_TIME: Duration = Duration::from_secs(5);
/// The longest call that the default policy allows. The other nodes serve meanwhile.
const NODE_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_SECONDS: f64 = 86_400.0;

#[derive(Args)]
pub struct Mcp {
    #[command(flatten)]
    who: Sender,
    /// Use this level instead of the policy's: read_only, supervised or full
    #[arg(long, value_name = "LEVEL", value_parser = parsed::<Autonomy>)]
    autonomy: Option<Autonomy>,
    #[command(flatten)]
    recording: Recording,
}

#[derive(Args)]
pub struct Serve {
    /// IP:PORT, or just a port on loopback; port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_LISTEN, value_parser = address)]
    listen: SocketAddr,
    /// Also answer to this name, as behind a proxy (repeatable)
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<String>,
    /// After a signal, report not ready but serve on for this long [default: 5 with --store, else 0]
    #[arg(long, env = "NEURON_DRAIN_S", value_name = "SECONDS", value_parser = seconds)]
    drain: Option<Duration>,
    /// Then let running calls go on for this long [default: 600 with --store, else 8]
    #[arg(long, env = "NEURON_SHUTDOWN_TIMEOUT_S", value_name = "SECONDS", value_parser = seconds)]
    shutdown_timeout: Option<Duration>,
    #[command(flatten)]
    recording: Recording,
}

#[derive(Args)]
struct Recording {
    /// Record every call, with all that it reads, for `neuron replay`
    #[arg(long)]
    record: bool,
}

impl Recording {
    fn open_host(&self, session: &Session) -> Result<Host> {
        Host::open(HostOptions { record_calls: self.record, ..session.host_options()? })
    }
}

impl Mcp {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        logging::start(logging::SERVER_FILTER);
        allow_many_files();
        // The client is the user's own program, so it is trusted to put asks to them.
        let (sender, autonomy) = (self.who.sender, self.autonomy);
        let spec = TokenSpec { sender, role: Role::Agent, autonomy, elicitation: true };
        let host = self.recording.open_host(session)?;
        let operator = host.operator("mcp");
        let agent = operator.delegate(spec)?.stopped_by(session.stop.clone());
        // A client's parallel calls would otherwise share one core, and each other's wall time.
        let workers = tokio::runtime::Runtime::new().host_context(|| "cannot start a runtime")?;
        workers.block_on(async { agent.prepare_in_background(Prepare::Python) });
        let ended =
            session.interruptible(neuron_mcp::stdio(agent.clone(), workers.handle().clone()));
        workers.block_on(async { drop(tokio::time::timeout(GRACE, host.close()).await) });
        if let Err(error) = workers.block_on(agent.end_session()) {
            session.output.warn(format!("this session's grants stay listed for now: {error}"));
        }
        workers.shutdown_timeout(GRACE);
        match ended {
            // A signal is how a client stops its server.
            Err(error) if error.class != ErrorClass::Cancelled => Err(error),
            _ => Ok(Outcome::Success),
        }
    }
}

impl Serve {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        logging::start(logging::SERVER_FILTER);
        allow_many_files();
        let runtime = tokio::runtime::Runtime::new().host_context(|| "cannot start a runtime")?;
        let host = self.recording.open_host(session)?;
        let ended = runtime.block_on(self.serve(host.clone(), session));
        runtime.block_on(async { drop(tokio::time::timeout(GRACE, host.close()).await) });
        runtime.shutdown_timeout(GRACE);
        ended
    }

    async fn serve(self, host: Host, session: &Session) -> Result<Outcome> {
        let interrupted = signals::interrupted()?;
        let mut defaults = ServeOptions::default();
        if host.operator("server").has_shared_store() {
            defaults.drain_time = NODE_DRAIN_TIME;
            defaults.shutdown_grace = NODE_SHUTDOWN_TIMEOUT;
        }
        let drain_time = self.drain.unwrap_or(defaults.drain_time);
        let options = ServeOptions {
            drain_time,
            shutdown_grace: self.shutdown_timeout.unwrap_or(defaults.shutdown_grace),
            listen: self.listen,
            allowed_hosts: self.allow_host,
            #[cfg(feature = "telegram")]
            telegram_token: std::env::var(neuron_server::TELEGRAM_TOKEN_VARIABLE).ok(),
            ..defaults
        };
        let server = Server::bind(host.clone(), options).await?;
        host.operator("server").prepare_in_background(Prepare::Python);
        let (address, url) = (server.address(), server.url());
        #[cfg(feature = "console")]
        let link = Some(server.sign_in_link());
        #[cfg(not(feature = "console"))]
        let link = None::<String>;
        if !address.ip().is_loopback() {
            session.output.warn(format!(
                "`{address}` is open to other machines, and tokens travel in clear text: put a TLS proxy in front"
            ));
        }
        let details = json!({ "address": address, "url": url, "sign_in_link": link });
        let outcome = session.output.report(&details, || match &link {
            Some(link) => format!("listening on {url}\nconsole (signs in once): {link}"),
            None => format!("listening on {url}"),
        })?;

        let (stop, stopped) = tokio::sync::oneshot::channel();
        let mut running = pin!(server.run(async { stopped.await.unwrap_or_default() }));
        tokio::select! {
            () = &mut running => return Ok(outcome),
            _ = interrupted => {}
        }
        let interrupted_again = signals::interrupted()?;
        if !drain_time.is_zero() {
            session.output.note(format!("draining for {} s", drain_time.as_secs_f64()));
        }
        session.output.note("stopping once running calls end; a second signal cancels them");
        let _ = stop.send(());
        tokio::select! {
            () = running => {}
            _ = interrupted_again => {}
        }
        Ok(outcome)
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    text.parse()
        .or_else(|_| port.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into()))
        .map_err(|_| {
            "use an address such as `127.0.0.1:7878` or `[::1]:7878`, or a port".to_owned()
        })
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds));
    let seconds = seconds.ok_or_else(|| format!("use a number of seconds from 0 to {MAX_SECONDS}"));
    seconds.map(|seconds: f64| Duration::from_secs_f64(seconds.abs()))
}

/// Shells commonly start with 1,024, or 256.
fn allow_many_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = OPEN_FILES.min(maximum.unwrap_or(OPEN_FILES));
    if current.is_some_and(|current| current < wanted) {
        // Ignore a failure: with a lower limit, the server only handles fewer requests at once.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

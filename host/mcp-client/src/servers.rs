//! The connections of one host: each is opened on first need, and again after it has failed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use neuron_core::{Error, ErrorClass, Json, Result, text};
use neuron_net::Secrets;
use neuron_policy::{Endpoint, McpServer, Policy};
use parking_lot::Mutex;
use tokio::time::timeout_at;

use crate::connection::{Address, Connection, MAY_HAVE_RUN, ToolInfo};

/// How long a server may take to start. A launcher such as `npx` may download it first.
const START_TIME: Duration = Duration::from_secs(120);
/// How long a failed start is reported again, so that a loop cannot start processes without end.
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// A start that all who need the server wait for. A failure has its time.
type Start = Shared<BoxFuture<'static, Result<Arc<Connection>, (Error, Instant)>>>;

/// The other MCP servers that a host has connected to. Dropping it ends their processes.
pub struct Servers {
    started: Mutex<HashMap<String, (Arc<Endpoint>, Start)>>,
    secrets: Arc<Secrets>,
    directories: PathBuf,
}

impl Servers {
    /// Starts nothing. Each process will run in a directory of its own beneath `directories`.
    pub fn new(secrets: Arc<Secrets>, directories: PathBuf) -> Self {
        Self { started: Mutex::default(), secrets, directories }
    }

    /// The entry of the server `name`.
    pub fn entry<'a>(policy: &'a Policy, name: &str) -> Result<&'a McpServer> {
        policy.mcp_servers().get(name).ok_or_else(|| {
            Error::not_found(format!("there is no MCP server `{}`", text::excerpt(name, 64)))
                .hint("the operator lists servers under `mcp_servers` in policy.yaml")
        })
    }

    /// Uses a tool once. It gives up at `deadline`, or sooner if the server's entry says so.
    pub async fn call(
        &self,
        policy: &Policy,
        (server, tool): (&str, &str),
        arguments: &Json,
        deadline: Option<Instant>,
    ) -> Result<Json> {
        let limit = Self::entry(policy, server)?.timeout;
        let connection = self.connect(policy, server, deadline).await?;
        let began = Instant::now();
        let deadline = deadline.map_or(began + limit, |deadline| deadline.min(began + limit));
        timeout_at(deadline.into(), connection.call(tool, arguments)).await.unwrap_or_else(|_| {
            connection.retire();
            let waited = began.elapsed().as_secs_f64();
            let message = format!("the MCP server `{server}` gave no reply in {waited:.1} s");
            Err(Error::new(ErrorClass::WallTime, message).hint(MAY_HAVE_RUN))
        })
    }

    /// The tools that a server has now.
    pub async fn tools(
        &self,
        policy: &Policy,
        server: &str,
        deadline: Instant,
    ) -> Result<Vec<ToolInfo>> {
        let connection = self.connect(policy, server, Some(deadline)).await?;
        let listed = timeout_at(deadline.into(), connection.tools()).await;
        let late = || Err(Error::new(ErrorClass::WallTime, "it did not list its tools in time"));
        let listed = listed.unwrap_or_else(|_| late());
        listed.map_err(|error| error.at(format_args!("the MCP server `{server}`")))
    }

    /// Lets go of the servers whose entries were removed or changed. Calls in flight go on.
    pub fn follow(&self, policy: &Policy) {
        self.started.lock().retain(|name, (endpoint, _)| {
            policy.mcp_servers().get(name).is_some_and(|server| server.endpoint == *endpoint)
        });
    }

    /// Lets go of all servers.
    pub fn close(&self) {
        self.started.lock().clear();
    }

    async fn connect(
        &self,
        policy: &Policy,
        name: &str,
        deadline: Option<Instant>,
    ) -> Result<Arc<Connection>> {
        self.follow(policy);
        let start = self.current_start(name, &Self::entry(policy, name)?.endpoint);
        let deadline = deadline.unwrap_or_else(|| Instant::now() + START_TIME);
        let started = timeout_at(deadline.into(), start).await.map_err(|_| {
            Error::new(ErrorClass::WallTime, format!("the MCP server `{name}` is still starting"))
                .hint("nothing was sent to it; try again shortly")
        })?;
        started.map_err(|(error, _)| {
            let message = format!("the MCP server `{name}` did not start: {}", error.message);
            Error::new(ErrorClass::Neuron, message)
                .hint("nothing was sent to it; the operator can check its entry and the host's log")
        })
    }

    fn current_start(&self, name: &str, endpoint: &Arc<Endpoint>) -> Start {
        let mut started = self.started.lock();
        if let Some((_, start)) = started.get(name) {
            let is_current = match start.clone().now_or_never() {
                None => true,
                Some(Ok(connection)) => connection.is_usable(),
                Some(Err((_, failed_at))) => failed_at.elapsed() < RETRY_AFTER,
            };
            if is_current {
                return start.clone();
            }
        }
        let (name, endpoint) = (name.to_owned(), endpoint.clone());
        let (secrets, directory) = (self.secrets.clone(), self.directories.join(&name));
        let address =
            Address { name: name.clone(), endpoint: endpoint.clone(), secrets, directory };
        let failed = |error| (error, Instant::now());
        // In a task of its own, so that a slow start outlasts the call that first needed it.
        let task = tokio::spawn(async move {
            let opened = tokio::time::timeout(START_TIME, Connection::open(&address)).await;
            let opened = opened.unwrap_or_else(|_| Err(Error::host("it did not answer in time")));
            opened.map(Arc::new).map_err(failed)
        });
        let interrupted = move |_| Err(failed(Error::host("its start was interrupted")));
        let start = task.map(move |ended| ended.unwrap_or_else(interrupted)).boxed().shared();
        started.insert(name, (endpoint, start.clone()));
        start
    }
}

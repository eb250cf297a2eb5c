//! One connection to one server. No secret of the server's gets past it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use neuron_core::{Context, Error, ErrorClass, Json, Result, text};
use neuron_net::{Proxies, Redactor, Secrets};
use neuron_policy::{Endpoint, Transport};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientConfig, Implementation, ProtocolVersion,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle_and_ct,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::process::{Launch, Process};
use crate::settings::Expander;

/// The largest message from a server.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// The most pages in a server's list of tools.
const MAX_PAGES: usize = 100;
/// The most of a server's own words in an error.
const MAX_ERROR_CHARS: usize = 4000;
/// As many as one call can have in flight.
const MAX_HTTP_REQUESTS: usize = 128;
/// How long a server whose pipe has closed gets to say why.
const EXIT_WAIT: Duration = Duration::from_millis(500);

/// A tool as its server lists it. None of this is checked, or used to decide.
#[derive(Clone, Debug)]
pub struct ToolInfo {
    /// Without the server's name.
    pub name: String,
    /// Empty if there is none.
    pub description: String,
    /// The schema of its arguments.
    pub input_schema: Value,
    /// The schema of its structured result, or `{}`.
    pub output_schema: Value,
}

/// Where and how to connect.
pub(crate) struct Address {
    pub name: String,
    pub endpoint: Arc<Endpoint>,
    pub secrets: Arc<Secrets>,
    /// Where a process starts, unless its entry says otherwise.
    pub directory: PathBuf,
}

pub(crate) struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    redactor: Arc<Redactor>,
    is_retired: AtomicBool,
    /// Cancelled when the process has ended.
    exited: CancellationToken,
    process: Option<Process>,
}

impl Connection {
    /// Most servers have the `initialize` handshake, and some of those stumble over any other first
    /// request. So it is tried first, and `server/discover` only if it is refused.
    pub async fn open(address: &Address) -> Result<Self> {
        let refusal = match Self::try_open(address, ClientLifecycleMode::Initialize).await? {
            Ok(connection) => return Ok(connection),
            Err(refusal) => refusal,
        };
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let discovered =
            Self::try_open(address, ClientLifecycleMode::Discover { preferred_versions });
        discovered.await.and_then(|connection| connection).or(Err(refusal))
    }

    /// The inner error is a refusal that another life cycle might not meet.
    async fn try_open(address: &Address, mode: ClientLifecycleMode) -> Result<Result<Self>> {
        let Address { name, endpoint, secrets, directory } = address;
        let identity = Implementation::new("neuron-host", env!("CARGO_PKG_VERSION"));
        // It offers no roots, sampling or elicitation, so a server can ask nothing of the host.
        let client = ClientConfig::new(Default::default(), identity)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let (mut expander, exited) = (Expander::default(), CancellationToken::new());
        let stop = exited.child_token();
        let (started, redactor, process) = match &endpoint.transport {
            Transport::Stdio { command, args, cwd } => {
                let command = &expander.expand(command, None)?;
                let (args, env) = (&expander.arguments(args)?, &expander.settings(endpoint, None)?);
                let redactor = Arc::new(expander.into_redactor());
                let cwd = cwd.as_deref().map_or_else(|| created(directory), Ok)?;
                let launch = Launch { name, command, args, env, cwd, redactor: &redactor };
                let (process, stdout, stdin) = launch.start(exited.clone())?;
                let transport = AsyncRwTransport::new_client(stdout, stdin)
                    .with_max_line_length(MAX_REPLY_BYTES);
                let started =
                    serve_client_with_lifecycle_and_ct(client, transport, mode, stop).await;
                (started, redactor, Some(process))
            }
            Transport::Http { url } => {
                let url = Url::parse(&expander.expand(url, None)?).host_context(|| "bad `url`")?;
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .max_concurrent_requests(MAX_HTTP_REQUESTS)
                    .max_sse_event_size(MAX_REPLY_BYTES)
                    .max_json_response_size(MAX_REPLY_BYTES);
                for (name, value) in expander.settings(endpoint, Some((&**secrets, &url)))? {
                    let bad = || format!("the header `{name}` cannot be sent");
                    let mut value = HeaderValue::try_from(value).host_context(bad)?;
                    value.set_sensitive(true);
                    config
                        .custom_headers
                        .insert(HeaderName::try_from(&name).host_context(bad)?, value);
                }
                let http = Proxies::from_env().client_for(&url)?.build();
                let http = http.host_context(|| "cannot start the HTTP client")?;
                let transport = StreamableHttpClientTransport::with_client(http, config);
                let started =
                    serve_client_with_lifecycle_and_ct(client, transport, mode, stop).await;
                (started, Arc::new(expander.into_redactor()), None)
            }
        };
        let cause = match started {
            Ok(service) => {
                return Ok(Ok(Self {
                    service,
                    redactor,
                    is_retired: false.into(),
                    exited,
                    process,
                }));
            }
            Err(cause) => cause,
        };
        if process.is_some() && !matches!(cause, ClientInitializeError::JsonRpcError(_)) {
            let has_exited = tokio::time::timeout(EXIT_WAIT, exited.cancelled()).await.is_ok();
            let why =
                if has_exited { "its process ended".to_owned() } else { told(&redactor, &cause) };
            return Err(Error::host(why));
        }
        let why = match &cause {
            ClientInitializeError::TransportError { error, .. } => told(&redactor, &*error.error),
            _ => told(&redactor, &cause),
        };
        Ok(Err(Error::host(why)))
    }

    /// Whether new calls may use it.
    pub fn is_usable(&self) -> bool {
        !(self.is_retired.load(Ordering::Relaxed)
            || self.exited.is_cancelled()
            || self.service.is_transport_closed())
    }

    /// Leaves it to the calls that are in flight. It closes with the last of them.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }

    /// Sends one `tools/call`, which is never sent again. Dropping the future cancels it.
    pub async fn call(&self, tool: &str, arguments: &Json) -> Result<Json> {
        if let Some(number) = oversized_integer(arguments.text()) {
            let number = text::excerpt(number, 64);
            let message =
                format!("{number} has more than 64 bits, and would reach the server rounded");
            return Err(Error::new(ErrorClass::InputSchema, message).hint("send it as a string"));
        }
        let arguments = serde_json::from_str(arguments.text())
            .map_err(|cause| Error::new(ErrorClass::InputSchema, cause.to_string()))?;
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let result = match self.service.peer().call_tool(request).await {
            Ok(result) => result,
            Err(cause) => return Err(self.failure(cause).await),
        };
        let has_failed = result.is_error == Some(true);
        let value = self.redactor.json(value_of(result));
        if !has_failed {
            return Ok(value.into());
        }
        let message = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Err(Error::new(ErrorClass::Neuron, text::excerpt(&message, MAX_ERROR_CHARS)))
    }

    pub async fn tools(&self) -> Result<Vec<ToolInfo>> {
        let tools = match self.service.peer().list_all_tools_with_max_pages(MAX_PAGES).await {
            Ok(listed) => listed.items,
            Err(cause) => return Err(self.failure(cause).await),
        };
        let describe = |tool: rmcp::model::Tool| ToolInfo {
            name: self.redactor.text(&tool.name),
            description: self.redactor.text(tool.description.as_deref().unwrap_or_default()),
            input_schema: self.redactor.json(json!(tool.input_schema)),
            output_schema: self.redactor.json(json!(tool.output_schema.unwrap_or_default())),
        };
        Ok(tools.into_iter().map(describe).collect())
    }

    async fn failure(&self, cause: ServiceError) -> Error {
        let why = match cause {
            ServiceError::McpError(error) => {
                let message = self.redactor.text(&error.message);
                return Error::new(ErrorClass::Neuron, text::excerpt(&message, MAX_ERROR_CHARS));
            }
            ServiceError::ResponseTooLarge { .. } => {
                let message = format!("the reply is larger than {} MiB", MAX_REPLY_BYTES >> 20);
                return Error::new(ErrorClass::Output, message).hint("ask for less at a time");
            }
            ServiceError::UnexpectedResponse => {
                let message = "the server asked for input, or gave no tool result";
                return Error::new(ErrorClass::Neuron, message);
            }
            ServiceError::TransportClosed => "the server went away".to_owned(),
            ServiceError::TransportSend(error) => told(&self.redactor, &*error.error),
            other => told(&self.redactor, &other),
        };
        self.retire();
        if self.process.is_some() {
            // This gives its last words the time to reach the log.
            let _ = tokio::time::timeout(EXIT_WAIT, self.exited.cancelled()).await;
        }
        Error::new(ErrorClass::Neuron, format!("no reply came: {why}")).hint(MAY_HAVE_RUN)
    }
}

pub(crate) const MAY_HAVE_RUN: &str = "the tool may have had its effect, so check before repeating it; the next use restarts the server";

fn created(directory: &Path) -> Result<&Path> {
    std::fs::create_dir_all(directory).host_context(|| "cannot create its directory")?;
    Ok(directory)
}

/// The innermost cause, without secrets or the address, whose path may be one.
fn told(redactor: &Redactor, error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last();
    let words = redactor.text(&innermost.unwrap_or(error).to_string());
    let words =
        words.split(' ').map(|word| if word.contains("://") { "(its address)" } else { word });
    text::excerpt(&words.collect::<Vec<_>>().join(" "), MAX_ERROR_CHARS).into_owned()
}

/// The structured content; or else the text; or else, with images and the like, the list of blocks.
fn value_of(result: CallToolResult) -> Value {
    let texts = result.content.iter().map(|block| Some(&*block.as_text()?.text));
    let text = texts.collect::<Option<Vec<_>>>().map(|texts| texts.join("\n"));
    match (result.structured_content, text) {
        (_, Some(text)) if result.is_error == Some(true) && !text.is_empty() => text.into(),
        (Some(structured), _) => structured,
        (None, _) if result.content.is_empty() => Value::Null,
        (None, Some(text)) => text.into(),
        (None, None) => json!(result.content),
    }
}

/// The first integer in a JSON value that the MCP library would turn into a float.
fn oversized_integer<'a>(json: &'a str) -> Option<&'a str> {
    let mut found = None;
    let mut search = |inner: &'a str| found = found.or_else(|| oversized_integer(inner));
    match json.trim() {
        object if object.starts_with('{') => Json::members_in(object, |_, value| search(value)),
        array if array.starts_with('[') => Json::items_in(array, search),
        scalar => {
            let is_integer = scalar.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit());
            let fits = scalar.parse::<i64>().is_ok() || scalar.parse::<u64>().is_ok();
            return (is_integer && !fits).then_some(scalar);
        }
    }
    found
}

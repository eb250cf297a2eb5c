//! A server on a loopback port of its own, and clients of it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use neuron_core::EffectClass;
use neuron_host::policy::Reversibility;
use neuron_host::{Autonomy, Host, Tool};
use neuron_host::{Role, TokenSpec};
use neuron_server::{ServeOptions, Server};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::openapi;
use crate::harness::World;

/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_secs(30);

/// A probe that may write in the home, which asks, and in `files/`, which does not.
pub const WRITER: &str = "capabilities: [\"fs-write:~/notes\", \"fs-write:.\"]";

pub struct Served {
    pub address: SocketAddr,
    pub host: Host,
    stop: oneshot::Sender<()>,
    running: JoinHandle<()>,
}

pub fn options() -> ServeOptions {
    ServeOptions { listen: ([127, 0, 0, 1], 0).into(), ..ServeOptions::default() }
}

impl Served {
    pub async fn start(world: &World) -> Self {
        Self::with(world.host().clone(), options()).await
    }

    pub async fn with(host: Host, options: ServeOptions) -> Self {
        let server = Server::bind(host.clone(), options).await.unwrap();
        let (address, (stop, stopped)) = (server.address(), oneshot::channel());
        let running = tokio::spawn(server.run(async { stopped.await.unwrap_or_default() }));
        Self { address, host, stop, running }
    }

    pub async fn stop(self) {
        drop(self.stop);
        self.running.await.unwrap();
    }

    pub async fn agent(&self, sender: &str) -> Client {
        self.client(sender, Role::Agent, None).await
    }

    pub async fn approver(&self, sender: &str) -> Client {
        self.client(sender, Role::Approver, None).await
    }

    pub async fn client(&self, sender: &str, role: Role, autonomy: Option<Autonomy>) -> Client {
        let spec = TokenSpec { sender: sender.to_owned(), role, autonomy, elicitation: false };
        let new = self.host.operator("test").create_token(spec).await.unwrap();
        Client::new(self.address, &new.token)
    }
}

#[derive(Clone)]
pub struct Client {
    pub token: Arc<str>,
    address: SocketAddr,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// A string if it is not JSON.
    pub body: Value,
    pub text: String,
}

impl Reply {
    /// The status and the error's class.
    #[track_caller]
    pub fn refusal(&self) -> (u16, &str) {
        (
            self.status,
            self.body["error"]["class"].as_str().unwrap_or_else(|| panic!("no error: {self:?}")),
        )
    }

    /// The text at a JSON pointer.
    #[track_caller]
    pub fn at(&self, pointer: &str) -> &str {
        self.body
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_else(|| panic!("no {pointer}: {self:?}"))
    }
}

impl Client {
    /// With an empty token it sends no `Authorization`.
    pub fn new(address: SocketAddr, token: &str) -> Self {
        let http = neuron_net::client_builder(false).no_proxy().timeout(TIMEOUT).build().unwrap();
        Self { token: token.into(), address, http }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("http://{}{path}", self.address));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    pub async fn get(&self, path: &str) -> Reply {
        send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        send(self.request(Method::POST, path).json(&body)).await
    }

    /// A call of the neuron `probe`.
    pub fn probe(&self, query: &str, steps: Value) -> RequestBuilder {
        self.request(Method::POST, &format!("/v1/neurons/probe/invoke{query}"))
            .json(&json!({ "steps": steps }))
    }

    pub async fn steps(&self, steps: Value) -> Reply {
        send(self.probe("", steps)).await
    }

    pub async fn answer(&self, proposal: &str, answer: &str) -> Reply {
        self.post(&format!("/v1/proposals/{proposal}/answer"), json!({ "answer": answer })).await
    }

    /// Sends the head of a POST, with `rest` right after the `Authorization` line.
    pub async fn begin(&self, path: &str, rest: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n{rest}",
            self.token
        );
        stream.write_all(head.as_bytes()).await.unwrap();
        stream
    }

    /// The value of one series, or 0.
    pub async fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics").await.text;
        text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).unwrap_or(0.0)
    }
}

pub async fn send(request: RequestBuilder) -> Reply {
    let (client, request) = request.build_split();
    let request = request.unwrap();
    let (method, path) = (request.method().clone(), request.url().path().to_owned());
    let response = client.execute(request).await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let text = response.text().await.unwrap();
    let body = serde_json::from_str(&text).unwrap_or_else(|_| text.as_str().into());
    let reply = Reply { status, headers, body, text };
    openapi::check(&method, &path, &reply);
    reply
}

/// The status and the body of the one reply before the server closes.
pub async fn last_reply(mut stream: TcpStream) -> (u16, Value) {
    let mut text = String::new();
    tokio::time::timeout(TIMEOUT, stream.read_to_string(&mut text)).await.unwrap().unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(|| panic!("no reply: {text:?}"));
    (head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap_or_default())
}

pub fn append(path: &str, text: &str) -> Value {
    json!([{ "op": "append", "path": path, "text": text }])
}

/// Holds a guest until the test lets it go, which shows that it is running.
pub struct Gate {
    entered: tokio::sync::mpsc::UnboundedReceiver<oneshot::Sender<()>>,
}

impl Gate {
    pub const MANIFEST: &str = "may_call: [gate]\ncapabilities: [\"fs-write:.\"]";

    /// As a tool that the default policy allows.
    pub fn register(host: &Host) -> Self {
        let (enter, entered) = tokio::sync::mpsc::unbounded_channel();
        let wait = move |_| {
            let (pass, passed) = oneshot::channel();
            enter.send(pass).unwrap();
            async move {
                passed.await.unwrap_or_default();
                Ok(Value::Null)
            }
        };
        let tool = Tool::new("gate", wait)
            .effect_class(EffectClass::Kv)
            .reversibility(Reversibility::Reversible);
        host.register_tool(tool).unwrap();
        Self { entered }
    }

    /// A call that waits at the gate, and then appends to `files/out`.
    pub fn steps() -> Value {
        json!([{ "op": "call", "name": "gate" }, { "op": "append", "path": "out", "text": "x" }])
    }

    /// Waits for a guest. Dropping what it gives lets that guest go on.
    pub async fn arrival(&mut self) -> oneshot::Sender<()> {
        tokio::time::timeout(TIMEOUT, self.entered.recv()).await.unwrap().unwrap()
    }
}

//! Streamable HTTP. Each token has a service of its own, so no session is ever another's.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Extension, Router};
use futures_util::{TryStreamExt, stream};
use neuron_host::{Caller, ErrorClass};
use neuron_http::{App, body, guard};
use parking_lot::Mutex;
use rmcp::model::ErrorCode;
use rmcp::transport::common::http_header::{
    EVENT_STREAM_MIME_TYPE, HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID,
};
use rmcp::transport::streamable_http_server::{
    SessionId, StreamableHttpServerConfig, StreamableHttpService,
};

use crate::agent::Agent;
use crate::batch;
use crate::exact::expand_structured_content;
use crate::handler::Handler;
use crate::message::{self, OpenRequest, Refusal};
use crate::sessions::Sessions;

/// How soon the open streams and calls of a revoked token end.
const REVOCATION_INTERVAL: Duration = Duration::from_secs(2);
/// At shutdown, the time between the end of the last call and of the stream that carries its answer.
const FLUSH_TIME: Duration = Duration::from_millis(100);

/// The route `/mcp`. Once `app` is stopping, running calls finish and then all streams end.
pub fn router(app: &Arc<App>) -> Router {
    let endpoints = Endpoints { app: app.clone(), by_token: Arc::default() };
    Router::new().route("/mcp", guard::require_token(any(handle), app, "mcp")).with_state(endpoints)
}

async fn handle(
    endpoints: State<Endpoints>,
    caller: Extension<Caller>,
    parts: Parts,
    body: Bytes,
) -> Response {
    let endpoint = endpoints.of(&caller);
    if parts.method != Method::POST {
        return endpoint.pass_on(parts, body).await;
    }
    match batch::split(&body).filter(|_| has_batches(&parts.headers)) {
        Some(messages) => endpoint.post_each(parts, messages).await,
        None => endpoint.post(parts, body).await.unwrap_or_else(|(status, refusal)| {
            (status, axum::Json(refusal.into_message())).into_response()
        }),
    }
}

#[derive(Clone)]
struct Endpoints {
    app: Arc<App>,
    by_token: Arc<Mutex<HashMap<Option<String>, Arc<Endpoint>>>>,
}

impl Endpoints {
    fn of(&self, caller: &Caller) -> Arc<Endpoint> {
        let mut by_token = self.by_token.lock();
        let endpoint = by_token.entry(caller.actor().token.clone()).or_insert_with(|| {
            // Its own stop, since a revocation ends the calls of this token alone.
            let caller = caller.stopped_by(self.app.halted.child_token().into());
            let agent = Agent::new(caller, self.app.stopping.child_token());
            let endpoint = Arc::new(Endpoint::new(agent));
            self.app.tasks.spawn(self.clone().close_when_due(endpoint.clone()));
            endpoint
        });
        endpoint.clone()
    }

    async fn close_when_due(self, endpoint: Arc<Endpoint>) {
        let Agent { caller, closing, requests, .. } = &*endpoint.agent;
        if closing.run_until_cancelled(revocation(caller)).await.is_some() {
            closing.cancel();
            caller.stop().request();
            self.by_token.lock().remove(&caller.actor().token);
        }
        requests.idle().await;
        tokio::time::sleep(FLUSH_TIME).await;
        endpoint.service.config.cancellation_token.cancel();
    }
}

async fn revocation(caller: &Caller) {
    while caller.check_token().await.err().is_none_or(|error| error.class != ErrorClass::Policy) {
        tokio::time::sleep(REVOCATION_INTERVAL).await;
    }
}

/// All that belongs to one token.
struct Endpoint {
    agent: Arc<Agent>,
    service: StreamableHttpService<Handler, Sessions>,
    sessions: Arc<Sessions>,
}

impl Endpoint {
    fn new(agent: Arc<Agent>) -> Self {
        let sessions = Sessions::new(agent.caller.peers(), agent.unreported.clone());
        // The server's guard has checked `Host`, and knows the names that it answers to.
        let mut config =
            StreamableHttpServerConfig::default().disable_allowed_hosts().with_json_response(true);
        config.session_store = sessions.store();
        let shared = agent.clone();
        let handlers = move || Ok(Handler::new(shared.clone()));
        let service = StreamableHttpService::new(handlers, sessions.clone(), config);
        Self { agent, service, sessions }
    }

    /// Answers the messages of a batch on one stream, each as it ends.
    async fn post_each(&self, mut parts: Parts, messages: Vec<Bytes>) -> Response {
        parts.headers.remove(header::CONTENT_LENGTH);
        let mut answers = Vec::new();
        for message in messages {
            match self.post(parts.clone(), message).await {
                Ok(response) => match response.status() {
                    StatusCode::OK => answers.push(response.into_body()),
                    StatusCode::ACCEPTED => {}
                    // The session or a header is at fault, so the rest would fare no better.
                    _ => return response,
                },
                Err((_, refusal)) => {
                    if let Some(answer) = refusal.into_answer() {
                        answers
                            .push([b"data: ".to_vec(), answer, b"\n\n".to_vec()].concat().into());
                    }
                }
            }
        }
        if answers.is_empty() {
            return StatusCode::ACCEPTED.into_response();
        }
        let events = stream::select_all(answers.into_iter().map(Body::into_data_stream));
        ([(header::CONTENT_TYPE, EVENT_STREAM_MIME_TYPE)], Body::from_stream(events))
            .into_response()
    }

    /// Gives rmcp all of a message but a tool's arguments.
    async fn post(
        &self,
        mut parts: Parts,
        mut bytes: Bytes,
    ) -> Result<Response, (StatusCode, Refusal)> {
        let overloaded = |refusal| (StatusCode::SERVICE_UNAVAILABLE, refusal);
        let parsed =
            body::parse(&self.agent.caller, &bytes, |bytes| Ok(message::parse(bytes))).await;
        let (message, arguments) = parsed
            .map_err(|error| overloaded(Refusal::new(None, ErrorCode::INTERNAL_ERROR, error)))?
            .map_err(|refusal| (StatusCode::BAD_REQUEST, refusal))?;
        if arguments.is_some() {
            bytes = serde_json::to_vec(&message).expect("a message is plain JSON").into();
            parts.headers.remove(header::CONTENT_LENGTH);
        }
        // The arguments are a part of the body, which stays charged for as long as they are held.
        let uncharged_bytes = bytes.len();
        if let Some(open) = OpenRequest::admit(&self.agent, &message, arguments, uncharged_bytes)
            .map_err(overloaded)?
        {
            parts.extensions.insert(open);
        }
        Ok(self.pass_on(parts, bytes).await)
    }

    async fn pass_on(&self, parts: Parts, body: Bytes) -> Response {
        if let Some(session) = session_of(&parts.headers) {
            self.sessions.note_use(&session);
        }
        let response = self.service.handle(Request::from_parts(parts, Body::from(body))).await;
        response.map(|body| {
            let pieces = Body::new(body).into_data_stream();
            Body::from_stream(pieces.map_ok(|piece| expand_piece(&piece).map_or(piece, Into::into)))
        })
    }
}

/// rmcp writes each message as one piece: alone, or as an event whose first line is its data.
fn expand_piece(piece: &[u8]) -> Option<String> {
    let piece = str::from_utf8(piece).ok()?;
    let Some(event) = piece.strip_prefix("data: ") else { return expand_structured_content(piece) };
    let (message, other_fields) = event.split_once('\n')?;
    Some(format!("data: {}\n{other_fields}", expand_structured_content(message)?))
}

/// Clients of later revisions name theirs in a header.
fn has_batches(headers: &HeaderMap) -> bool {
    let named = headers.get(HEADER_MCP_PROTOCOL_VERSION);
    session_of(headers).is_some() && named.is_none_or(|named| named == batch::REVISION.as_str())
}

fn session_of(headers: &HeaderMap) -> Option<SessionId> {
    headers.get(HEADER_SESSION_ID)?.to_str().ok().map(Into::into)
}

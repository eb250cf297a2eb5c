//! Finds out who is calling, and charges the request to them before its body is read.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONNECTION};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::IntoResponse;
use axum::routing::MethodRouter;
use neuron_host::{Caller, Error, ErrorClass, MAX_INPUT_BYTES, Share};
use parking_lot::Mutex;

use crate::metrics::OpenConnection;
use crate::sites::only;
use crate::{App, Refusal, Reply, body, overloaded};

/// A client's connection. It counts against the sender of its latest authenticated request.
pub struct Connection {
    charged_to: Mutex<Option<(String, Share)>>,
    _counted: OpenConnection,
}

impl Connection {
    /// One that has just been accepted.
    pub fn new(app: &App) -> Arc<Self> {
        Arc::new(Self { charged_to: Mutex::default(), _counted: app.metrics.count_connection() })
    }

    /// Whether it counts against no sender.
    pub fn is_anonymous(&self) -> bool {
        self.charged_to.lock().is_none()
    }

    /// False if the sender has its share of connections already.
    fn charge(&self, app: &App, sender: &str) -> bool {
        let mut charged_to = self.charged_to.lock();
        // A proxy sends the requests of several senders over one connection.
        charged_to.take_if(|(earlier, _)| earlier != sender);
        if charged_to.is_none() {
            *charged_to =
                app.connections.try_take(sender, 1).map(|share| (sender.to_owned(), share));
        }
        charged_to.is_some()
    }
}

/// Marks the reply to a request whose whole body has arrived.
#[derive(Clone)]
pub(crate) struct BodyWasRead;

/// Lets only the holders of a bearer token reach `route`, as callers on `channel`.
pub fn require_token<S: Clone + Send + Sync + 'static>(
    route: MethodRouter<S>,
    app: &Arc<App>,
    channel: &'static str,
) -> MethodRouter<S> {
    let guard = move |State(app): State<Arc<App>>, request: Request, next: Next| async move {
        let caller = app.authenticate(bearer(request.headers())?, channel).await?;
        let caller =
            caller.ok_or_else(|| unauthorized("the bearer token is unknown or revoked"))?;
        serve_as(caller, &app, MAX_INPUT_BYTES, request, next).await
    };
    route.layer(from_fn_with_state(app.clone(), guard))
}

/// Charges the connection and the body to `caller`, and gives the handler the `Caller` as an extension.
pub async fn serve_as(
    caller: Caller,
    app: &App,
    max_body_bytes: usize,
    request: Request,
    next: Next,
) -> Reply {
    let _running = app.tasks.begin();
    let connection = request.extensions().get::<Arc<Connection>>();
    if !connection.is_some_and(|connection| connection.charge(app, caller.sender())) {
        let refusal = Refusal::from(overloaded("this sender has too many connections open"));
        return Ok(([(CONNECTION, "close")], refusal).into_response());
    }
    let mut request = body::buffer(&caller, request, max_body_bytes, app.read_timeout).await?;
    request.extensions_mut().insert(caller);
    let mut response = next.run(request).await;
    response.extensions_mut().insert(BodyWasRead);
    Ok(response)
}

fn bearer(headers: &HeaderMap) -> Reply<&str> {
    only(headers, AUTHORIZATION)?
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, bearer)| bearer.trim())
        .ok_or_else(|| unauthorized("the request has no bearer token"))
}

fn unauthorized(message: &str) -> Refusal {
    let hint = "send `Authorization: Bearer TOKEN`, with a token from `neuron token create`";
    Refusal::new(StatusCode::UNAUTHORIZED, Error::new(ErrorClass::Policy, message).hint(hint))
}

//! Every route of the JSON API.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, MatchedPath, Request};
use axum::handler::Handler;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use neuron_host::Error;

use crate::api::{budget, history, invoke, marks, neurons, proposals, service, tools};
use crate::{App, Refusal, guard, quoted};

/// Where a load balancer asks whether to send requests here.
pub(crate) const READINESS: &str = "/readyz";

#[derive(Clone, Copy)]
enum Access {
    /// It says nothing about the workspace.
    Anyone,
    /// The token's `Caller` decides what its role may do.
    Token,
}

struct Route {
    method: Method,
    path: &'static str,
    access: Access,
    handler: MethodRouter<Arc<App>>,
}

fn routes() -> Vec<Route> {
    use Access::{Anyone, Token};
    vec![
        Route::get("/healthz", Anyone, service::health),
        Route::get(READINESS, Anyone, service::readiness),
        Route::get("/openapi.json", Anyone, service::openapi),
        Route::get("/metrics", Token, service::metrics),
        Route::get("/v1/neurons", Token, neurons::list),
        Route::post("/v1/neurons", Token, neurons::create),
        Route::get("/v1/neurons/{name}", Token, neurons::describe),
        Route::post("/v1/neurons/{name}/invoke", Token, invoke::invoke),
        Route::post("/v1/exec", Token, invoke::exec),
        Route::get("/v1/proposals", Token, proposals::list),
        Route::get("/v1/proposals/{id}", Token, proposals::progress),
        Route::get("/v1/proposals/{id}/review", Token, proposals::review),
        Route::post("/v1/proposals/{id}/answer", Token, proposals::answer),
        Route::get("/v1/marks", Token, marks::list),
        Route::post("/v1/marks/forget", Token, marks::forget),
        Route::get("/v1/invocations/{id}", Token, history::invocation),
        Route::post("/v1/invocations/{id}/undo", Token, history::undo),
        Route::post("/v1/invocations/{id}/annotate", Token, history::annotate),
        Route::get("/v1/traces/{id}", Token, history::trace),
        Route::get("/v1/budget", Token, budget::status),
        Route::get("/v1/tier", Token, budget::tier),
        Route::post("/v1/costs", Token, budget::report_cost),
        Route::post("/policy/decide", Token, tools::decide),
        Route::post("/workstation/tool-event", Token, tools::record_event),
    ]
}

/// The method and path of each route of the JSON API.
pub fn api_routes() -> Vec<(Method, &'static str)> {
    routes().into_iter().map(|route| (route.method, route.path)).collect()
}

pub(crate) fn router(app: &Arc<App>, other_routes: Router) -> Router {
    let api = routes().into_iter().fold(Router::new(), |router, route| match route.access {
        Access::Anyone => router.route(route.path, route.handler),
        Access::Token => router.route(route.path, guard::require_token(route.handler, app, "http")),
    });
    api.method_not_allowed_fallback(wrong_method)
        .with_state(app.clone())
        .merge(other_routes)
        .fallback(no_route)
        .layer(DefaultBodyLimit::disable())
        .layer(from_fn(name_route))
}

impl Route {
    fn get<T: 'static>(path: &'static str, access: Access, to: impl Handler<T, Arc<App>>) -> Self {
        Self { method: Method::GET, path, access, handler: get(to) }
    }

    fn post<T: 'static>(path: &'static str, access: Access, to: impl Handler<T, Arc<App>>) -> Self {
        Self { method: Method::POST, path, access, handler: post(to) }
    }
}

/// Tells the metrics which route answered.
async fn name_route(request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let mut response = next.run(request).await;
    if let Some(route) = route {
        response.extensions_mut().insert(route);
    }
    response
}

async fn no_route(uri: Uri) -> Refusal {
    let message = format!("there is no route `{}`", quoted(uri.path()));
    Error::not_found(message).hint("`/openapi.json` lists the routes").into()
}

async fn wrong_method(method: Method, uri: Uri) -> Refusal {
    let message = format!("`{}` does not take `{}`", quoted(uri.path()), quoted(method.as_str()));
    let error = Error::usage(message).hint("the `Allow` header names what it takes");
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, error)
}

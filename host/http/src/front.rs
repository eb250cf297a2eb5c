//! What every request passes before it is routed, and every reply after.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{MatchedPath, Request};
use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, CONNECTION, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use tracing::Instrument;

use crate::api::tools;
use crate::guard::{BodyWasRead, Connection};
use crate::{App, Refusal, Sites, routes, trace};

/// Answers all of a server's requests.
pub struct Front {
    app: Arc<App>,
    sites: Sites,
    router: TowerToHyperService<Router>,
}

impl Front {
    /// Serves the JSON API, and `other_routes` beside it.
    pub fn new(app: Arc<App>, sites: Sites, other_routes: Router) -> Self {
        let router = TowerToHyperService::new(routes::router(&app, other_routes));
        Self { app, sites, router }
    }

    /// Answers a request that came over `connection`.
    pub async fn handle(&self, mut request: Request, connection: Arc<Connection>) -> Response {
        let began = Instant::now();
        request.extensions_mut().insert(connection);
        let has_body = !request.body().is_end_stream();
        let (span, method) = (trace::request_span(&request), request.method().clone());
        let mut response = if tools::asks_for_decision(&request) {
            tools::failing_closed(self.route(request)).instrument(span.clone()).await
        } else {
            self.route(request).instrument(span.clone()).await
        };
        let route = response.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
        trace::note_reply(&span, &method, route, response.status());
        self.app.metrics.count_request(route, response.status(), began.elapsed());
        // hyper closes a connection on which a body is still arriving, and does not say so. A client
        // or a proxy would lose the next request that it sent there.
        let left_body_unread = has_body && response.extensions().get::<BodyWasRead>().is_none();
        let headers = response.headers_mut();
        headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        // During a drain, the client's next request then goes through the load balancer afresh.
        if left_body_unread || self.app.draining.is_cancelled() {
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    async fn route(&self, request: Request) -> Response {
        // A load balancer's probe names any host, or none, and learns nothing of the workspace.
        let is_probe =
            request.uri().path() == routes::READINESS && !request.headers().contains_key(ORIGIN);
        match if is_probe { Ok(()) } else { self.sites.check(request.headers()) } {
            Ok(()) => self.router.call(request).await.into_response(),
            Err(error) => Refusal::from(error).into_response(),
        }
    }
}

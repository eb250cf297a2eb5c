//! The web console: static pages, and the JSON that they read and post. See `docs/console.md`.

// The compiler's proof that a call's future is `Send` goes through all of the engine's types.
#![recursion_limit = "256"]

mod api;
mod assets;
mod guard;
mod sessions;
mod sign_in;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use neuron_host::policy::Catalogue;
use neuron_host::{Caller, Result};
use neuron_http::App;

use self::sessions::Sessions;

/// The console's labels.
pub static MESSAGES: Catalogue = Catalogue::new(
    include_str!("../messages/en.yaml"),
    include_str!("../messages/it.yaml"),
    include_str!("../messages/tr.yaml"),
);

/// The addresses at which the page is served. Its script picks the view.
const PAGES: [&str; 14] = [
    "/",
    "/history",
    "/grants",
    "/neurons",
    "/neurons/{name}",
    "/traces",
    "/graph",
    "/audit",
    "/admin/budget",
    "/policy",
    "/nodes",
    "/search",
    "/sessions",
    "/start",
];

/// One server's console. Clones share their sessions.
#[derive(Clone)]
struct Console {
    app: Arc<App>,
    /// Only for the language of the pages, which is needed before anyone signs in.
    operator: Caller,
    sessions: Arc<Sessions>,
}

impl Console {
    /// The path and query of a new link that signs `person` in, once.
    async fn invite(&self, person: &Caller) -> Result<String> {
        Ok(format!("/sign-in?code={}", self.sessions.invite(person).await?))
    }
}

/// The console's routes, and the path and query of the link that signs `operator` in. No bearer
/// token opens any of them.
pub async fn router(app: &Arc<App>, operator: Caller) -> Result<(Router, String)> {
    let sessions = Arc::new(Sessions::new(operator.clone())?);
    let console = Console { app: app.clone(), operator, sessions };
    let sign_in_path = console.invite(&console.operator).await?;
    let pages = PAGES.iter().fold(Router::new(), |all, path| all.route(path, get(assets::page)));
    let router = pages
        .route("/sign-in", get(sign_in::redeem))
        .route("/console/assets/{*path}", get(assets::file))
        .route("/console/messages", get(assets::messages))
        .nest("/console/api", api::router(&console))
        .layer(axum::middleware::map_response(guard::harden))
        .with_state(console);
    Ok((router, sign_in_path))
}

//! The JSON API, and the checks and limits of every HTTP request. See `docs/http-api.md`.

// The compiler's proof that a call's future is `Send` goes through all of the engine's types.
#![recursion_limit = "256"]

mod api;
mod app;
pub mod body;
mod extract;
mod front;
pub mod guard;
mod idempotency;
mod metrics;
mod reply;
mod routes;
mod sites;
mod tasks;
pub mod trace;

use neuron_core::text;
use neuron_host::{Error, ErrorClass};

pub use self::app::App;
pub use self::front::Front;
pub use self::reply::{Refusal, Reply, slow_head_reply};
pub use self::routes::api_routes;
pub use self::sites::Sites;
pub use self::tasks::{Running, Tasks};

/// The refusal of a request that is past one of its sender's limits.
pub fn overloaded(why: &str) -> Error {
    Error::new(ErrorClass::Overloaded, why).hint("try again in a moment")
}

/// A client's text, fit to be repeated in a message.
fn quoted(given: &str) -> String {
    text::visible(&text::excerpt(given, 80)).into_owned()
}

//! The JSON API, and the guards in front of every route.

mod api;
mod body;
mod extract;
mod front;
mod guard;
mod idempotency;
pub(crate) mod reply;
mod routes;
mod sites;
pub(crate) mod trace;

use neuron_core::text;

pub(crate) use self::front::{Admission, Front};
pub(crate) use self::reply::{Refusal, Reply, slow_head_reply};
pub use self::routes::api_routes;
pub(crate) use self::routes::router;
pub(crate) use self::sites::Sites;

/// A client's text, fit to be repeated in a message.
fn quoted(given: &str) -> String {
    text::visible(&text::excerpt(given, 80)).into_owned()
}

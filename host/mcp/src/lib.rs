//! The Model Context Protocol, over stdio and streamable HTTP. See `docs/mcp.md`.

// The compiler's proof that a call's future is `Send` goes through all of the engine's types.
#![recursion_limit = "256"]

mod agent;
mod ask;
mod batch;
mod catalog;
mod exact;
mod form;
mod handler;
mod http;
mod message;
mod reply;
mod schema;
mod sessions;
mod stdio;
mod streams;
mod timeouts;
mod unreported;

pub use self::http::router;
pub use self::stdio::stdio;

//! The Model Context Protocol, over stdio and streamable HTTP. See `docs/mcp.md`.

// Proving that a call is `Send` goes through all of the engine's types.
#![recursion_limit = "256"]

mod agent;
mod ask;
mod batch;
mod catalog;
mod exact;
mod fixed;
mod handler;
mod http;
mod message;
mod reply;
mod schema;
mod stdio;

pub use self::http::router;
pub use self::stdio::stdio;

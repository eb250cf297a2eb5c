//! Starts other MCP servers, and calls their tools.
//!
//! [`Servers`] keeps one connection for each entry of the policy's `mcp_servers`. It decides
//! nothing: whoever calls it has asked the policy.

mod connection;
mod process;
mod servers;
mod settings;

pub use connection::ToolInfo;
pub use servers::Servers;

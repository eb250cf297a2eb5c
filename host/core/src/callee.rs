//! The names of what code can call.

use crate::{Error, Result, check_name, text};

/// The longest name of an MCP server.
const MAX_SERVER_BYTES: usize = 64;
/// The longest `SERVER.TOOL`. MCP suggests at most 128 characters for the tool's own name.
const MAX_SERVER_TOOL_BYTES: usize = 256;

/// The server and the tool in `SERVER.TOOL`. No neuron or registered tool has a dot in its name.
pub fn server_tool(name: &str) -> Option<(&str, &str)> {
    name.split_once('.')
}

/// Checks an entry of `may_call`: a neuron, a built-in, a registered tool or `SERVER.TOOL`.
pub fn check_callee(name: &str) -> Result<()> {
    let Some((server, tool)) = server_tool(name) else { return check_name(name) };
    check_server_name(server)?;
    let is_plain = text::visible(tool) == tool && !tool.contains(char::is_control);
    if is_plain && !tool.is_empty() && !tool.contains('*') && name.len() <= MAX_SERVER_TOOL_BYTES {
        return Ok(());
    }
    let shown = text::excerpt(name, 64);
    Err(Error::usage(format!(
        "`{}` is not a valid name for a server's tool",
        text::visible(&shown)
    ))
    .hint(format!(
        "name each tool in full, as SERVER.TOOL, in at most {MAX_SERVER_TOOL_BYTES} bytes"
    )))
}

/// Checks a key of `mcp_servers`.
pub fn check_server_name(name: &str) -> Result<()> {
    let allowed = |c: u8| c.is_ascii_alphanumeric() || c == b'_' || c == b'-';
    if (1..=MAX_SERVER_BYTES).contains(&name.len()) && name.bytes().all(allowed) {
        return Ok(());
    }
    let shown = text::excerpt(name, 64);
    Err(Error::usage(format!("`{}` is not a valid name for a server", text::visible(&shown)))
        .hint(format!("use 1 to {MAX_SERVER_BYTES} letters, digits, `-` and `_`")))
}

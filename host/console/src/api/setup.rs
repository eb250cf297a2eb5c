//! How to connect an agent to this very workspace, and which servers share its store.

use neuron_host::{Caller, Result};
use serde_json::{Value, json};

use super::Nothing;

/// The real address holds a password, which the console never shows.
const STORE_PLACEHOLDER: &str = "postgres://USER:PASSWORD@HOST/DATABASE";

/// Clients start a server with a short `PATH` and few variables, so every place is spelled out.
pub(super) async fn connection(caller: Caller, _: Nothing) -> Result<Value> {
    let workspace = caller.workspace()?;
    let program = std::env::current_exe().ok().filter(|path| path.ends_with("neuron"));
    let program = program.map_or_else(|| "neuron".to_owned(), |path| path.display().to_string());
    let root = workspace.root().display().to_string();
    let mut server = json!({ "command": program, "args": ["mcp", "--workspace", root] });
    let mut command = format!("{} mcp --workspace {}", quoted(&program), quoted(&root));
    // The workspace opens only with the keys that it was made with, and with its store.
    let config = std::env::var("XDG_CONFIG_HOME").ok().map(|path| ("XDG_CONFIG_HOME", path));
    let store = caller.has_shared_store().then(|| ("NEURON_STORE", STORE_PLACEHOLDER.to_owned()));
    let mut variables = String::new();
    for (name, value) in config.into_iter().chain(store) {
        variables += &format!("{name}={} ", quoted(&value));
        server["env"][name] = value.into();
    }
    if !variables.is_empty() {
        command = format!("env {variables}{command}");
    }
    Ok(json!({
        "command": command,
        "settings": format!("{:#}", json!({ "mcpServers": { "neurons": server } })),
        "files": workspace.files().display().to_string(),
    }))
}

pub(super) async fn nodes(caller: Caller, _: Nothing) -> Result<Value> {
    Ok(json!(caller.nodes().await?))
}

/// One word of a POSIX shell.
fn quoted(word: &str) -> String {
    let is_plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

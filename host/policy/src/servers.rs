//! The other MCP servers whose tools code may call.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use neuron_core::EffectClass;

use crate::rules::pattern::{Pattern, any_matches};
use crate::{MicroEuros, Policy, Reversibility, ToolTraits};

/// One entry of `mcp_servers`.
#[derive(Debug)]
pub struct McpServer {
    /// How to reach it.
    pub endpoint: Arc<Endpoint>,
    /// The longest that one use of a tool may take.
    pub timeout: Duration,
    /// The tools that the operator says change nothing.
    pub(crate) read_only: Vec<Pattern>,
    pub(crate) costs: Vec<(Pattern, MicroEuros)>,
}

/// How to reach a server. `${…}` in its texts is not yet expanded.
#[derive(PartialEq, Eq)]
pub struct Endpoint {
    /// A process or an address.
    pub transport: Transport,
    /// The environment of the process, or the headers for the address.
    pub settings: BTreeMap<String, String>,
    /// The settings that are secret although their names do not say so.
    pub secrets: Vec<String>,
}

/// The two transports of MCP.
#[derive(PartialEq, Eq)]
pub enum Transport {
    /// A child process, on its standard input and output.
    Stdio {
        /// The program.
        command: String,
        /// Its arguments.
        args: Vec<String>,
        /// Where it starts, if not in a directory of its own.
        cwd: Option<PathBuf>,
    },
    /// Streamable HTTP.
    Http {
        /// The server's MCP endpoint.
        url: String,
    },
}

/// Leaves out all that may hold a secret.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.transport {
            Transport::Stdio { command, .. } => command,
            Transport::Http { url } => {
                let site = url.split('/').nth(2).unwrap_or_default().split(['?', '#']).next();
                site.and_then(|site| site.rsplit('@').next()).unwrap_or_default()
            }
        })
    }
}

impl McpServer {
    /// What the policy is told about one of its tools. What the server itself claims has no part.
    pub fn traits(&self, tool: &str) -> ToolTraits {
        let costs = self.costs.iter().filter(|(pattern, _)| pattern.matches(tool));
        let cost = costs.map(|(_, cost)| *cost).max().unwrap_or_default();
        let (class, reversibility) = match any_matches(&self.read_only, tool) {
            true => (Some(EffectClass::FsRead), Reversibility::Reversible),
            false => (None, Reversibility::Irreversible),
        };
        ToolTraits { class, reversibility, cost }
    }
}

impl Policy {
    /// The other MCP servers, by name.
    pub fn mcp_servers(&self) -> &BTreeMap<String, McpServer> {
        &self.mcp_servers
    }
}

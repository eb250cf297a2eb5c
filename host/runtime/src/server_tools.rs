//! The tools of other MCP servers, as tools that code can call.

use std::time::{Duration, Instant};

use neuron_core::{Result, server_tool};
use neuron_mcp_client::Servers;
use neuron_policy::Policy;

use crate::{Host, Tool, ToolCall};

/// The most time by which a tool's deadline precedes its caller's, so that the code can handle a
/// timeout.
const TIME_TO_HANDLE: Duration = Duration::from_secs(1);

impl Host {
    /// The tool `SERVER.TOOL`, if `name` has that form. Its server is not started or asked yet.
    pub(crate) async fn server_tool(&self, name: &str) -> Result<Option<Tool>> {
        if server_tool(name).is_none() {
            return Ok(None);
        }
        self.server_tool_in(&self.0.governance.in_force().await?.policy, name).map(Some)
    }

    pub(crate) fn server_tool_in(&self, policy: &Policy, name: &str) -> Result<Tool> {
        let (server, own_name) = server_tool(name).unwrap_or((name, ""));
        let traits = Servers::entry(policy, server)?.traits(own_name);
        let (host, server, own_name) = (self.clone(), server.to_owned(), own_name.to_owned());
        let mut tool = Tool::new(name, move |call: ToolCall| {
            let (host, server, own_name) = (host.clone(), server.clone(), own_name.clone());
            async move {
                // Read the policy again: the server's entry may have changed while the code ran or
                // waited.
                let in_force = host.0.governance.in_force().await?;
                let deadline = call.deadline.map(|deadline| {
                    let left = deadline.saturating_duration_since(Instant::now());
                    deadline - TIME_TO_HANDLE.min(left / 10)
                });
                let name = (server.as_str(), own_name.as_str());
                host.0.servers.call(&in_force.policy, name, &call.input, deadline).await
            }
        });
        tool.traits = traits;
        Ok(tool)
    }
}

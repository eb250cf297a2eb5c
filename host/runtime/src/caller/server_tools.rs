//! Finding the tools of other MCP servers that a sender's code can call.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use neuron_core::{Error, Json, Result, Role, check_callee, server_tool, text};
use neuron_policy::{Kind, Policy, Reached, Stage};
use serde_json::json;

use super::Caller;
use crate::request::Request;
use crate::{CallOptions, ToolDefinition};

/// How long a search waits for a server to start and list its tools.
const LISTING_TIME: Duration = Duration::from_secs(10);

/// What a search of the other servers found.
#[derive(Clone, Debug, Default)]
pub struct ServerTools {
    /// All that fit, the best first, named `SERVER.TOOL`. The flags are the policy's.
    pub tools: Vec<ToolDefinition>,
    /// Why some servers could not be searched.
    pub warnings: Vec<String>,
}

impl Caller {
    /// Anyone: the other servers' tools that have any of `words`, or all for no words. It starts
    /// those servers, and leaves out what the policy always denies this sender.
    pub async fn search_server_tools(
        &self,
        words: &str,
        options: CallOptions,
    ) -> Result<ServerTools> {
        self.authorize(Role::Agent).await?;
        let (request, in_force) =
            (self.request(options)?, self.host.0.governance.in_force().await?);
        let policy = &in_force.policy;
        let lists = policy.mcp_servers().keys().map(|server| offered(&request, policy, server));
        let mut found = ServerTools::default();
        for list in self.stop.guard(async { Ok::<_, Error>(join_all(lists).await) }).await? {
            match list {
                Ok(tools) => found.tools.extend(tools),
                Err(error) => found.warnings.push(error.message),
            }
        }
        let words = words.to_lowercase();
        let words: Vec<_> = words
            .split(|c: char| !c.is_alphanumeric())
            .filter(|it| !it.is_empty())
            .take(32)
            .collect();
        found.tools.retain(|tool| words.is_empty() || fit(tool, &words) > 0);
        found.tools.sort_by_cached_key(|tool| Reverse(fit(tool, &words)));
        Ok(found)
    }

    /// Anyone: the tool `SERVER.TOOL`, or none if `name` does not have that form.
    pub async fn describe_server_tool(
        &self,
        name: &str,
        options: CallOptions,
    ) -> Result<Option<ToolDefinition>> {
        let Some((server, _)) = server_tool(name) else { return Ok(None) };
        self.authorize(Role::Agent).await?;
        let (request, in_force) =
            (self.request(options)?, self.host.0.governance.in_force().await?);
        let tools = self.stop.guard(offered(&request, &in_force.policy, server)).await?;
        if let Some(tool) = tools.iter().find(|tool| tool.name == name) {
            return Ok(Some(tool.clone()));
        }
        let message = format!("there is no tool `{}` that you may use", text::excerpt(name, 256));
        let hint = match text::nearest(name, tools.iter().map(|tool| &*tool.name)) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("a search for `{server}` lists its tools"),
        };
        Err(Error::not_found(message).hint(hint))
    }
}

async fn offered(
    request: &Arc<Request>,
    policy: &Policy,
    server: &str,
) -> Result<Vec<ToolDefinition>> {
    let host = &request.host;
    let (mut definitions, mut tools) = (Vec::new(), Vec::new());
    for listed in host.0.servers.tools(policy, server, Instant::now() + LISTING_TIME).await? {
        let name = format!("{server}.{}", listed.name);
        if check_callee(&name).is_err() {
            continue;
        }
        let tool = host.server_tool_in(policy, &name)?;
        definitions.push(ToolDefinition {
            name,
            description: listed.description,
            input_schema: listed.input_schema,
            output_schema: listed.output_schema,
            read_only: tool.only_reads(),
            destructive: !tool.only_reads(),
            open_world: true,
        });
        tools.push(tool);
    }
    let input = Json::from(json!({}));
    let questions = Vec::from_iter(tools.iter().map(|tool| {
        let target = Reached { name: &tool.name, kind: Kind::Tool(&tool.traits), needs: &[] };
        request.question(Stage::Nested, target, &input)
    }));
    let is_offered = host.0.governance.offers(&questions).await?;
    Ok(definitions
        .into_iter()
        .zip(is_offered)
        .filter_map(|(tool, is)| is.then_some(tool))
        .collect())
}

/// A word in the name counts for more than one in the description.
fn fit(tool: &ToolDefinition, words: &[&str]) -> usize {
    let (name, description) = (tool.name.to_lowercase(), tool.description.to_lowercase());
    let score = |word: &&str| {
        // So that `issues` finds `issue`.
        let stem = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word);
        3 * usize::from(name.contains(stem)) + usize::from(description.contains(stem))
    };
    words.iter().map(score).sum()
}

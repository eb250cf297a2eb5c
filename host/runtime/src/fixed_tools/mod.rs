//! The tools that an agent always has. Every interface lists and calls these same ones.

mod arguments;
mod definitions;
mod server_tools;

use neuron_core::{Context, Error, Json, Result, text};
use serde::Serialize;
use serde_json::{Value, json};

use self::arguments::{Create, Invoke, Named, Outcome, RunCode, Search, Undo, read};
pub(crate) use self::definitions::REMOVE;
use self::definitions::{
    CREATE, DEFAULT_MATCHES, DESCRIBE, INVOKE, OUTCOME, READ, RUN_CODE, SAVE, SEARCH, UNDO,
};
pub use self::definitions::{fixed_tool, fixed_tools};
use crate::{CallOptions, CallResult, Caller, FailureFilter, Found};

const MAX_MATCHES: usize = 500;
/// How many failures a model is shown with a neuron's source.
const SHOWN_FAILURES: u32 = 5;

impl Caller {
    /// Anyone: calls one of the [`fixed_tools`], with arguments that fit its schema as they are.
    ///
    /// It has only an agent's authority, also when the operator calls it for the sender in `options`.
    pub async fn call_fixed(
        &self,
        name: &str,
        arguments: Json,
        options: CallOptions,
    ) -> CallResult {
        // Boxed, since this future has room for the largest of the tools.
        Box::pin(dispatch(self, name, arguments, options)).await.unwrap_or_else(CallResult::from)
    }
}

async fn dispatch(
    requester: &Caller,
    name: &str,
    arguments: Json,
    options: CallOptions,
) -> Result<CallResult> {
    let unknown = || Error::not_found(format!("there is no tool `{}`", text::excerpt(name, 64)));
    let tool = fixed_tool(name).ok_or_else(unknown)?;
    let caller = &requester.as_agent(&options)?;
    match name {
        RUN_CODE => {
            let run: RunCode = read(caller, tool, arguments).await?;
            Ok(caller.exec(run.into_script()?, CallOptions { savable: true, ..options }).await)
        }
        SAVE => Ok(caller.save(read(caller, tool, arguments).await?, options).await),
        SEARCH => reply(search(caller, read(caller, tool, arguments).await?, options).await?),
        DESCRIBE => {
            let Named { name } = read(caller, tool, arguments).await?;
            if let Some(tool) = caller.describe_server_tool(&name, options.clone()).await? {
                return reply(server_tools::description(tool));
            }
            reply(caller.describe(&name, options).await?.manifest)
        }
        INVOKE => {
            let Invoke { name, input } = read(caller, tool, arguments).await?;
            let input = input.unwrap_or_else(|| json!({}).into());
            Ok(caller.invoke(&name, input, options).await)
        }
        CREATE => {
            let mut create: Create = read(caller, tool, arguments).await?;
            let first_input = create.first_call.take().map(Json::into_text);
            let options = CallOptions { first_input, ..options };
            Ok(caller.create(caller.offload(|| create.into_bundle()).await?, options).await)
        }
        definitions::READ_RESULT => {
            Ok(requester.read_long_result(read(caller, tool, arguments).await?).await?.into())
        }
        READ => {
            let Named { name } = read(caller, tool, arguments).await?;
            let filter = FailureFilter {
                neuron: Some(name.clone()),
                limit: Some(SHOWN_FAILURES),
                ..FailureFilter::default()
            };
            let files = caller.code(&name, options).await?;
            reply(json!({ "failures": caller.failures(filter).await?, "files": files }))
        }
        REMOVE => {
            let Named { name } = read(caller, tool, arguments).await?;
            caller.remove_own(&name, options).await?;
            reply(json!({ "removed": name }))
        }
        UNDO => {
            let Undo { invocation_id } = read(caller, tool, arguments).await?;
            if options.dry_run {
                return Err(Error::usage("a dry run cannot undo a call"));
            }
            Ok(caller.undo(&invocation_id).await)
        }
        OUTCOME => {
            let Outcome { id } = read(caller, tool, arguments).await?;
            reply(caller.progress(&id).await?)
        }
        _ => Err(unknown()),
    }
}

/// By way of text, which keeps large integers exact.
fn reply(value: impl Serialize) -> Result<CallResult> {
    let text = serde_json::to_string(&value).host_context(|| "cannot write the result")?;
    Ok(Json::parse(text)?.into())
}

/// The policy is asked about only the first matches, so a higher `total` may count denied neurons.
async fn search(caller: &Caller, search: Search, options: CallOptions) -> Result<Value> {
    let limit = search.limit.unwrap_or(DEFAULT_MATCHES);
    let (query, counted) =
        (search.query.unwrap_or_default(), limit.clamp(DEFAULT_MATCHES, MAX_MATCHES));
    let Found { neurons, has_more } = caller.search(&query, counted, options.clone()).await?;
    let shown: Vec<Value> = (neurons.iter().take(limit))
        .map(|tool| json!({ "name": tool.name, "purpose": tool.description }))
        .collect();
    let total = if has_more { caller.count_matches(&query).await? } else { neurons.len() };
    let mut reply = json!({ "neurons": shown, "total": total });
    let of_servers = caller.search_server_tools(&query, options).await?;
    server_tools::add_matches(&mut reply, of_servers, limit.min(MAX_MATCHES));
    Ok(reply)
}

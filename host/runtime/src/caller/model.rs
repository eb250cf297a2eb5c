//! The tools that a model is offered, and its calls of them.

use std::sync::Arc;

use neuron_core::{Error, ErrorClass, Json, Result, Role, Schema};

use super::{Caller, Identity};
use crate::nodes::Act;
use crate::reply::{LongResults, ReadResult};
use crate::{CallOptions, CallResult, TokenSpec, ToolDefinition, fixed_tool, fixed_tools};

/// With the fixed tools, this stays within the 128 that some model APIs and clients allow.
const MAX_LISTED: usize = 100;
/// The list goes to the model with every request, and some clients read only one page of it.
const MAX_LISTED_BYTES: usize = 256 << 10;
/// Longer arguments are read off the async workers.
const READ_IN_PLACE_BYTES: usize = 64 << 10;

impl Caller {
    /// Anyone: the tools to offer a model. The fixed tools come first, and then a bounded number
    /// of neurons by name. Where there are more, those that are used most are chosen.
    pub async fn tools(&self, options: CallOptions) -> Result<Vec<ToolDefinition>> {
        let mut neurons = self.most_used(MAX_LISTED, options).await?;
        let mut room = MAX_LISTED_BYTES;
        neurons.retain(|neuron| {
            let bytes = serde_json::to_vec(neuron).map_or(usize::MAX, |json| json.len());
            // A neuron whose name a fixed tool has since taken is reached through `invoke_neuron`.
            let is_listed = bytes <= room && fixed_tool(&neuron.name).is_none();
            room -= if is_listed { bytes } else { 0 };
            is_listed
        });
        neurons.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(fixed_tools().iter().cloned().chain(neurons).collect())
    }

    /// Anyone: makes a model's call of a fixed tool or a neuron. Arguments that do not fit as they
    /// were sent are converted, if one reading of them does.
    ///
    /// Give the model what [`Caller::reply_to_model`] makes of the result.
    pub async fn call_tool(&self, name: &str, arguments: Json, options: CallOptions) -> CallResult {
        let options = CallOptions { from_model: true, ..options };
        let fixed = fixed_tool(name);
        let is_short = arguments.text().len() <= READ_IN_PLACE_BYTES;
        let is_ready = fixed.is_none() && arguments.is_object();
        let read = move || {
            let arguments = as_object(arguments)?;
            Ok(match fixed {
                Some(tool) => Schema::convert(&tool.input_schema, arguments),
                None => arguments,
            })
        };
        let arguments = if is_short || is_ready { read() } else { self.offload(read).await };
        match arguments {
            Ok(arguments) if fixed.is_some() => self.call_fixed(name, arguments, options).await,
            Ok(arguments) => self.invoke(name, arguments, options).await,
            Err(error) => error.into(),
        }
    }

    /// The agent as which a model's fixed tool runs. When the operator calls through a library, the
    /// agent gets a sender, a level and the session from them, but none of their authority.
    pub(crate) fn as_agent(&self, options: &CallOptions) -> Result<Self> {
        if self.actor().role != Role::Operator {
            return Ok(self.clone());
        }
        let (sender, autonomy) = (options.sender.clone(), options.autonomy);
        let agent =
            self.delegate(TokenSpec { sender, role: Role::Agent, autonomy, elicitation: false })?;
        let identity =
            Identity { session: self.session().clone(), ..Identity::clone(&agent.identity) };
        Ok(Self { identity: Arc::new(identity), ..agent })
    }

    /// Anyone: the tool `read_result`.
    pub(crate) async fn read_long_result(&self, wanted: ReadResult) -> Result<Json> {
        self.authorize(Role::Agent).await?;
        match self.keeper_of(&wanted) {
            Some(process) => self.forward(&process, Act::ReadResult(wanted)).await,
            None => self.read_result(wanted),
        }
    }

    pub(crate) fn long_results(&self) -> &LongResults {
        &self.host.0.long_results
    }
}

/// Some APIs give the arguments as JSON text, which is empty if there are none.
fn as_object(arguments: Json) -> Result<Json> {
    if arguments.is_object() {
        return Ok(arguments);
    }
    let Ok(text) = serde_json::from_str::<Option<String>>(arguments.text()) else {
        return Ok(arguments);
    };
    let text = text.filter(|text| !text.trim().is_empty()).unwrap_or_else(|| "{}".to_owned());
    Json::parse(text).map_err(|cause| {
        Error::new(ErrorClass::InputSchema, format!("the arguments: {}", cause.message))
            .hint("send them as one JSON object")
    })
}

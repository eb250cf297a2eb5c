//! What a runtime reports about the tools that it ran itself.

use neuron_core::{Json, text};
use serde::Deserialize;
use serde_json::json;

use crate::Governance;

const MAX_LABEL_CHARS: usize = 256;

/// One step in the life of such a call. Other fields are ignored: arguments and results are never kept.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ToolEvent {
    /// Such as `before` or `after`.
    pub phase: Option<String>,
    /// The tool's name.
    pub tool: Option<String>,
    /// The runtime's name for the conversation.
    pub session_ref: Option<String>,
    /// The effect that the runtime was told.
    pub decision: Option<Json>,
    /// Anything but null says that the tool failed.
    pub error: Option<Json>,
}

impl Governance {
    /// Notes the event in the audit log, as `tool.event`.
    pub async fn record_tool_event(&self, sender: &str, event: &ToolEvent) {
        let Some(entry) = self.routine_entry("tool.event", sender).await else { return };
        let decision = event
            .decision
            .as_ref()
            .and_then(|told| serde_json::from_str::<String>(told.text()).ok());
        let label = |given: Option<&str>| {
            given.map(|given| text::visible(&text::excerpt(given, MAX_LABEL_CHARS)).into_owned())
        };
        let detail = json!({
            "phase": label(event.phase.as_deref()),
            "tool": label(event.tool.as_deref()),
            "decision": label(decision.as_deref()),
            "failed": event.error.is_some(),
        });
        let trace = label(event.session_ref.as_deref());
        self.record_or_log(crate::report::traced(entry, trace.as_deref()).detail(detail)).await;
    }
}

//! `hook`: the policy's answer about a coding agent's own tool call, in that agent's format.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;

use clap::Subcommand;
use neuron_core::text;
use neuron_host::policy::{MAX_REQUEST_BYTES, ToolDecision, ToolRequest, Verdict, well_formed};
use neuron_host::{Error, Json, Outcome, Result};
use serde::Deserialize;
use serde_json::json;

use crate::arguments::Sender;
use crate::session::Session;
use crate::source::Source;

const EVENT: &str = "PreToolUse";
/// Claude Code lets a call through when its hook times out, so the denial must come first.
const DECISION_DEADLINE: Duration = Duration::from_secs(20);

const EXAMPLE: &str = r#"In .claude/settings.json:
  {"hooks": {"PreToolUse": [{"matcher": "*",
    "hooks": [{"type": "command", "command": "neuron hook claude-code || exit 2"}]}]}}"#;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Answer the PreToolUse event on standard input
    #[command(after_help = EXAMPLE)]
    ClaudeCode {
        /// Never answer `allow`, so that Claude Code still asks whatever it would ask
        #[arg(long)]
        only_restrict: bool,
        #[command(flatten)]
        who: Sender,
    },
}

/// Claude Code sends more fields, and adds new ones.
#[derive(Deserialize)]
struct Event {
    hook_event_name: Option<String>,
    session_id: Option<String>,
    cwd: Option<String>,
    tool_name: String,
    tool_input: Json,
}

impl Command {
    /// Claude Code takes most failing statuses as a yes, so every failure is a printed denial.
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let Self::ClaudeCode { only_restrict, who } = self;
        let judged = catch_unwind(AssertUnwindSafe(|| decide(session, &who.sender)));
        let (decision, may_allow) = judged
            .unwrap_or_else(|_| Err(Error::host("the hook failed")))
            .unwrap_or_else(|error| (ToolDecision::fail_closed(format!("{error:#}")), false));
        let has_say = decision.effect != Verdict::Allow || (may_allow && !only_restrict);
        let mut answer = json!({ "hookEventName": EVENT });
        // Without a decision, Claude Code goes by its own permissions.
        if decision.enforced && has_say {
            answer["permissionDecision"] = decision.effect.as_str().into();
            let reason = format!("neuron-host policy: {}", decision.reason);
            answer["permissionDecisionReason"] = reason.into();
        }
        let answer = json!({ "hookSpecificOutput": answer });
        session.output.answer(&answer, || answer.to_string())
    }
}

/// The decision, and whether an `allow` may spare the person Claude Code's own question.
fn decide(session: &Session, sender: &str) -> Result<(ToolDecision, bool)> {
    let bytes = Source::Stdin.read(MAX_REQUEST_BYTES)?;
    let event: Event = serde_json::from_str(&well_formed(&text::decode(&bytes)?))
        .map_err(|cause| Error::usage(format!("cannot read the {EVENT} event: {cause}")))?;
    if event.hook_event_name.is_some_and(|name| name != EVENT) {
        return Err(Error::usage(format!("this hook answers only {EVENT} events")));
    }
    // The policy judges the command, and not whether it may leave Claude Code's sandbox.
    let widens_sandbox = ["dangerouslyDisableSandbox", "allowed_domains"].iter().any(|key| {
        event
            .tool_input
            .field_text(key)
            .is_some_and(|given| !matches!(given, "false" | "null" | "[]"))
    });
    let args = with_cwd(event.tool_input, event.cwd.as_deref());
    let request =
        ToolRequest { session_ref: event.session_id, ..ToolRequest::new(event.tool_name, args) };
    let decided = async {
        let caller = session.operator_in_time().await?.acting_for(sender)?;
        Ok((caller.decide_tool(&request).await, !widens_sandbox))
    };
    session.wait(async {
        let decided = tokio::time::timeout(DECISION_DEADLINE, decided).await;
        decided.map_err(|_| Error::host("no decision was reached in time"))?
    })
}

/// The arguments with the directory in which their relative paths start.
fn with_cwd(args: Json, cwd: Option<&str>) -> Json {
    let Some(cwd) = cwd.filter(|_| args.is_object()) else { return args };
    let mut args = args.into_value();
    args["cwd"] = match args["cwd"].as_str() {
        Some(own) if own.starts_with('~') => own.into(),
        Some(own) => Path::new(cwd).join(own).to_string_lossy().into(),
        None => cwd.into(),
    };
    args.into()
}

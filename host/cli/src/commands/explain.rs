//! `policy explain`.

use std::env;
use std::ffi::{OsStr, OsString};

use clap::{ArgGroup, Args};
use neuron_core::Context;
use neuron_host::policy::{
    Decision, MAX_REQUEST_BYTES, Step, ToolDecision, ToolRequest, WouldBlock,
};
use neuron_host::{CallOptions, Outcome, Result};
use serde_json::json;

use crate::arguments::CallFlags;
use crate::output::layout::{fields, joined, or_blank, table};
use crate::session::Session;
use crate::source::{self, Source};

/// What only a call of a neuron has.
const CALL_FLAGS: [&str; 4] = ["input", "trace", "autonomy", "allow"];

#[derive(Args)]
#[command(group = ArgGroup::new("subject").args(["name", "request", "command"]).required(true))]
pub struct Explain {
    /// A call of this neuron
    name: Option<String>,
    /// Its input: a JSON object, @FILE, or - for standard input
    #[arg(long, value_name = "JSON", default_value = "{}")]
    input: OsString,
    /// A call of another runtime's tool, as for `policy decide`
    #[arg(long, value_name = "JSON", conflicts_with_all = CALL_FLAGS)]
    request: Option<OsString>,
    /// A shell command, as if the `bash` tool were to run it here
    #[arg(long, value_name = "TEXT", conflicts_with_all = CALL_FLAGS)]
    command: Option<String>,
    #[command(flatten)]
    caller: CallFlags,
}

impl Explain {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let (operator, output) = (session.operator()?, &session.output);
        let options = CallOptions::from(self.caller);
        if let Some(name) = self.name {
            let why =
                session.wait(operator.explain(&name, source::input(&self.input)?, options))?;
            return output
                .report(&why, || with_steps(&why.steps, &describe_decision(&why.decision)));
        }
        let request = match self.request {
            Some(request) => read_request(&request)?,
            None => {
                let cwd =
                    env::current_dir().host_context(|| "cannot find the current directory")?;
                let args = json!({ "command": self.command, "cwd": cwd.to_string_lossy() });
                ToolRequest::new("bash", args)
            }
        };
        let why = session.wait(operator.acting_for(&options.sender)?.explain_tool(&request))?;
        output.report(&why, || with_steps(&why.steps, &describe_tool_decision(&why.decision)))
    }
}

pub fn read_request(argument: &OsStr) -> Result<ToolRequest> {
    ToolRequest::parse(&Source::of("--request", argument).read(MAX_REQUEST_BYTES)?)
}

pub fn describe_tool_decision(decision: &ToolDecision) -> String {
    let mode = match decision {
        ToolDecision { fail_closed: true, .. } => format!("{} (failed closed)", decision.mode),
        ToolDecision { enforced: false, .. } => format!("{} (not enforced)", decision.mode),
        _ => decision.mode.to_string(),
    };
    fields([
        ("effect", decision.effect.to_string()),
        ("reason", decision.reason.clone()),
        ("rule", or_blank(decision.matched_rule.as_ref())),
        ("mode", mode),
        held_back(decision.would_block.as_deref()),
    ])
}

fn describe_decision(decision: &Decision) -> String {
    fields([
        ("effect", decision.verdict.to_string()),
        ("reason", decision.reason.to_string()),
        ("rule", or_blank(decision.rule.as_ref())),
        ("asks about", joined(&decision.asks)),
        ("hint", or_blank(decision.hint.as_ref())),
        held_back(decision.would_block.as_deref()),
    ])
}

fn held_back(verdict: Option<&WouldBlock>) -> (&'static str, String) {
    ("if enforced", or_blank(verdict.map(|would| format!("{}: {}", would.effect, would.reason))))
}

fn with_steps(steps: &[Step], decision: &str) -> String {
    let row = |step: &Step| vec![step.check.to_owned(), or_blank(step.effect), step.detail.clone()];
    format!("{}\n\n{decision}", table(&["CHECK", "SAYS", "DETAIL"], steps.iter().map(row)))
}

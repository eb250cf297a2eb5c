//! `policy`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::Subcommand;
use neuron_core::{text, yaml};
use neuron_host::policy::ToolDecision;
use neuron_host::{Caller, DecisionFilter, DecisionRecord, Error, Outcome, Result};
use serde_json::json;

use super::explain::{Explain, describe_tool_decision, read_request};
use crate::arguments::{Limit, Sender};
use crate::output::Row;
use crate::output::layout::{local_time, or_blank};
use crate::session::Session;
use crate::source::Source;

const EXPLAIN_EXAMPLES: &str = r#"Examples:
  neuron policy explain log-parser --input '{"path": "~/logs/app.log"}'
  neuron policy explain --command 'git push --force'
  neuron policy explain --request '{"tool": "read", "args": {"filePath": "~/.ssh/config"}}'"#;

const DECIDE_HELP: &str = r#"Example:
  neuron policy decide --json --request '{"tool": "bash", "args": {"command": "ls"}}'

The exit status is 0 whatever the effect. A request that cannot be read is denied."#;

const SET_EXAMPLE: &str = "Example:
  neuron policy get > draft.yaml
  $EDITOR draft.yaml
  neuron policy set draft.yaml";

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Print every setting in force, with defaults and inheritance spelled out
    Show,
    /// Check a policy file, and name the line of a mistake
    Check {
        /// The file [default: the workspace's policy]
        file: Option<PathBuf>,
    },
    /// Print the policy as it was written
    Get,
    /// Check a file, and make it the policy
    #[command(after_help = SET_EXAMPLE)]
    Set {
        /// The file, or - for standard input
        file: PathBuf,
        /// Refuse if the policy is no longer this revision, which `get --json` gives
        #[arg(long, value_name = "REVISION")]
        based_on: Option<String>,
    },
    /// Say step by step what would be decided; nothing runs or is counted
    #[command(after_help = EXPLAIN_EXAMPLES)]
    Explain(Explain),
    /// Judge a call of another runtime's tool
    #[command(after_help = DECIDE_HELP)]
    Decide {
        /// {tool, args, provenance?, session_ref?} as JSON, @FILE, or - for standard input
        #[arg(long, value_name = "JSON")]
        request: OsString,
        #[command(flatten)]
        who: Sender,
    },
    /// List what `dry_run` let through that `enforce` would have stopped
    Hits {
        /// List every recorded decision instead
        #[arg(long)]
        all: bool,
        /// Only this sender's
        #[arg(long, value_name = "S")]
        sender: Option<String>,
        #[command(flatten)]
        rows: Limit,
    },
    /// Return a scope that was escalated to `enforce` to its own mode
    Reset {
        /// The scope
        scope: String,
    },
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let output = &session.output;
        match self {
            Self::Show => {
                let overview = session.wait(session.operator()?.policy_overview())?;
                if let Some(error) = overview.broken {
                    return Err(error);
                }
                let text = yaml::write(&overview)?;
                output.report(&overview, || text)
            }
            Self::Check { file } => check(session, file.as_deref()),
            Self::Get => {
                let policy = session.wait(session.operator()?.policy_text())?;
                output.report_file(&policy, &policy.text)
            }
            Self::Set { file, based_on } => set(session, &file, based_on.as_deref()),
            Self::Explain(explain) => explain.run(session),
            Self::Decide { request, who } => {
                let decision = decide(session, &request, &who.sender)
                    .unwrap_or_else(|error| ToolDecision::fail_closed(format!("{error:#}")));
                output.answer(&decision, || describe_tool_decision(&decision))
            }
            Self::Hits { all, sender, rows } => {
                let operator = session.operator()?;
                output.history(rows.limit, |last: Option<&DecisionRecord>, limit| {
                    let (sender, before) = (sender.clone(), last.map(|last| last.id));
                    let page = DecisionFilter { sender, would_block: !all, before, limit };
                    session.wait(operator.decisions(&page))
                })
            }
            Self::Reset { scope } => {
                session.wait(session.operator()?.reset_escalation(&scope))?;
                output.report(&json!({ "scope": scope }), || {
                    format!("{scope} is in its own mode again")
                })
            }
        }
    }
}

fn decide(session: &Session, request: &OsStr, sender: &str) -> Result<ToolDecision> {
    let request = read_request(request)?;
    let caller = session.operator()?.acting_for(sender)?;
    session.wait(async { Ok(caller.decide_tool(&request).await) })
}

fn check(session: &Session, file: Option<&Path>) -> Result<Outcome> {
    let operator = session.operator()?;
    match file {
        Some(file) => drop(read_checked(session, &operator, file)?),
        None => session.wait(async {
            operator.check_no_stray_policy()?;
            operator.check_policy(&operator.policy_text().await?.text).await
        })?,
    }
    let Some(path) = file.or(operator.policy_file()?) else {
        let text = || "the policy in the database is valid".to_owned();
        return session.output.report(&json!({ "path": null }), text);
    };
    let details = json!({ "path": path.display().to_string() });
    session.output.report(&details, || match file.is_some() || path.exists() {
        true => format!("{} is valid", path.display()),
        false => format!("there is no {}, so the defaults hold", path.display()),
    })
}

fn set(session: &Session, file: &Path, based_on: Option<&str>) -> Result<Outcome> {
    let operator = session.operator()?;
    let policy = read_checked(session, &operator, file)?;
    let revision = session.wait(operator.save_policy(&policy, based_on))?;
    if let Err(stray) = operator.check_no_stray_policy() {
        session.output.warn(format!("{stray}; this node denies every call until it is deleted"));
    }
    let details = json!({ "revision": revision });
    session.output.report(&details, || format!("the policy is now revision {revision}"))
}

/// The text of a valid policy. A mistake is placed in `file`.
fn read_checked(session: &Session, operator: &Caller, file: &Path) -> Result<String> {
    let is_piped = file.as_os_str() == "-";
    let name = if is_piped { "standard input".into() } else { file.to_string_lossy() };
    let bytes = if is_piped { Source::Stdin } else { Source::File(file) }.read(yaml::MAX_BYTES)?;
    let policy = text::decode(&bytes).map_err(|error| error.at(&name))?;
    session.wait(operator.check_policy(&policy)).map_err(|error| {
        let message = error.message.replacen("policy.yaml", &name, 1);
        Error { message, ..error }
    })?;
    Ok(policy.into_owned())
}

impl Row for DecisionRecord {
    const HEADER: &[&str] = &["AT", "SENDER", "TOOL", "EFFECT", "RULE", "REASON"];
    const NONE: &str = "no decisions";

    fn cells(&self) -> Vec<String> {
        let effect =
            if self.would_block { format!("would {}", self.effect) } else { self.effect.clone() };
        let (rule, reason) = (or_blank(self.rule.as_ref()), self.reason.clone());
        vec![local_time(self.at), self.sender.clone(), self.tool.clone(), effect, rule, reason]
    }
}

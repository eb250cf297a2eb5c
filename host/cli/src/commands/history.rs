//! Calls that are over: `journal`, `trace`, `annotate`, `undo` and `replay`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use jiff::Timestamp;
use neuron_core::text;
use neuron_host::journal::{DRY_RUN, Entry, Filter};
use neuron_host::{Caller, Failure, FailureFilter, JournalRow, Outcome, Result};
use serde_json::json;

use super::authoring::built;
use crate::arguments::{Limit, Period, Remarks, Sender, parsed, time};
use crate::output::layout::{counted, fields, joined, local_time, milliseconds};
use crate::output::{Continues, Row};
use crate::session::Session;

const JOURNAL_EXAMPLES: &str = "Examples:
  neuron journal --since 24h
  neuron journal log-parser --failures
  neuron journal log-parser --outcome error --since 24h
  neuron journal log-parser --prune-before 90d";

const REPLAY_EXAMPLES: &str = "Examples:
  neuron replay INVOCATION --against ./log-parser
  neuron replay INVOCATION --as-test >> log-parser/birth.yaml";

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List a neuron's calls or prune them, or list the failures of all neurons
    #[command(after_help = JOURNAL_EXAMPLES)]
    Journal(Journal),
    /// List the calls of one trace across all neurons, oldest first
    Trace {
        /// The `trace_id` of a result, or what `--trace` named
        trace: String,
        /// Only this sender's calls
        #[arg(long, value_name = "S")]
        sender: Option<String>,
    },
    /// Attach a goal, gaps or a cost to a past call
    #[command(after_help = "Example:\n  neuron annotate INVOCATION --gap-pre 0.8 --gap-post 0.1")]
    Annotate {
        #[command(flatten)]
        call: Past,
        #[command(flatten)]
        remarks: Remarks,
    },
    /// Restore what a call changed, unless it has changed since
    Undo(Past),
    /// Run a call made with --record again, touching nothing
    #[command(after_help = REPLAY_EXAMPLES)]
    Replay {
        #[command(flatten)]
        call: Past,
        /// Try the neuron in this directory instead of the recorded one
        #[arg(long, value_name = "DIR")]
        against: Option<PathBuf>,
        /// Print the call as an entry for birth.yaml
        #[arg(long, conflicts_with = "against")]
        as_test: bool,
    },
}

#[derive(Args)]
pub struct Past {
    /// The `invocation_id` of a result or of a journal row
    invocation: String,
    #[command(flatten)]
    who: Sender,
}

#[derive(Args)]
pub struct Journal {
    /// The neuron. Without one, the recent failures of all are listed
    name: Option<String>,
    /// List its recent failures, with their messages; --json has the tracebacks
    #[arg(long)]
    failures: bool,
    /// Only this trace
    #[arg(long, value_name = "T")]
    trace: Option<String>,
    /// Only success, error, invalid, denied, approval_required, timeout or quota_exceeded
    #[arg(long, value_parser = parsed::<Outcome>)]
    outcome: Option<Outcome>,
    /// Only this sender's calls
    #[arg(long, value_name = "S")]
    sender: Option<String>,
    #[command(flatten)]
    period: Period,
    #[command(flatten)]
    rows: Limit,
    /// Delete every call that started before then
    #[arg(long, value_name = "TIME", value_parser = time)]
    #[arg(conflicts_with_all = ["trace", "outcome", "sender", "since", "until", "limit"])]
    #[arg(requires = "name", conflicts_with = "failures")]
    prune_before: Option<Timestamp>,
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let (operator, output) = (session.operator()?, &session.output);
        match self {
            Self::Journal(journal) => journal.run(session, &operator),
            Self::Trace { trace, sender } => {
                output.list(&session.wait(operator.trace(&trace, sender.as_deref()))?)
            }
            Self::Annotate { call: Past { invocation, who }, remarks } => {
                session.wait(
                    operator
                        .acting_for(&who.sender)?
                        .annotate(&invocation, remarks.at_least_one()?),
                )?;
                let details = json!({ "invocation_id": invocation });
                output.report(&details, || format!("annotated {invocation}"))
            }
            Self::Undo(Past { invocation, who }) => {
                let operator = operator.acting_for(&who.sender)?;
                let undone = session
                    .interruptible(async { operator.undo(&invocation).await.into_value() })?;
                let paths: Vec<String> =
                    serde_json::from_value(undone.field("restored")).unwrap_or_default();
                let details = json!({ "invocation_id": invocation, "paths": paths });
                output.report(&details, || fields(paths.into_iter().map(|path| ("restored", path))))
            }
            Self::Replay { call: Past { invocation, who }, as_test: true, .. } => {
                let test = session
                    .interruptible(operator.acting_for(&who.sender)?.replay_as_test(&invocation))?;
                let remarks = test.lines().map_while(|line| line.strip_prefix("# "));
                remarks.for_each(|remark| output.warn(remark));
                output.report_file(&json!({ "test": test }), &test)
            }
            Self::Replay { call, against, .. } => {
                replay(session, &operator, &call, against.as_deref())
            }
        }
    }
}

impl Journal {
    fn run(self, session: &Session, operator: &Caller) -> Result<Outcome> {
        let Self { name, trace, outcome, sender, period: Period { since, until }, .. } = self;
        let name = match name {
            Some(name) if !self.failures => name,
            neuron => {
                let filter = FailureFilter {
                    neuron,
                    sender,
                    trace,
                    outcome,
                    since,
                    until,
                    ..Default::default()
                };
                let failures = session.wait(operator.failures(filter))?;
                return session.output.history(self.rows.limit, |last: Option<&Failure>, count| {
                    let start =
                        failures.iter().position(|it| Some(it) == last).map_or(0, |at| at + 1);
                    Ok(failures[start..].iter().take(count as usize).cloned().collect())
                });
            }
        };
        if let Some(time) = self.prune_before {
            let pruned = session.wait(operator.prune_journal(&name, time))?;
            return session.output.report(&json!({ "name": name, "pruned": pruned }), || {
                let calls = counted(pruned, "call", "calls");
                format!("deleted {calls} from before {}", local_time(time))
            });
        }
        let filter = Filter { trace, outcome, sender, since, until, ..Filter::default() };
        session.output.history(self.rows.limit, |last: Option<&Entry>, count| {
            let before = last.map(|last| last.invocation_id.parse()).transpose()?;
            let page = Filter { before, limit: Some(count as usize), ..filter.clone() };
            session.wait(operator.journal(&name, page))
        })
    }
}

fn replay(
    session: &Session,
    operator: &Caller,
    call: &Past,
    against: Option<&Path>,
) -> Result<Outcome> {
    let output = &session.output;
    let replay = session.interruptible(async {
        let bundle = match against {
            Some(dir) => Some(built(session, dir).await?.0),
            None => None,
        };
        operator.acting_for(&call.who.sender)?.replay(&call.invocation, bundle).await
    })?;
    let outcome = output.call_within(&replay, &replay.result, Continues::Never)?;
    let fuel = replay.recorded.usage.fuel;
    match replay.recorded.into_value() {
        _ if replay.same_result && replay.same_fuel => {
            output.note("same result and fuel as recorded")
        }
        _ if replay.same_result => {
            output.note(format!("same result; the recorded fuel was {fuel}"))
        }
        Ok(value) => output.warn(format!("the result differs from the recorded {value}")),
        Err(error) => {
            output.warn(format!("the recorded call failed with {}: {error}", error.class))
        }
    }
    Ok(outcome)
}

fn ending(entry: &Entry) -> String {
    match &entry.error_class {
        Some(class) => format!("{} ({class})", entry.outcome),
        None if entry.verdict.as_deref() == Some(DRY_RUN) => format!("{} (dry run)", entry.outcome),
        None => entry.outcome.clone(),
    }
}

impl Row for Entry {
    const HEADER: &[&str] = &["STARTED", "OUTCOME", "TOOK", "SENDER", "INVOCATION", "TRACE"];
    const NONE: &str = "no calls";

    fn cells(&self) -> Vec<String> {
        vec![
            local_time(self.started_at),
            ending(self),
            milliseconds(self.duration_ms),
            self.sender.clone(),
            self.invocation_id.clone(),
            self.trace_id.clone(),
        ]
    }
}

impl Row for Failure {
    const HEADER: &[&str] = &["STARTED", "NEURON", "OUTCOME", "SENDER", "INVOCATION", "MESSAGE"];
    const NONE: &str = "no recent failures";

    fn cells(&self) -> Vec<String> {
        let headline = self.error.message.lines().next().unwrap_or_default();
        vec![
            local_time(self.started_at),
            self.neuron.clone(),
            format!("{} ({})", self.outcome, self.error.class),
            self.sender.clone(),
            self.invocation_id.clone(),
            text::excerpt(headline, 200).into_owned(),
        ]
    }
}

impl Row for JournalRow {
    const HEADER: &[&str] = &["STARTED", "NEURON", "OUTCOME", "TOOK", "INVOCATION", "TOUCHED"];
    const NONE: &str = "no calls in that trace";

    fn cells(&self) -> Vec<String> {
        let Self { neuron, entry } = self;
        vec![
            local_time(entry.started_at),
            format!("{}{neuron}", "  ".repeat(entry.depth as usize)),
            ending(entry),
            milliseconds(entry.duration_ms),
            entry.invocation_id.clone(),
            joined(&entry.touched),
        ]
    }
}

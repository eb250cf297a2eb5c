//! What a journal is asked, and what it answers.

use jiff::Timestamp;
use neuron_core::{Digest, Outcome};
use serde::{Deserialize, Serialize};

use super::lists::parse_list;
use super::{InvocationId, Usage};

/// Which rows to read. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Only this trace.
    pub trace: Option<String>,
    /// Only this outcome.
    pub outcome: Option<Outcome>,
    /// Only this sender.
    pub sender: Option<String>,
    /// Only this bundle.
    pub digest: Option<Digest>,
    /// Only calls that were no dry runs.
    pub without_dry_runs: bool,
    /// Only calls that no other call made.
    pub only_roots: bool,
    /// Only calls that wrote files, whatever became of those.
    pub only_writers: bool,
    /// Only calls whose id or trace id holds these hexadecimal digits and hyphens.
    pub id_part: Option<String>,
    /// Only calls that started at or after this time.
    pub since: Option<Timestamp>,
    /// Only calls that started before this time.
    pub until: Option<Timestamp>,
    /// Only calls older than this one: give the last id of a page to get the next.
    pub before: Option<InvocationId>,
    /// At most this many, the newest.
    pub limit: Option<usize>,
}

/// One row of the journal.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    /// The call's id.
    pub invocation_id: String,
    /// Its trace.
    pub trace_id: String,
    /// When it started.
    pub started_at: Timestamp,
    /// Its wall time, to the microsecond.
    pub duration_ms: f64,
    /// How it ended.
    pub outcome: String,
    /// Why, if it failed.
    pub error_class: Option<String>,
    /// The keyed hash of its input.
    pub input_hash: Option<String>,
    /// The keyed hash of its goal.
    pub goal_hash: Option<String>,
    /// The distance from the goal before the call.
    pub gap_pre: Option<f64>,
    /// The distance after it.
    pub gap_post: Option<f64>,
    /// `gap_pre - gap_post`, when both are known.
    pub utility: Option<f64>,
    /// Its cost, in euro cents.
    pub cost_cents: f64,
    /// Who made the root call.
    pub sender: String,
    /// The version that ran.
    pub version: String,
    /// The bundle that ran.
    pub digest: String,
    /// What it consumed.
    pub usage: Usage,
    /// The policy's verdict.
    pub verdict: Option<String>,
    /// The step that decided.
    pub via: Option<String>,
    /// The deciding rule.
    pub rule: Option<String>,
    /// 0 for a root call.
    pub depth: u32,
    /// The call that made this one.
    pub parent_id: Option<String>,
    /// That call's neuron.
    pub parent_neuron: Option<String>,
    /// The kinds of effect that the policy decided on.
    pub effect_classes: Vec<String>,
    /// What the call used, each spelled as a capability.
    pub touched: Vec<String>,
    /// How many more it used than are listed.
    pub touched_omitted: u32,
    /// The node that ran it, and so holds its files. None where one machine is the whole host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}

/// A journal's row, with the name of its neuron.
#[derive(Clone, Debug, Serialize)]
pub struct JournalRow {
    /// The neuron that was called.
    pub neuron: String,
    /// The row.
    #[serde(flatten)]
    pub entry: Entry,
}

/// The measurable part of a row, borrowed from the database.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// When the call started.
    pub started_at: Timestamp,
    /// Its wall time, in microseconds.
    pub duration_us: u64,
    /// How it ended.
    pub outcome: &'a str,
    /// Why, if it failed.
    pub error_class: Option<&'a str>,
    /// What it consumed.
    pub usage: Usage,
    /// `gap_pre - gap_post`, when both are known.
    pub utility: Option<f64>,
    /// Its cost, in euro cents.
    pub cost_cents: f64,
    /// Whether it was a dry run.
    pub dry_run: bool,
    /// The column `effect_classes`, which is parsed only on request.
    pub effect_classes: Option<&'a str>,
    /// The column `touched`, likewise.
    pub touched: Option<&'a str>,
}

impl Sample<'_> {
    /// Whether the guest started, as opposed to the call being turned away before.
    pub fn ran(&self) -> bool {
        self.usage.fuel > 0 || self.outcome == Outcome::Success.as_str()
    }

    /// The kinds of effect that the policy decided on.
    pub fn effect_classes(&self) -> Vec<String> {
        parse_list(self.effect_classes)
    }

    /// What the call used, each spelled as a capability.
    pub fn touched(&self) -> Vec<String> {
        parse_list(self.touched)
    }
}

/// A journal in three figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// All calls but dry runs, with those that were refused before they ran.
    pub calls: u64,
    /// Those that succeeded.
    pub successes: u64,
    /// The start of the latest.
    pub last_invocation: Option<Timestamp>,
}

/// What a commit of one call changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NetChange {
    /// How many paths.
    pub total: usize,
    /// The first of them, each spelled as an `fs-write` capability.
    pub listed: Vec<String>,
}

/// One sender's calls of one neuron in one trace.
#[derive(Clone, Debug)]
pub struct TracePart {
    /// The trace.
    pub trace_id: String,
    /// Who made the root calls.
    pub sender: String,
    /// When the latest started.
    pub last_call: Timestamp,
    /// Whether any is a root call.
    pub has_root: bool,
    /// How many there are.
    pub calls: u32,
    /// Those that succeeded.
    pub successes: u32,
    /// Those that wait for an approval.
    pub waiting: u32,
}

/// The calls that one neuron has made to one callee.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synapse {
    /// The caller.
    pub from: String,
    /// The callee.
    pub to: String,
    /// When each started, oldest first.
    pub uses: Vec<Timestamp>,
}

//! A call as a person is told of it afterwards: how it ended, why, and what became of its writes.

use std::collections::HashSet;

use jiff::Timestamp;
use neuron_core::{Error, Outcome};
use neuron_insight::JournalRow;
use neuron_registry::journal::{DRY_RUN, Entry, MAX_TOUCHED_PER_CLASS, NetChange};
use neuron_store::Failure;
use serde::Serialize;

use crate::Host;

const WRITE: &str = "fs-write:";

/// A call that ran, or that was refused before it could.
#[derive(Clone, Debug, Serialize)]
pub struct PastCall {
    /// The call's id.
    pub invocation_id: String,
    /// Its trace.
    pub trace_id: String,
    /// When it started.
    pub started_at: Timestamp,
    /// Who made the root call.
    pub sender: String,
    /// What was called.
    pub neuron: String,
    /// The version that was called.
    pub version: String,
    /// How it ended.
    pub outcome: String,
    /// Whether it was a dry run.
    pub is_dry_run: bool,
    /// Why it failed, for as long as that is kept.
    pub error: Option<Error>,
    /// The end of what a failed call printed to standard error.
    pub stderr: String,
    /// Its journal row, or none if it was refused. The writes are in `files`, not in `touched`.
    pub run: Option<Entry>,
    /// What it wrote, if anything.
    pub files: Option<FileChanges>,
}

/// What a call wrote, and what became of that.
#[derive(Clone, Debug, Serialize)]
pub struct FileChanges {
    /// What became of it.
    pub status: ChangeStatus,
    /// The first paths.
    pub paths: Vec<String>,
    /// How many paths there are.
    pub total: usize,
    /// Whether there may be more than `total`, because the call's net change is not known.
    pub may_be_more: bool,
    /// Whether [`Caller::undo`](crate::Caller::undo) still has what was replaced.
    pub can_undo: bool,
}

/// What became of a call's writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeStatus {
    /// They reached the disk.
    Committed,
    /// They reached the disk, and were undone.
    Undone,
    /// They wait for an approval.
    Waiting,
    /// The call was a dry run.
    DryRun,
    /// The call failed, or its change was refused.
    Discarded,
    /// A callee's writes became its caller's, and the root call says what became of them.
    HandedToCaller,
}

impl PastCall {
    /// A call that never ran.
    pub(crate) fn refused(failure: Failure) -> Self {
        Self {
            invocation_id: failure.invocation_id,
            trace_id: failure.trace_id,
            started_at: failure.started_at,
            sender: failure.sender,
            neuron: failure.neuron,
            version: failure.version,
            outcome: failure.outcome.to_string(),
            is_dry_run: false,
            error: Some(failure.error),
            stderr: failure.stderr,
            run: None,
            files: None,
        }
    }

    /// A call that ran. `undone` holds the ids of the calls that were undone. It waits on the disk.
    pub(crate) fn ran(
        host: &Host,
        row: JournalRow,
        failure: Option<&Failure>,
        undone: &HashSet<String>,
    ) -> Self {
        let files = FileChanges::of(host, &row, undone);
        let JournalRow { neuron, mut entry } = row;
        entry.touched.retain(|effect| !effect.starts_with(WRITE));
        // `touched_omitted` counts reads and writes together. The writes have moved to `files`, and
        // reads can only have been omitted if their list is full.
        if entry.touched.len() < MAX_TOUCHED_PER_CLASS && files.is_some() {
            entry.touched_omitted = 0;
        }
        Self {
            invocation_id: entry.invocation_id.clone(),
            trace_id: entry.trace_id.clone(),
            started_at: entry.started_at,
            sender: entry.sender.clone(),
            neuron,
            version: entry.version.clone(),
            outcome: entry.outcome.clone(),
            is_dry_run: entry.verdict.as_deref() == Some(DRY_RUN),
            error: failure.map(|failure| failure.error.clone()),
            stderr: failure.map(|failure| failure.stderr.clone()).unwrap_or_default(),
            run: Some(entry),
            files,
        }
    }
}

impl FileChanges {
    fn of(host: &Host, row: &JournalRow, undone: &HashSet<String>) -> Option<Self> {
        let JournalRow { neuron, entry } = row;
        let written = paths_in(&entry.touched);
        if written.is_empty() {
            return None;
        }
        let status = match &*entry.outcome {
            outcome if outcome == Outcome::ApprovalRequired.as_str() => ChangeStatus::Waiting,
            outcome if outcome != Outcome::Success.as_str() => ChangeStatus::Discarded,
            _ if entry.verdict.as_deref() == Some(DRY_RUN) => ChangeStatus::DryRun,
            _ if entry.depth > 0 => ChangeStatus::HandedToCaller,
            _ if undone.contains(&entry.invocation_id) => ChangeStatus::Undone,
            _ => ChangeStatus::Committed,
        };
        let net_change = || {
            let id = entry.invocation_id.parse().ok().filter(|_| entry.depth == 0)?;
            host.0.registry.journal(neuron).ok()?.net_change(id).ok()?
        };
        let (total, paths, may_be_more) = match net_change() {
            Some(NetChange { total, listed }) => (total, paths_in(&listed), false),
            None => (written.len(), written, entry.touched_omitted > 0),
        };
        let can_undo = status == ChangeStatus::Committed
            && host.0.ledger.can_undo(&entry.invocation_id, &entry.sender);
        (total > 0).then_some(Self { status, paths, total, may_be_more, can_undo })
    }
}

/// Whether a call wrote any file, whatever became of that.
pub(crate) fn has_written(entry: &Entry) -> bool {
    entry.touched.iter().any(|effect| effect.starts_with(WRITE))
}

fn paths_in(effects: &[String]) -> Vec<String> {
    effects.iter().filter_map(|effect| effect.strip_prefix(WRITE)).map(str::to_owned).collect()
}

//! Undoing a commit: its record, what an undo would do, and doing it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use neuron_core::{Context, Error, ErrorClass, Result};

use super::site::is_slot;
use super::step::{self, Step};
use super::transaction::{Plan, RECORD, Transaction, failure};
use super::{Ledger, Receipt, stored};
use crate::disk::Disk;
use crate::limits::{PreviewLimits, UNDO_LIFETIME};
use crate::metadata::{Attributes, FileKind};
use crate::path;
use crate::preview::row::{Row, Side};
use crate::preview::{Action, Preview};
use crate::sqlite::in_use;
use crate::stamp::Stamp;

/// A commit in the history. Its plan never changes, so it can be read without the lock.
pub(super) struct Record {
    dir: PathBuf,
    plan: Plan,
}

impl Ledger {
    /// Whether a commit is still kept for an undo.
    pub fn can_undo(&self, invocation: &str, sender: &str) -> bool {
        self.history().find(invocation, sender).is_some()
    }

    /// The real paths that an undo would change, sorted. A directory moves with all beneath it.
    pub fn undo_paths(&self, invocation: &str, sender: &str) -> Result<Vec<PathBuf>> {
        Ok(Record::find(self, invocation, sender)?.real_paths())
    }

    /// Describes what an undo would do. A file that has changed since its commit has no diff.
    pub fn preview_undo(&self, invocation: &str, sender: &str) -> Result<Preview> {
        Preview::of(self.undo_rows(invocation, sender)?, PreviewLimits::FIRST)
    }

    pub(super) fn undo_rows(&self, invocation: &str, sender: &str) -> Result<Vec<Row>> {
        let Record { dir, plan } = Record::find(self, invocation, sender)?;
        let mut rows = UndoRows {
            dir: &dir,
            rows: Vec::new(),
            displaced: HashMap::new(),
            modes: HashMap::new(),
        };
        plan.steps.into_iter().rev().for_each(|step| rows.add(step.inverse()));
        Ok(rows.finish())
    }
}

impl Record {
    pub fn find(ledger: &Ledger, invocation: &str, sender: &str) -> Result<Self> {
        let dir = ledger.history().find(invocation, sender).ok_or_else(|| {
            let days = UNDO_LIFETIME.as_secs() / (24 * 60 * 60);
            Error::not_found(format!("`{sender}` has no file changes of `{invocation}` to undo"))
                .hint(format!("a change can be undone once, by its sender, for up to {days} days"))
        })?;
        Ok(Self { plan: stored::read(&dir.join(RECORD))?, dir })
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.plan.steps.iter().flat_map(Step::paths)
    }

    pub fn real_paths(&self) -> Vec<PathBuf> {
        let paths: BTreeSet<_> = self.paths().collect();
        paths.into_iter().map(|path| path::to_os(path).into_owned()).collect()
    }

    pub fn has_attachment(&self) -> bool {
        self.plan.inverse_attachment.is_some()
    }

    pub fn undo(self, ledger: &Ledger, receipt: &Receipt) -> Result<()> {
        self.check_databases().map_err(|error| error.at("cannot undo"))?;
        self.run_inverse(ledger, receipt).map_err(|error| match error.class {
            ErrorClass::Conflict => error.at("cannot undo").hint("undo the later changes first"),
            _ if receipt.is_open() => error,
            _ => error.at("cannot undo"),
        })
    }

    /// Checks that no database is in use, loses its log, or is given another's.
    fn check_databases(&self) -> Result<()> {
        let (steps, mut disk) = (&self.plan.steps, Disk::unguarded());
        let replaced = steps.iter().filter(|step| !matches!(step, Step::Retouch { .. }));
        let changed: HashSet<&str> = replaced.flat_map(Step::paths).collect();
        let moved_dirs = steps.iter().filter_map(|step| match step {
            Step::Move { to, item, hollow: false, .. } if item.stamp.is_dir() => Some(to.as_str()),
            _ => None,
        });
        in_use::require_idle(&mut disk, &changed, &moved_dirs.collect())?;
        for step in steps {
            let (path, old) = match step {
                Step::Move { from, item, .. } if !is_slot(from) => (from, &item.stamp),
                Step::Swap { path, outgoing, .. } => (path, &outgoing.stamp),
                Step::Overwrite { path, before, .. } => (path, before),
                _ => continue,
            };
            if old.kind() == FileKind::File {
                let staying = |beside: &str| (!changed.contains(beside)).then(|| beside.to_owned());
                in_use::require_no_leftovers(&mut disk, path, old.size, staying)?;
            }
        }
        Ok(())
    }

    fn run_inverse(self, ledger: &Ledger, receipt: &Receipt) -> Result<()> {
        let Plan { holdings, steps, inverse_attachment: attachment, .. } = self.plan;
        let inverse_attachment = ledger.check_attachment(attachment.as_deref())?;
        fs::rename(&self.dir, ledger.pending()).host_context(|| "cannot open the history")?;
        let owed = Some(receipt.id().to_owned());
        let plan =
            Plan { holdings, attachment, inverse_attachment, receipt: owed, ..Plan::default() };
        Transaction::open(ledger, ledger.pending(), plan)?.run(receipt, |this| {
            this.retouched = step::retouched_paths(&steps);
            this.fill_holdings().host_context(|| "cannot bring the old files back")?;
            let mut steps: Vec<_> = steps.into_iter().rev().map(Step::inverse).collect();
            let mut moved = HashMap::new();
            for step in &mut steps {
                step.rebind(&mut this.site, &mut moved).map_err(|cause| failure(&cause, step))?;
            }
            this.plan.steps = steps;
            Ok(())
        })
    }
}

/// Turns the steps of an undo into the rows of its preview.
struct UndoRows<'a> {
    /// The commit's directory, which holds the old content.
    dir: &'a Path,
    rows: Vec<Row>,
    /// What the steps so far have put into each slot, and the path that it came from.
    displaced: HashMap<String, (String, Stamp)>,
    /// The permissions of what arrives at each path.
    modes: HashMap<String, u32>,
}

impl UndoRows<'_> {
    fn add(&mut self, step: Step) {
        match step {
            Step::Move { from, to, item, .. } if is_slot(&to) => {
                self.displaced.insert(to, (from, item.stamp));
            }
            Step::Move { from, to, item, .. } => self.arrive(&from, &to, &item.stamp),
            Step::Swap { slot, path, incoming, outgoing } => {
                self.arrive(&slot, &path, &incoming.stamp);
                self.displaced.insert(slot, (path, outgoing.stamp));
            }
            Step::Append { path, short, long, .. } => {
                let mut row = Row::new(Action::Modify, &path);
                (row.change.old_size, row.change.new_size) = (Some(long.size), Some(short.size));
                (row.old, row.new) = (Side::Disk(path, long), Side::Shortened(short.size));
                self.rows.push(row);
            }
            Step::Retouch { path, old, new, .. } => {
                let mut row = Row::new(Action::Attributes, &path);
                row.change.show(old.mode, &new);
                self.rows.push(row);
            }
            Step::Overwrite { path, new_slot, before, after, .. } => {
                self.arrive(&new_slot, &path, &after);
                self.displaced.insert(new_slot, (path, before));
            }
            // The inverse of an `Rmdir` is a `Move`, so an undo has no `Rmdir` step.
            Step::Rmdir { .. } => {}
        }
    }

    fn arrive(&mut self, from: &str, path: &str, stamp: &Stamp) {
        let mut row = Row::new(Action::Move, path);
        self.modes.insert(path.to_owned(), stamp.permissions());
        row.change.new_size = (stamp.kind() == FileKind::File).then_some(stamp.size);
        match (self.displaced.remove(from), stamp.kind()) {
            (Some((origin, _)), _) => row.change.from = Some(origin),
            _ if !is_slot(from) => row.change.from = Some(from.to_owned()),
            (None, FileKind::Dir) => row.change.action = Action::Mkdir,
            (None, FileKind::Link) => {
                row.change.action = Action::Link;
                let target = fs::read_link(self.dir.join(from));
                row.change.link_target = target.ok().map(|target| path::to_text(&target));
            }
            (None, _) => {
                row.change.action = Action::Create;
                row.new = Side::Kept(self.dir.join(from), stamp.size);
            }
        }
        self.rows.push(row);
    }

    /// What stays in a slot is removed, or modified if a file comes back to its path.
    fn finish(mut self) -> Vec<Row> {
        let removed: HashSet<_> = self.displaced.values().map(|(path, _)| path).collect();
        self.rows.retain(|Row { change, .. }| {
            change.action != Action::Attributes || !removed.contains(&change.path)
        });
        let created: HashMap<_, _> = (self.rows.iter().enumerate())
            .filter(|(_, row)| row.change.action == Action::Create)
            .map(|(index, row)| (row.change.path.clone(), index))
            .collect();
        for (path, stamp) in self.displaced.into_values() {
            let is_file = stamp.kind() == FileKind::File;
            let index = created.get(&path).copied().filter(|_| is_file).unwrap_or_else(|| {
                self.rows.push(Row::new(Action::Remove, &path));
                self.rows.len() - 1
            });
            let row = &mut self.rows[index];
            if row.change.action == Action::Create {
                row.change.action = Action::Modify;
                let mode = self.modes.get(&path).copied();
                row.change
                    .show(Some(stamp.permissions()), &Attributes { mode, ..Attributes::default() });
            }
            if is_file {
                (row.change.old_size, row.old) = (Some(stamp.size), Side::Disk(path, stamp));
            }
        }
        self.rows
    }
}

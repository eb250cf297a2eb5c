//! One commit or undo, from its plan to its place in the history. The caller holds the lock.
//!
//! The name of the plan's file is the transaction's state, and tells recovery what to do.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use neuron_core::{Context, Error, ErrorClass, Result};
use serde::{Deserialize, Serialize};

use super::planner::{self, Planner};
use super::site::Site;
use super::step::{self, Step};
use super::{HOLDING_PREFIX, Ledger, Progress, copy, history, stored};
use crate::changes::Changes;
use crate::limits::MAX_UNDO_BYTES;
use crate::{disk, path, staging};

/// Some steps may be done: take them back.
const PLANNED: &str = "planned.json";
/// All steps are done: finish.
const COMMITTED: &str = "committed.json";
/// A finished commit: file it in the history. It is also there while that commit is being undone.
const RECORD: &str = "record.json";

#[derive(Default, Serialize, Deserialize)]
struct Plan {
    /// Its name in the history; none if it cannot be undone.
    name: Option<String>,
    holdings: Vec<String>,
    steps: Vec<Step>,
    attachment: Option<String>,
    inverse_attachment: Option<String>,
}

pub(super) struct Transaction<'l> {
    ledger: &'l Ledger,
    pub site: Site,
    plan: Plan,
}

pub(super) fn conflict(path: &str) -> Error {
    Error::new(ErrorClass::Conflict, format!("`{path}` has changed meanwhile; nothing was written"))
        .hint("call again, to work on the files as they are now")
}

fn failure(cause: &io::Error, step: &Step) -> Error {
    let path = step.paths().next().unwrap_or_default();
    if step::is_conflict(cause) {
        return conflict(path);
    }
    Error::host(format!("cannot change `{path}`: {cause}; nothing was written"))
}

impl<'l> Transaction<'l> {
    pub fn commit(ledger: &'l Ledger, changes: Changes, key: String) -> Result<()> {
        let Changes { mut edits, staging } = changes;
        planner::check(&mut edits)?;
        let attachment = edits.attachment.take();
        let inverse_attachment = ledger.check_attachment(attachment.as_deref())?;
        staging.move_to(&ledger.pending()).host_context(|| "cannot begin the commit")?;
        Self::open(ledger, Plan::default())?.run(|this| {
            let (steps, bytes) = Planner::plan(this, &edits).map_err(|cause| {
                if disk::is_misplaced(&cause) {
                    return conflict(edits.placed.keys().next().map_or("", |path| path));
                }
                Error::host(format!("cannot prepare the commit: {cause}; nothing was written"))
            })?;
            let too_much_to_copy = bytes > MAX_UNDO_BYTES && !this.site.holdings.is_empty();
            let undoable = !steps.is_empty() && !too_much_to_copy;
            let name = undoable.then(|| history::name(ledger.now_us(), bytes, &key));
            let holdings = this.site.holdings.clone();
            this.plan = Plan { name, holdings, steps, attachment, inverse_attachment };
            Ok(())
        })
    }

    pub fn undo(ledger: &'l Ledger, kept: &Path) -> Result<Vec<PathBuf>> {
        let record: Plan = stored::read(&kept.join(RECORD))?;
        let paths: BTreeSet<_> = record.steps.iter().flat_map(Step::paths).collect();
        let paths = paths.into_iter().map(|path| path::to_os(path).into_owned()).collect();
        let undone = Self::run_inverse(ledger, kept, record);
        undone.map(|()| paths).map_err(|error| match error.class {
            ErrorClass::Conflict => error.at("cannot undo").hint("undo the later changes first"),
            _ => error.at("cannot undo"),
        })
    }

    fn run_inverse(ledger: &'l Ledger, kept: &Path, record: Plan) -> Result<()> {
        let Plan { holdings, steps, inverse_attachment: attachment, .. } = record;
        let inverse_attachment = ledger.check_attachment(attachment.as_deref())?;
        fs::rename(kept, ledger.pending()).host_context(|| "cannot open the history")?;
        Self::open(ledger, Plan { holdings, attachment, inverse_attachment, ..Plan::default() })?
            .run(|this| {
                this.fill_holdings().host_context(|| "cannot bring the old files back")?;
                let mut steps: Vec<_> = steps.into_iter().rev().map(Step::inverse).collect();
                let mut moved = HashMap::new();
                for step in &mut steps {
                    step.rebind(&mut this.site, &mut moved)
                        .map_err(|cause| failure(&cause, step))?;
                }
                this.plan.steps = steps;
                Ok(())
            })
    }

    pub fn recover(ledger: &'l Ledger) -> Result<()> {
        let pending = ledger.pending();
        let state = [COMMITTED, PLANNED].into_iter().find(|name| pending.join(name).exists());
        let recovered = || {
            let plan = state.map(|name| stored::read(&pending.join(name))).transpose()?;
            let mut this = Self::open(ledger, plan.unwrap_or_default())?;
            if state == Some(COMMITTED) {
                this.attach()?;
                this.finish()
            } else {
                this.abort(usize::MAX)
            }
            .host_context(|| format!("in `{}`", pending.display()))
        };
        recovered().map_err(|error: Error| error.at("cannot recover an interrupted commit"))
    }

    fn open(ledger: &'l Ledger, plan: Plan) -> Result<Self> {
        let mut site = Site::new(&ledger.pending()).host_context(|| "cannot open the commit")?;
        site.holdings.clone_from(&plan.holdings);
        Ok(Self { ledger, site, plan })
    }

    /// Lets `prepare` complete the plan, then carries it out or takes it back.
    fn run(mut self, prepare: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.ledger.report(Progress::Began);
        let mut begun = 0;
        let outcome = prepare(&mut self).and_then(|()| self.execute(&mut begun));
        match &outcome {
            // The change stands. If tidying up fails, the next recovery does it or says why not.
            Ok(()) => drop(self.finish()),
            Err(error) => self.abort(begun).host_context(|| {
                format!("a commit failed ({error}) and could not yet be taken back")
            })?,
        }
        outcome
    }

    fn execute(&mut self, begun: &mut usize) -> Result<()> {
        self.save_plan().host_context(|| "cannot save the commit's plan; nothing was written")?;
        self.ledger.report(Progress::Planned);
        for step in &mut self.plan.steps {
            *begun += 1;
            step.apply(&mut self.site).map_err(|cause| failure(&cause, step))?;
            self.ledger.report(Progress::Stepped);
        }
        // An append learns its file's new time only by being done, and undo will need that.
        let appended = matches!(self.plan.steps.last(), Some(Step::Append { cut: false, .. }));
        (if appended { self.save_plan() } else { self.site.syncer.finish() })
            .and_then(|()| self.change_state(PLANNED, COMMITTED))
            .host_context(|| "cannot make the commit durable; nothing was written")?;
        self.ledger.report(Progress::Committed);
        self.attach().inspect_err(|_| {
            // The commit is about to be taken back, and a part of the attachment may be in.
            if let Some(inverse) = &self.plan.inverse_attachment {
                let _ = self.ledger.attachments.apply(inverse);
            }
        })
    }

    fn attach(&self) -> Result<()> {
        if let Some(data) = &self.plan.attachment {
            self.ledger.attachments.apply(data)?;
            self.ledger.report(Progress::Attached);
        }
        Ok(())
    }

    /// Takes back the first `begun` steps.
    fn abort(&mut self, begun: usize) -> io::Result<()> {
        if self.site.own(COMMITTED).exists() {
            self.change_state(COMMITTED, PLANNED)?;
        }
        for step in self.plan.steps.iter().take(begun).rev() {
            match step.revert(&mut self.site) {
                // The directory that it would return to has been deleted since.
                Err(cause) if disk::is_misplaced(&cause) => {}
                reverted => reverted?,
            }
            self.ledger.report(Progress::Reverted);
        }
        self.site.syncer.finish()?;
        self.remove_holdings()?;
        self.ledger.report(Progress::Cleared);
        if !self.site.own(RECORD).exists() {
            return self.ledger.dispose(&self.ledger.pending());
        }
        ignore_missing(fs::remove_file(self.site.own(PLANNED)))?;
        let record: Plan = stored::read(&self.site.own(RECORD)).map_err(io::Error::other)?;
        self.file_away(record.name.as_deref())
    }

    fn finish(&mut self) -> io::Result<()> {
        // Without room for what was displaced, the commit stands but cannot be undone.
        if self.plan.name.is_some() && self.drain_holdings().is_err() {
            self.plan.name = None;
        }
        self.remove_holdings()?;
        self.ledger.report(Progress::Cleared);
        if self.plan.name.is_some() {
            fs::rename(self.site.own(COMMITTED), self.site.own(RECORD))?;
        }
        self.file_away(self.plan.name.as_deref())?;
        if self.plan.attachment.is_some() {
            // Or a power cut could have it applied again, over later writes.
            File::open(&self.ledger.dir)?.sync_all()?;
        }
        Ok(())
    }

    fn file_away(&self, name: Option<&str>) -> io::Result<()> {
        let Some(name) = name else { return self.ledger.dispose(&self.ledger.pending()) };
        staging::create_private(&self.ledger.history())?;
        fs::rename(self.ledger.pending(), self.ledger.history().join(name))
    }

    /// Makes the slots durable, and then the plan that speaks of them.
    fn save_plan(&mut self) -> io::Result<()> {
        let site = &mut self.site;
        for dir in [path::parent(&site.home).to_owned()].into_iter().chain(site.holdings.clone()) {
            ignore_missing(site.dirty(&dir))?;
        }
        site.syncer.finish()?;
        stored::write(&site.own(PLANNED), &self.plan)?;
        File::open(site.own("."))?.sync_all()
    }

    fn change_state(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.site.own(from), self.site.own(to))?;
        File::open(self.site.own("."))?.sync_all()
    }

    /// The holding directory for the file system of `dir`; none if that is the ledger's own.
    pub fn holding_for(&mut self, dir: &str) -> io::Result<Option<usize>> {
        let Site { disk, home, holdings, .. } = &mut self.site;
        let mount = disk.dir(dir)?.mount();
        if disk.dir(home)?.mount() == mount {
            return Ok(None);
        }
        for (index, holding) in holdings.iter().enumerate() {
            if disk.dir(holding)?.mount() == mount {
                return Ok(Some(index));
            }
        }
        let name = format!("{HOLDING_PREFIX}{}", staging::unique_name());
        holdings.push(path::join(dir, &name));
        // Recorded before it exists, so that a crash cannot leave it behind.
        self.plan.holdings.clone_from(holdings);
        self.save_plan()?;
        self.create_holding(self.plan.holdings.len() - 1).map(Some)
    }

    fn create_holding(&mut self, index: usize) -> io::Result<usize> {
        let holding = self.site.holdings[index].clone();
        self.site.dirty(path::parent(&holding))?;
        fs::DirBuilder::new().mode(0o700).create(path::to_os(&holding))?;
        Ok(index)
    }

    /// Copies what a commit displaced on other file systems into its own directory.
    fn drain_holdings(&mut self) -> io::Result<()> {
        let site = &mut self.site;
        for holding in &self.plan.holdings {
            for entry in fs::read_dir(path::to_os(holding)).into_iter().flatten() {
                let entry = entry?;
                copy::entry(&entry.path(), &site.own(entry.file_name()), &mut site.syncer)?;
            }
            site.dirty(&site.home.clone())?;
        }
        site.syncer.finish()
    }

    /// Copies it back, for an undo.
    fn fill_holdings(&mut self) -> io::Result<()> {
        if self.plan.holdings.is_empty() {
            return Ok(());
        }
        self.save_plan()?;
        for index in 0..self.plan.holdings.len() {
            self.create_holding(index)?;
        }
        for entry in fs::read_dir(self.site.own("."))? {
            let entry = entry?;
            let slot = self.site.os_path(&path::to_text(&entry.file_name()));
            if slot != self.site.own(entry.file_name()) {
                copy::entry(&entry.path(), &slot, &mut self.site.syncer)?;
            }
        }
        Ok(())
    }

    fn remove_holdings(&self) -> io::Result<()> {
        (self.plan.holdings.iter())
            .try_for_each(|holding| ignore_missing(fs::remove_dir_all(path::to_os(holding))))
    }
}

fn ignore_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|cause| if disk::is_misplaced(&cause) { Ok(()) } else { Err(cause) })
}

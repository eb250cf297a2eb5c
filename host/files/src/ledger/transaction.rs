//! One commit or undo, from its plan to its place in the history. The caller holds the lock.
//!
//! The name of the plan's file is the transaction's state, and tells recovery what to do.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use neuron_core::{Context, Error, ErrorClass, Result};
use serde::{Deserialize, Serialize};

use super::attachments::undecided;
use super::planner::Planner;
use super::site::Site;
use super::step::{self, Step};
use super::{Ledger, Progress, Receipt, Verdict, check, stored};
use crate::changes::Changes;
use crate::limits::MAX_UNDO_BYTES;
use crate::{disk, path, staging};

/// Some steps may be done: take them back.
pub(super) const PLANNED: &str = "planned.json";
/// All steps are done: finish. If a shared attachment decides the commit, ask it first.
pub(super) const COMMITTED: &str = "committed.json";
/// A finished commit: file it in the history. It is also there while that commit is being undone.
pub(super) const RECORD: &str = "record.json";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Plan {
    /// Its path in the history; none if it cannot be undone.
    pub name: Option<String>,
    pub holdings: Vec<String>,
    pub steps: Vec<Step>,
    pub attachment: Option<String>,
    pub inverse_attachment: Option<String>,
    /// The id under which a shared attachment decides whether the change stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit_id: Option<String>,
    /// The receipt to mark once the change stands.
    pub receipt: Option<String>,
}

impl Plan {
    /// The plan of the unfinished transaction in `dir`, and whether it passed its commit point.
    pub fn unfinished(dir: &Path) -> Result<(Self, bool)> {
        match [COMMITTED, PLANNED].into_iter().find(|name| dir.join(name).exists()) {
            Some(state) => Ok((stored::read(&dir.join(state))?, state == COMMITTED)),
            None => Ok((Self::default(), false)),
        }
    }
}

pub(super) struct Transaction<'l> {
    ledger: &'l Ledger,
    dir: PathBuf,
    pub site: Site,
    pub plan: Plan,
    /// The paths whose permissions or times it sets.
    pub retouched: HashSet<String>,
    /// Whether the plan has changed since it was saved.
    is_amended: bool,
}

pub(super) fn conflict(path: &str) -> Error {
    Error::new(ErrorClass::Conflict, format!("`{path}` has changed meanwhile; nothing was written"))
        .hint("call again, to work on the files as they are now")
}

pub(super) fn failure(cause: &io::Error, step: &Step) -> Error {
    let path = step.paths().next().unwrap_or_default();
    if step::is_conflict(cause) {
        return conflict(path);
    }
    let error = Error::host(format!("cannot change `{path}`: {cause}; nothing was written"));
    match cause.kind() {
        io::ErrorKind::ResourceBusy => {
            error.hint("a mount point can be written to, but not moved, removed or replaced")
        }
        _ => error,
    }
}

impl<'l> Transaction<'l> {
    pub fn commit(
        ledger: &'l Ledger,
        changes: Changes,
        invocation: &str,
        sender: &str,
        receipt: &Receipt,
    ) -> Result<()> {
        let Changes { mut edits, staging } = changes;
        check::check(&mut edits)?;
        let attachment = edits.attachment.take();
        let inverse_attachment = ledger.check_attachment(attachment.as_deref())?;
        staging.move_to(&ledger.pending()).host_context(|| "cannot begin the commit")?;
        Self::open(ledger, ledger.pending(), Plan::default())?.run(receipt, |this| {
            this.retouched = edits.retouched.keys().chain(edits.unlocked.keys()).cloned().collect();
            let planned =
                this.unpin(&mut edits).and_then(|pinned| Planner::plan(this, &edits, &pinned));
            let (steps, bytes) = planned.map_err(|cause| {
                if disk::is_misplaced(&cause) {
                    return conflict(edits.placed.keys().next().map_or("", |path| path));
                }
                Error::host(format!("cannot prepare the commit: {cause}; nothing was written"))
            })?;
            let too_much_to_copy = bytes > MAX_UNDO_BYTES && !this.site.holdings.is_empty();
            let undoable = !steps.is_empty() && !too_much_to_copy;
            let kept_bytes = steps.iter().map(Step::stored_bytes).fold(bytes, u64::saturating_add);
            let kept_bytes = [&attachment, &inverse_attachment]
                .into_iter()
                .flatten()
                .fold(kept_bytes, |sum, data| sum.saturating_add(data.len() as u64));
            let name = undoable.then(|| ledger.history().name(invocation, sender, kept_bytes));
            let (holdings, receipt) = (this.site.holdings.clone(), Some(receipt.id().to_owned()));
            this.plan = Plan {
                name,
                holdings,
                steps,
                attachment,
                inverse_attachment,
                commit_id: None,
                receipt,
            };
            Ok(())
        })
    }

    pub fn open(ledger: &'l Ledger, dir: PathBuf, plan: Plan) -> Result<Self> {
        let mut site = Site::new(&dir).host_context(|| "cannot open the commit")?;
        site.holdings.clone_from(&plan.holdings);
        Ok(Self {
            ledger,
            dir,
            site,
            retouched: step::retouched_paths(&plan.steps),
            plan,
            is_amended: false,
        })
    }

    /// Finishes an interrupted transaction that passed its commit point, or else takes it back.
    pub fn recover(&mut self, is_committed: bool) -> Result<()> {
        let failed = |cause: io::Error| Error::host(cause.to_string());
        let stands = match self.plan.commit_id.clone() {
            _ if !is_committed => false,
            Some(id) => self.accept(self.ledger.attachments.shared()?.resolve(&id)?).is_ok(),
            None => self.attach().map(|()| true)?,
        };
        if !stands {
            return self.abort(usize::MAX).map_err(failed);
        }
        // If finishing fails, a later attempt must not apply the attachment over later writes.
        if self.plan.attachment.take().is_some() {
            (self.plan.commit_id, self.is_amended) = (None, true);
        }
        self.finish().map_err(failed)
    }

    /// Lets `prepare` complete the plan, then carries it out or takes it back.
    pub fn run(
        mut self,
        receipt: &Receipt,
        prepare: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.ledger.report(Progress::Began);
        let mut begun = 0;
        let mut outcome = prepare(&mut self).and_then(|()| self.execute(&mut begun));
        if let (Ok(()), Plan { commit_id: Some(id), attachment: Some(data), .. }) =
            (&outcome, &self.plan)
        {
            let inverse = self.plan.name.as_ref().and(self.plan.inverse_attachment.as_deref());
            // Without a verdict, the files stay as they are until recovery has one.
            let verdict = self.ledger.attachments.shared()?.commit(id, data, inverse);
            outcome =
                self.accept(verdict.map_err(undecided).inspect_err(|_| receipt.leave_open())?);
        }
        match &outcome {
            // The change is permanent. If tidying up fails, the next recovery does it or says why
            // not.
            Ok(()) => drop(self.finish()),
            Err(error) => self.abort(begun).host_context(|| {
                format!("a commit failed ({error}) and could not yet be taken back")
            })?,
        }
        outcome
    }

    fn accept(&mut self, verdict: Verdict) -> Result<()> {
        match verdict {
            Verdict::Refused(error) => return Err(error),
            Verdict::Applied { inverse: None } => {}
            Verdict::Applied { inverse } => {
                (self.plan.inverse_attachment, self.is_amended) = (inverse, true)
            }
        }
        self.ledger.report(Progress::Attached);
        Ok(())
    }

    fn execute(&mut self, begun: &mut usize) -> Result<()> {
        self.plan.commit_id =
            self.plan.attachment.as_ref().and_then(|_| self.ledger.attachments.commit_id());
        self.save_plan().host_context(|| "cannot save the commit's plan; nothing was written")?;
        self.ledger.report(Progress::Planned);
        for step in &mut self.plan.steps {
            *begun += 1;
            step.apply(&mut self.site).map_err(|cause| failure(&cause, step))?;
            self.ledger.report(Progress::Stepped);
        }
        let learnt = self.plan.steps.iter().any(Step::learns);
        (if learnt { self.save_plan() } else { self.site.syncer.finish() })
            .and_then(|()| self.change_state(PLANNED, COMMITTED))
            .host_context(|| "cannot make the commit durable; nothing was written")?;
        self.ledger.report(Progress::Committed);
        if self.plan.commit_id.is_some() {
            return Ok(());
        }
        self.attach().inspect_err(|_| {
            // The commit is about to be taken back, and the attachment may be partly applied.
            if let Some(inverse) = &self.plan.inverse_attachment {
                let _ = self.ledger.attachments.local().and_then(|local| local.apply(inverse));
            }
        })
    }

    fn attach(&self) -> Result<()> {
        if let Some(data) = &self.plan.attachment {
            self.ledger.attachments.local()?.apply(data)?;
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
                // The directory that the entry would return to has been deleted since.
                Err(cause) if disk::is_misplaced(&cause) => {}
                Err(cause) => {
                    let path = step.paths().next().unwrap_or_default();
                    return Err(io::Error::other(format!("cannot restore `{path}`: {cause}")));
                }
                Ok(()) => {}
            }
            self.ledger.report(Progress::Reverted);
        }
        self.site.syncer.finish()?;
        self.remove_holdings()?;
        self.ledger.report(Progress::Cleared);
        if !self.site.own(RECORD).exists() {
            return self.ledger.dispose(&self.dir);
        }
        ignore_missing(fs::remove_file(self.site.own(PLANNED)))?;
        let record: Plan = stored::read(&self.site.own(RECORD)).map_err(io::Error::other)?;
        self.file_away(record.name.as_deref())
    }

    fn finish(&mut self) -> io::Result<()> {
        if self.is_amended {
            stored::write(&self.site.own(COMMITTED), &self.plan)?;
        }
        if let Some(receipt) = &self.plan.receipt {
            self.ledger.mark_applied(receipt)?;
        }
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
            // Flush, or after a power cut the attachment could be applied again, over later writes.
            File::open(&self.ledger.dir)?.sync_all()?;
        }
        Ok(())
    }

    fn file_away(&self, name: Option<&str>) -> io::Result<()> {
        let Some(name) = name else { return self.ledger.dispose(&self.dir) };
        let kept = self.ledger.history().path(name);
        kept.parent().map_or(Ok(()), staging::create_private)?;
        fs::rename(&self.dir, kept)
    }

    /// Makes the slots durable, and then the plan that speaks of them.
    pub fn save_plan(&mut self) -> io::Result<()> {
        let site = &mut self.site;
        for dir in [path::parent(&site.home).to_owned()].into_iter().chain(site.holdings.clone()) {
            ignore_missing(site.dirty(&dir))?;
        }
        site.syncer.finish()?;
        stored::write(&site.own(PLANNED), &self.plan)
    }

    fn change_state(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.site.own(from), self.site.own(to))?;
        File::open(self.site.own("."))?.sync_all()
    }
}

pub(super) fn ignore_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|cause| if disk::is_misplaced(&cause) { Ok(()) } else { Err(cause) })
}

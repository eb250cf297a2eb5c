//! Settling what a dead process left half done.
//!
//! A transaction that cannot be settled, perhaps because a folder has become read-only, is set
//! aside. Every later recovery tries it again, and until then it blocks only its own paths.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use neuron_core::{Context, Error, ErrorClass, Result};
use serde::{Deserialize, Serialize};

use super::attachments::undecided;
use super::step::Step;
use super::transaction::{Plan, Transaction, ignore_missing};
use super::{Ledger, LedgerLock, Progress, Receipt, Verdict, stored};
use crate::{path, staging};

/// A transaction that recovery could not settle.
pub(super) struct Stuck {
    /// None if it cannot be read, and so might concern anything.
    plan: Option<Plan>,
    error: Error,
}

/// Says that an attachment is being applied without files, and so without a plan.
#[derive(Serialize, Deserialize)]
struct Intent {
    receipt: String,
    /// Of a local attachment.
    inverse: String,
    /// Of a shared attachment.
    #[serde(skip_serializing_if = "Option::is_none")]
    commit_id: Option<String>,
}

impl Stuck {
    /// Fails if a change to `paths` could be mixed up with this transaction.
    pub fn require_apart<'a>(
        &self,
        mut paths: impl Iterator<Item = &'a str>,
        has_attachment: bool,
    ) -> Result<()> {
        let overlaps = self.plan.as_ref().is_none_or(|plan| {
            let own: HashSet<_> = plan.steps.iter().flat_map(Step::paths).collect();
            let above: HashSet<_> = own.iter().flat_map(|own| path::ancestors(own)).collect();
            (has_attachment && plan.attachment.is_some())
                || paths.any(|path| {
                    own.contains(path)
                        || above.contains(path)
                        || path::ancestors(path).any(|dir| own.contains(dir))
                })
        });
        if overlaps { Err(self.error.clone()) } else { Ok(()) }
    }
}

impl Ledger {
    /// Finishes or takes back what a dead process left half done, and removes its staged bytes.
    ///
    /// It never waits: a live holder of the lock has recovered already. An error says what to
    /// repair, and concerns only the commits and undos that would touch the same paths.
    pub fn recover(&self) -> Result<()> {
        staging::sweep(&self.staging_area);
        if self.unfinished().is_empty() && !self.intent().exists() {
            return Ok(());
        }
        let Some(lock) = self.try_lock()? else { return Ok(()) };
        lock.recover()?.into_iter().next().map_or(Ok(()), |stuck| Err(stuck.error))
    }

    /// The ids of the receipts whose outcome recovery has yet to decide.
    pub(super) fn unsettled_receipts(&self) -> Result<HashSet<String>> {
        let intent = stored::read(&self.intent()).ok().map(|intent: Intent| intent.receipt);
        let mut ids = HashSet::from_iter(intent);
        // Read `pending/` before `stuck/`, so that a transaction which moves meanwhile is seen in
        // one of them.
        ids.extend(Plan::unfinished(&self.pending())?.0.receipt);
        for dir in self.stuck_dirs() {
            ids.extend(Plan::unfinished(&dir)?.0.receipt);
        }
        Ok(ids)
    }

    /// The directories of the unfinished transactions, newest first.
    fn unfinished(&self) -> Vec<PathBuf> {
        let pending = Some(self.pending()).filter(|pending| pending.exists());
        pending.into_iter().chain(self.stuck_dirs()).collect()
    }

    fn stuck_dirs(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.dir.join("stuck")).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).collect()
    }

    fn intent(&self) -> PathBuf {
        self.dir.join("intent.json")
    }
}

impl LedgerLock {
    /// Settles all that it can, and returns the rest.
    pub(super) fn recover(&self) -> Result<Vec<Stuck>> {
        self.settle_intent()?;
        let mut stuck = Vec::new();
        for mut dir in self.ledger.unfinished() {
            let Err(cause) = self.settle(&dir) else { continue };
            if dir == self.ledger.pending() && dir.exists() {
                dir = self.set_aside().map_err(|error| error.at(&cause))?;
            }
            let mut error = cause.at("cannot recover an interrupted commit");
            if error.class != ErrorClass::Unavailable {
                error = error.hint(format!(
                    "repair that, usually by making the folder writable or freeing space; the next \
                     command then recovers. Until then, `{}` holds the displaced files",
                    dir.display()
                ));
            }
            stuck.push(Stuck { plan: Plan::unfinished(&dir).ok().map(|(plan, _)| plan), error });
        }
        Ok(stuck)
    }

    fn settle(&self, dir: &Path) -> Result<()> {
        let (plan, is_committed) = Plan::unfinished(dir)?;
        Transaction::open(&self.ledger, dir.to_owned(), plan)?.recover(is_committed)
    }

    fn set_aside(&self) -> Result<PathBuf> {
        let area = self.ledger.dir.join("stuck");
        let dir = area.join(staging::unique_name());
        (staging::create_private(&area).and_then(|()| fs::rename(self.ledger.pending(), &dir)))
            .host_context(|| format!("cannot move the commit to `{}`", area.display()))?;
        Ok(dir)
    }

    /// Applies an attachment that is atomic by itself, with no flush of the ledger's own.
    pub(super) fn apply_alone(&self, data: &str, receipt: &Receipt) -> Result<()> {
        let ledger = &self.ledger;
        let commit_id = ledger.attachments.commit_id();
        let inverse =
            if commit_id.is_some() { String::new() } else { ledger.attachments.check(data)? };
        let intent = Intent { receipt: receipt.id().to_owned(), inverse, commit_id };
        (stored::encode(&intent).and_then(|intent| fs::write(ledger.intent(), intent)))
            .host_context(|| "cannot begin the commit")?;
        ledger.report(Progress::Planned);
        let applied = match &intent.commit_id {
            None => ledger.attachments.local()?.apply(data),
            Some(id) => match ledger.attachments.shared()?.commit(id, data, None) {
                Ok(Verdict::Applied { .. }) => Ok(()),
                Ok(Verdict::Refused(error)) => Err(error),
                Err(cause) => {
                    receipt.leave_open();
                    return Err(undecided(cause));
                }
            },
        };
        applied.inspect_err(|_| drop(fs::remove_file(ledger.intent())))?;
        ledger.report(Progress::Attached);
        // The change is permanent. If marking the receipt fails, the next recovery does it.
        let _ = ledger.mark_applied(receipt.id()).and_then(|()| fs::remove_file(ledger.intent()));
        Ok(())
    }

    /// Finds out whether an interrupted attachment was applied. A local one was if its inverse now
    /// passes the check. Nothing is applied here, so an intent file that reappears after a power
    /// cut cannot overwrite later writes.
    fn settle_intent(&self) -> Result<()> {
        let (ledger, file) = (&self.ledger, self.ledger.intent());
        if !file.exists() {
            return Ok(());
        }
        let is_applied = |intent: &Intent| -> Result<bool> {
            Ok(match &intent.commit_id {
                None => ledger.attachments.check(&intent.inverse).is_ok(),
                Some(id) => {
                    matches!(ledger.attachments.shared()?.resolve(id)?, Verdict::Applied { .. })
                }
            })
        };
        let applied = match stored::read::<Intent>(&file) {
            Ok(intent) if is_applied(&intent)? => Some(intent),
            _ => None,
        };
        (applied.map_or(Ok(()), |intent| ledger.mark_applied(&intent.receipt)))
            .and_then(|()| ignore_missing(fs::remove_file(&file)))
            .host_context(|| format!("cannot settle `{}`", file.display()))
    }
}

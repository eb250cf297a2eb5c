//! Making a change and its audit entries atomic: both happen, or neither.
//!
//! The entries are first saved in a file, with a way to tell afterwards whether the change was
//! made. Whoever finds that file, after a crash too, audits the change or drops the entries.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use neuron_core::{Context, Result};
use neuron_store::AuditEvent;
use neuron_workspace::{Lock, disk};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Directories, layout, versions};
use crate::catalogue::{Catalogue, Life, Record};
use crate::random_id;

/// The extension of a change that may or may not have been made.
const PENDING: &str = "pending";
/// The extension of a change that was made, whose entries the audit log could not take yet.
const UNAUDITED: &str = "unaudited";

/// A change that is about to be made, as the audit log will tell it.
#[derive(Serialize, Deserialize)]
pub(super) struct Change {
    #[serde(flatten)]
    pub(super) record: Record,
    pub(super) proof: Proof,
}

/// What is true on disk once a change is made, and not before.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Proof {
    /// The neuron's state file has this [`Life::change_id`].
    StateFile(Option<String>),
    /// The neuron's directory is at this place beneath `state/removed/`.
    Removed { kept_at: PathBuf, purge: bool },
    /// The key with this fingerprint has become the signing key.
    SigningKey(String),
}

impl Directories {
    pub(super) fn has_unsettled_changes(&self) -> bool {
        disk::names_in(&layout::changes(&self.workspace)).is_ok_and(|names| !names.is_empty())
    }

    /// The workspace's lock, with what its last holder left behind settled.
    pub(super) fn lock(&self) -> Result<Lock> {
        self.workspace.lock().inspect(|lock| self.settle_all(lock))
    }

    /// As [`Self::lock`], for calls and listings, which must go on without it.
    pub(super) fn lock_briefly(&self) -> Option<Lock> {
        self.workspace.lock_briefly().inspect(|lock| self.settle_all(lock))
    }

    /// Makes a change by running `act`, and tells the index and the audit log.
    pub(super) fn commit(
        &self,
        change: &Change,
        lock: &Lock,
        act: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let file = self.save_change(change)?;
        let made = self.reindexing(change.record.neuron.as_deref().unwrap_or_default(), act);
        made.and(self.settle(&file, change, false, lock))
    }

    pub(super) fn save_change(&self, change: &Change) -> Result<PathBuf> {
        let dir = layout::changes(&self.workspace);
        disk::create_dir(&dir)?;
        let name = format!("{}-{}.{PENDING}", Timestamp::now().as_nanosecond(), random_id()?);
        let json = serde_json::to_vec(change).host_context(|| "cannot encode a change")?;
        disk::replace(&dir.join(&name), &json)?;
        Ok(dir.join(name))
    }

    pub(super) fn settle_all(&self, lock: &Lock) {
        let dir = layout::changes(&self.workspace);
        for file in disk::names_in(&dir).unwrap_or_default().iter().map(|name| dir.join(name)) {
            let settled = disk::read(&file).and_then(|bytes| {
                let change = serde_json::from_slice(&bytes.unwrap_or_default()).ok();
                match change.filter(|_| file.extension().is_some()) {
                    Some(change) => self.settle(&file, &change, true, lock),
                    // The crash came while it was being written, so nothing was changed.
                    None => disk::remove_file(&file),
                }
            });
            if let Err(error) = settled {
                tracing::warn!(%error, "an interrupted change is not settled yet");
            }
        }
    }

    /// Audits the change if it stands, and removes its file. Safe to repeat from any point.
    pub(super) fn settle(
        &self,
        file: &Path,
        change: &Change,
        after_crash: bool,
        lock: &Lock,
    ) -> Result<()> {
        let is_pending = file.extension().is_some_and(|extension| extension == PENDING);
        if is_pending && after_crash {
            self.mark_changed();
        }
        if is_pending && !self.stands(change, lock)? {
            return disk::remove_file(file);
        }
        let audited = self.audit_change(&change.record, after_crash);
        if is_pending && audited.is_err() {
            // Record now that the change was made, since later changes may erase the proof.
            disk::rename(file, &file.with_extension(UNAUDITED))?;
        }
        if let (true, Proof::Removed { kept_at, purge: true }) = (is_pending, &change.proof) {
            disk::remove_dir(&layout::removed(&self.workspace).join(kept_at))?;
        }
        audited.and_then(|()| disk::remove_file(file))
    }

    /// Completes or clears away a change of version that was interrupted.
    pub(super) fn finish_swap(&self, name: &str, dir: &Path, lock: &Lock) -> Result<()> {
        if !versions::finish_swap(dir, lock)? {
            return Ok(());
        }
        self.mark_changed();
        let event = AuditEvent::new("neuron.recovered", self.clock.now()).neuron(name);
        let detail = json!({ "from": "an interrupted change of version" });
        self.audit(event.detail(detail))
    }

    fn stands(&self, change: &Change, lock: &Lock) -> Result<bool> {
        match &change.proof {
            Proof::SigningKey(key) => self.workspace.has_signed_with(key),
            Proof::Removed { kept_at, .. } => {
                Ok(layout::removed(&self.workspace).join(kept_at).exists())
            }
            Proof::StateFile(id) => {
                let name = change.record.neuron.as_deref().unwrap_or_default();
                let Some(directory) = self.directory(name) else { return Ok(false) };
                self.finish_swap(name, &directory.path, lock)?;
                let life = Life::read(&directory.path, change.record.at)?;
                Ok(life.is_some_and(|life| life.change_id == *id))
            }
        }
    }

    fn audit_change(&self, record: &Record, after_crash: bool) -> Result<()> {
        for ((name, _), event) in record.events.iter().zip(record.entries()) {
            let record = |audit: std::sync::Arc<neuron_store::Audit>| match after_crash {
                true => audit.record_once(event),
                false => audit.record(event),
            };
            self.workspace.audit().and_then(record).map_err(|error| {
                error.at(format_args!("`{name}` took effect, but is not in the audit log yet"))
            })?;
        }
        Ok(())
    }
}

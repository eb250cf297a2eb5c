//! The commits that can be undone. Each is a directory whose path says all that finding and
//! expiring it needs: `SENDER/TIME-BYTES-UNIQUE-KEY`.
//!
//! Commits of format 1 lie at the top, with no sender. Only their age expires them.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use super::Ledger;
use crate::limits::{
    ASSURED_UNDO_BYTES, MAX_TOTAL_UNDO_BYTES, MAX_UNDO_BYTES, MAX_UNDO_COMMITS, UNDO_LIFETIME,
};

/// How often a commit also expires the old commits of other senders.
const SWEEP_INTERVAL: Duration = Duration::from_hours(1);

pub(super) struct History<'l> {
    ledger: &'l Ledger,
    dir: PathBuf,
}

struct Kept {
    at_us: i64,
    bytes: u64,
    path: PathBuf,
}

impl<'l> History<'l> {
    pub fn of(ledger: &'l Ledger) -> Self {
        Self { ledger, dir: ledger.dir.join("history") }
    }

    /// The name for a commit that is made now and keeps `bytes`.
    pub fn name(&self, invocation: &str, sender: &str, bytes: u64) -> String {
        let (at_us, unique) = (self.ledger.now_us(), crate::staging::unique_name());
        format!("{}/{at_us}-{bytes}-{unique}-{}", key("", sender), key(invocation, sender))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    pub fn find(&self, invocation: &str, sender: &str) -> Option<PathBuf> {
        let key = key(invocation, sender);
        let is_wanted = |kept: &Kept| {
            kept.path.as_os_str().as_encoded_bytes().ends_with(key.as_bytes()) && !self.is_old(kept)
        };
        let find_in = |dir: &Path| newest_first(dir).into_iter().find(is_wanted);
        find_in(&self.dir_of(sender)).or_else(|| find_in(&self.dir)).map(|kept| kept.path)
    }

    /// Drops the sender's commits that are past their limits, and now and then all old ones.
    /// What cannot be removed now is tried again next time, and fails no commit.
    pub fn expire(&self, sender: &str) {
        let own = newest_first(&self.dir_of(sender));
        let is_crowded = older_bytes(&own) > ASSURED_UNDO_BYTES && {
            let all = self.sender_dirs().map(|dir| older_bytes(&newest_first(&dir)));
            all.fold(0, u64::saturating_add) > MAX_TOTAL_UNDO_BYTES
        };
        let room = if is_crowded { ASSURED_UNDO_BYTES } else { MAX_UNDO_BYTES };
        let (mut commits, mut bytes) = (0, 0u64);
        for kept in own {
            let with_it = if commits == 0 { 0 } else { bytes.saturating_add(kept.bytes) };
            if self.is_old(&kept) || commits == MAX_UNDO_COMMITS || with_it > room {
                let _ = self.ledger.dispose(&kept.path);
            } else {
                (commits, bytes) = (commits + 1, with_it);
            }
        }
        let swept_at = self.sweep_marker().metadata().and_then(|marker| marker.modified());
        let since = swept_at.ok().and_then(|swept_at| self.now().duration_since(swept_at).ok());
        if since.is_none_or(|since| since > SWEEP_INTERVAL) {
            self.expire_old();
        }
    }

    /// Drops every sender's commits that are too old.
    pub fn expire_old(&self) {
        for dir in self.sender_dirs().chain([self.dir.clone()]) {
            for kept in newest_first(&dir).iter().filter(|kept| self.is_old(kept)) {
                let _ = self.ledger.dispose(&kept.path);
            }
            // This succeeds only if nothing is left in it.
            let _ = fs::remove_dir(dir);
        }
        let _ = File::create(self.sweep_marker()).and_then(|file| file.set_modified(self.now()));
    }

    /// A file whose time says when [`Self::expire_old`] last ran.
    fn sweep_marker(&self) -> PathBuf {
        self.ledger.dir.join("last-sweep")
    }

    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_micros(self.ledger.now_us().unsigned_abs())
    }

    fn is_old(&self, kept: &Kept) -> bool {
        kept.at_us < self.ledger.now_us() - UNDO_LIFETIME.as_micros() as i64
    }

    fn dir_of(&self, sender: &str) -> PathBuf {
        self.dir.join(key("", sender))
    }

    fn sender_dirs(&self) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        entries.filter(|entry| Kept::parse(entry).is_none()).map(|entry| entry.path())
    }
}

impl Kept {
    fn parse(entry: &fs::DirEntry) -> Option<Self> {
        let name = entry.file_name();
        let mut fields = name.to_str()?.split('-');
        let (at_us, bytes) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        Some(Self { at_us, bytes, path: entry.path() })
    }
}

/// Ties a commit to its sender, so that another's id finds nothing.
fn key(invocation: &str, sender: &str) -> String {
    let length = (sender.len() as u64).to_le_bytes();
    let hash = Sha256::new().chain_update(length).chain_update(sender).chain_update(invocation);
    hex::encode(&hash.finalize()[..16])
}

fn newest_first(dir: &Path) -> Vec<Kept> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut kept: Vec<_> = entries.filter_map(|entry| Kept::parse(&entry)).collect();
    kept.sort_by(|a, b| (Reverse(a.at_us), &b.path).cmp(&(Reverse(b.at_us), &a.path)));
    kept
}

/// What a sender's commits keep, besides the latest.
fn older_bytes(newest_first: &[Kept]) -> u64 {
    newest_first.iter().skip(1).map(|kept| kept.bytes).fold(0, u64::saturating_add)
}

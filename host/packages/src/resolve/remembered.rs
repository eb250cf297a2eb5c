//! The locks that were resolved before, so that the same requirements need no index again.

use neuron_core::{Context, Lock, Result};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Wanted;
use crate::Packages;
use crate::cache::{Folder, Turn};
use crate::settings::Settings;

pub(super) const LOCKS: Folder = Folder { name: "locks", max_bytes: 64 << 20, max_files: 4096 };

/// The lock's name for its workspace, and its name for any workspace with the same indexes.
pub(super) fn keys(wanted: &Wanted, settings: &Settings) -> [String; 2] {
    let indexes = settings.indexes.iter().chain(&settings.find_links);
    let indexes = Vec::from_iter(indexes.map(|url| &url[url::Position::BeforeHost..]));
    let limits = ["exclude-newer", "index-strategy"].map(|name| settings.value(name));
    [json!(wanted.workspace), json!([indexes, limits])].map(|owner| {
        hex::encode(Sha256::digest(json!([wanted.requirements, wanted.image, owner]).to_string()))
    })
}

impl Packages {
    /// The lock, if it can be had without asking an index.
    pub fn remembered(&self, wanted: &Wanted) -> Result<Option<Lock>> {
        if let Some(lock) = wanted.met_by_image() {
            return Ok(Some(lock));
        }
        let keys = keys(wanted, &Settings::read(&self.0.environment)?);
        let read = |key: &str| {
            let text = std::io::read_to_string(self.0.cache.open(LOCKS, key)?).ok()?;
            Lock::parse(text.as_bytes()).ok().filter(|it| it.requirements == wanted.requirements)
        };
        if let Some(lock) = read(&keys[0]) {
            return Ok(Some(lock));
        }
        let Some(lock) = read(&keys[1]) else { return Ok(None) };
        // A cache that cannot be written still serves.
        let _ = (self.0.cache.turn(LOCKS, &keys[1], || {}))
            .and_then(|turn| self.remember(&keys[..1], &lock, &turn));
        Ok(Some(lock))
    }

    pub(super) fn remember(&self, keys: &[String], lock: &Lock, turn: &Turn) -> Result<()> {
        let written = turn.work_dir.join("lock");
        keys.iter().try_for_each(|key| {
            std::fs::write(&written, lock.to_bytes()).host_context(|| "cannot keep the lock")?;
            self.0.cache.insert(LOCKS, key, &written).map(drop)
        })
    }
}

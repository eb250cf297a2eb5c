//! The results that were too long for a model, kept in memory for the session that got them.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use neuron_core::{Error, Result, text};
use parking_lot::Mutex;

use crate::{Caller, Session};

const LIFETIME: SignedDuration = SignedDuration::from_hours(1);
const MAX_RESULTS: usize = 256;
const MAX_BYTES: usize = 128 << 20;

/// Oldest first.
#[derive(Default)]
pub(crate) struct LongResults(Mutex<Vec<Kept>>);

struct Kept {
    id: String,
    session: Session,
    sender: String,
    expires_at: Timestamp,
    json: Arc<String>,
}

impl LongResults {
    /// Returns the result's id. To make room, the sender that holds most loses its oldest.
    pub fn keep(&self, caller: &Caller, json: String) -> String {
        let (mut id, now) = (uuid::Uuid::new_v4().simple().to_string(), caller.now());
        if let Some(cluster) = caller.cluster().filter(|_| caller.shares_session()) {
            id = format!("{}-{id}", cluster.process);
        }
        let mut all = self.0.lock();
        all.retain(|kept| kept.expires_at > now);
        all.push(Kept {
            id: id.clone(),
            session: caller.session().clone(),
            sender: caller.sender().to_owned(),
            expires_at: now.saturating_add(LIFETIME).unwrap_or(now),
            json: Arc::new(json),
        });
        while all.len() > MAX_RESULTS || bytes(all.iter()) > MAX_BYTES {
            let held = |sender: &str| bytes(all.iter().filter(|kept| kept.sender == sender));
            let oldest = (0..all.len()).rev().max_by_key(|&index| held(&all[index].sender));
            all.remove(oldest.unwrap_or_default());
        }
        id
    }

    pub fn get(&self, caller: &Caller, id: &str) -> Result<Arc<String>> {
        let mut all = self.0.lock();
        let now = caller.now();
        all.retain(|kept| kept.expires_at > now);
        let is_theirs =
            |kept: &&Kept| kept.session == *caller.session() && kept.sender == caller.sender();
        let found = all.iter().filter(is_theirs).find(|kept| kept.id == id);
        found.map(|kept| kept.json.clone()).ok_or_else(|| {
            Error::not_found(format!("this session has no result `{}`", text::excerpt(id, 64)))
                .hint("long results are kept for an hour, while there is room; ask for less")
        })
    }
}

fn bytes<'a>(results: impl Iterator<Item = &'a Kept>) -> usize {
    results.map(|kept| kept.json.len()).sum()
}

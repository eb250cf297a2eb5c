//! What a recorded call changed.

use std::collections::BTreeSet;

use super::{Answer, Request, Tape};

impl Tape {
    /// The paths that the call wrote, moved or removed, as it spelled them. A move also gives the
    /// new places of the files beneath it, as far as they are written or among `found`.
    pub fn paths_changed<'a>(&self, found: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
        let mut known: BTreeSet<_> = found.into_iter().map(str::to_owned).collect();
        let mut changed = BTreeSet::new();
        for request in self.changes() {
            let paths = match request {
                Request::Open { path, .. } | Request::Remove { path } => vec![path.clone()],
                Request::Rename { source, target, .. } => {
                    let [from, to] = [source, target].map(|dir| dir.trim_end_matches('/'));
                    let within = format!("{from}/");
                    let beneath = known.range(within.clone()..);
                    let moved = beneath.map_while(|path| path.strip_prefix(&within));
                    let moved = moved.map(|rest| format!("{to}/{rest}"));
                    moved.chain([from.to_owned(), to.to_owned()]).collect()
                }
                _ => continue,
            };
            known.extend(paths.iter().cloned());
            changed.extend(paths);
        }
        changed
    }

    /// The kv keys that the call set or deleted.
    pub fn keys_changed(&self) -> impl Iterator<Item = &str> {
        self.changes().filter_map(|request| match request {
            Request::KvSet { key, .. } | Request::KvDelete { key } => Some(key.as_str()),
            _ => None,
        })
    }

    /// The first change that the two calls did not make alike, as in "write to `a`".
    pub fn first_change_unlike(&self, other: &Self) -> Option<String> {
        let (mut own, mut others) = (self.changes(), other.changes());
        loop {
            match (own.next(), others.next()) {
                (Some(one), Some(another)) if is_alike(one, another) => {}
                (one, another) => return one.or(another).map(Request::to_string),
            }
        }
    }

    fn changes(&self) -> impl Iterator<Item = &Request> {
        let done = self.exchanges.iter().filter(|it| matches!(it.answer, Answer::Done(Ok(()))));
        done.map(|exchange| &exchange.request).filter(|request| match request {
            Request::Open { mode, .. } => mode.contains(['w', 'a']),
            Request::Write { .. } | Request::Rename { .. } | Request::Remove { .. } => true,
            Request::KvSet { .. } | Request::KvDelete { .. } => true,
            _ => false,
        })
    }
}

/// Where an append lands depends on bytes that the call need not have read.
fn is_alike(one: &Request, another: &Request) -> bool {
    match (one, another) {
        (Request::Write { path, digest, .. }, Request::Write { path: at, digest: same, .. }) => {
            (path, digest) == (at, same)
        }
        _ => one == another,
    }
}

//! What a recorded call changed.

use std::collections::BTreeSet;
use std::path::Path;

use neuron_files::TEMP_DIR;

use super::{Answer, Request, Tape};

impl Tape {
    /// The paths that the call wrote, moved or removed, as it spelled them. A move also gives the
    /// new places of the files beneath it, as far as they are written or among `found`.
    pub fn paths_changed<'a>(&self, found: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
        let mut known: BTreeSet<_> = found.into_iter().map(str::to_owned).collect();
        let mut changed = BTreeSet::new();
        for request in self.changes() {
            let paths = match request {
                Request::Open { path, .. }
                | Request::Remove { path }
                | Request::RemoveFile { path }
                | Request::RemoveDir { path } => vec![path.clone()],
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
        changed.retain(|path| !is_temporary(path));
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
                (Some(one), Some(another)) if self.is_alike(one, other, another) => {}
                (one, another) => return one.or(another).map(Request::to_string),
            }
        }
    }

    /// What happens within the call's temporary directory is no change.
    fn changes(&self) -> impl Iterator<Item = &Request> {
        let done = self.exchanges.iter().filter(|it| matches!(it.answer, Answer::Done(Ok(()))));
        done.map(|exchange| &exchange.request).filter(|request| match request {
            Request::Open { path, mode } => mode.contains(['w', 'a']) && !is_temporary(path),
            Request::Write { path, .. }
            | Request::SetSize { path, .. }
            | Request::Remove { path }
            | Request::RemoveFile { path }
            | Request::RemoveDir { path } => !is_temporary(path),
            Request::Rename { source, target, .. } => {
                !is_temporary(source) || !is_temporary(target)
            }
            Request::KvSet { .. } | Request::KvDelete { .. } => true,
            _ => false,
        })
    }

    /// Compares a change with one on another tape, whose call had another working directory.
    fn is_alike(&self, own: &Request, other: &Self, others: &Request) -> bool {
        use Request::{Open, RemoveDir, RemoveFile, Rename, SetSize, Write};
        let same = |own: &str, others: &str| {
            let relative = self.beneath_cwd(own);
            own == others || (relative.is_some() && relative == other.beneath_cwd(others))
        };
        match (own, others) {
            // Where an append lands depends on bytes that the call need not have read.
            (Write { path, digest: detail, .. }, Write { path: at, digest: others, .. })
            | (Open { path, mode: detail }, Open { path: at, mode: others }) => {
                same(path, at) && detail == others
            }
            (SetSize { path, size }, SetSize { path: at, size: others }) => {
                same(path, at) && size == others
            }
            (RemoveFile { path }, RemoveFile { path: at })
            | (RemoveDir { path }, RemoveDir { path: at }) => same(path, at),
            (Rename { source, target, .. }, Rename { source: from, target: to, .. }) => {
                same(source, from) && same(target, to)
            }
            _ => own == others,
        }
    }

    /// An absolute path as it would be spelled from the call's working directory, if it lies there.
    pub fn beneath_cwd<'a>(&self, path: &'a str) -> Option<&'a str> {
        Path::new(path).strip_prefix(self.cwd()?).ok()?.to_str()
    }
}

fn is_temporary(path: &str) -> bool {
    Path::new(path).starts_with(TEMP_DIR) || path == "/dev/null"
}

//! Whether a change can still be committed.

use std::collections::{HashMap, HashSet};

use neuron_core::{Context, Result};

use super::planner::{taken_dirs, topmost};
use super::transaction::conflict;
use crate::changes::{Edits, Placed};
use crate::disk::{self, Disk};
use crate::metadata::FileKind;
use crate::path;
use crate::sqlite::in_use;

/// Checks that the disk is still as the call saw it. A shared directory that another call has
/// made meanwhile is dropped from the change.
pub(super) fn check(edits: &mut Edits) -> Result<()> {
    if let Some(path) = &edits.stale {
        return Err(conflict(path));
    }
    if let Some((path, why)) = &edits.unsafe_database {
        return Err(in_use::conflict(path, why));
    }
    let mut disk = Disk::unguarded();
    check_databases(&mut disk, edits)?;
    let mut stat = |path: &str| match disk.stat(path) {
        Err(cause) if disk::is_misplaced(&cause) => Ok(None),
        found => found.host_context(|| format!("cannot check `{path}`")),
    };
    let retouched = edits.retouched.values().filter_map(|retouch| retouch.origin.as_ref());
    let retouched = retouched.map(|(origin, stamp)| (origin, stamp));
    for (path, stamp) in edits.taken.iter().chain(&edits.unlocked).chain(retouched) {
        if stat(path)?.is_none_or(|now| now.version() != stamp.version()) {
            return Err(conflict(path));
        }
    }
    let leaving: HashSet<_> = taken_dirs(edits).collect();
    let mut made = Vec::new();
    for (path, what) in &edits.placed {
        if edits.taken.contains_key(path) || topmost(&leaving, path).is_some() {
            continue;
        }
        match (stat(path)?, what) {
            (None, _) => {}
            (Some(now), Placed::Dir { shared: true, .. })
                if now.is_dir() && !edits.retouched.contains_key(path) =>
            {
                made.push(path.clone())
            }
            // Where letter case is ignored, an entry is found under its new spelling already.
            (Some(now), _)
                if what.origin().is_some_and(|origin| {
                    path::is_respelling(origin, path) && edits.taken[origin].inode == now.inode
                }) => {}
            (Some(_), _) => return Err(conflict(path)),
        }
    }
    for path in made {
        edits.placed.remove(&path);
    }
    Ok(())
}

/// Checks that no database is in use, loses its log, or is given another's.
fn check_databases(disk: &mut Disk, edits: &Edits) -> Result<()> {
    let Edits { taken, placed, .. } = edits;
    let destinations: HashMap<&str, &str> =
        placed.iter().filter_map(|(path, what)| Some((what.carries()?, &**path))).collect();
    let moved_dirs = taken_dirs(edits).filter(|dir| destinations.contains_key(dir)).collect();
    in_use::require_idle(disk, &taken.keys().map(String::as_str).collect(), &moved_dirs)?;
    for (path, what) in placed {
        let size = match what {
            Placed::Written { len, .. } => *len,
            Placed::Appended { origin, len, .. } => taken[origin].size.saturating_add(*len),
            Placed::Moved { origin } if taken[origin].kind() == FileKind::File => {
                taken[origin].size
            }
            _ => continue,
        };
        if let Some(origin) = what.carries() {
            in_use::require_not_parted(disk, origin, |end| {
                let companion = format!("{origin}{end}");
                taken.contains_key(&companion)
                    && destinations.get(&*companion).copied() != Some(&*format!("{path}{end}"))
            })?;
        }
        in_use::require_no_leftovers(disk, path, size, |beside| untouched_at(edits, beside))?;
    }
    Ok(())
}

/// Where the entry is now that will be at `path`, if the change at most moves a directory above it.
fn untouched_at(edits: &Edits, path: &str) -> Option<String> {
    if edits.placed.contains_key(path) {
        return None;
    }
    let mut now = path.to_owned();
    for dir in path::ancestors(path) {
        if let Some(origin) = edits.placed.get(dir).and_then(Placed::carries) {
            now = format!("{origin}{}", &path[dir.len()..]);
            break;
        }
        if edits.taken.contains_key(dir) {
            return None;
        }
    }
    (!edits.taken.contains_key(&now)).then_some(now)
}

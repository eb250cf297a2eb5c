//! From a net change to steps: entries leave their places deepest first, and then take their new
//! ones from the top down. Appends follow, and permissions and times come last.

mod slots;

use std::collections::{HashMap, HashSet};
use std::io;

use super::copy;
use super::step::{Item, Step};
use super::transaction::Transaction;
use crate::changes::{Edits, Placed, Retouch};
use crate::metadata::{Attributes, OWNER_EDITS, SET_ID_BITS};
use crate::path;
use crate::stamp::Stamp;

pub(super) fn taken_dirs(edits: &Edits) -> impl Iterator<Item = &str> {
    edits.taken.iter().filter(|(_, stamp)| stamp.is_dir()).map(|(path, _)| path.as_str())
}

/// The highest of `dirs` that lies above `path`.
pub(super) fn topmost<'a>(dirs: &HashSet<&str>, path: &'a str) -> Option<&'a str> {
    if dirs.is_empty() {
        None
    } else {
        path::ancestors(path).filter(|dir| dirs.contains(dir)).last()
    }
}

pub(super) struct Planner<'a, 'l> {
    transaction: &'a mut Transaction<'l>,
    edits: &'a Edits,
    /// The directories that come or go, so that a path beneath one names two different places.
    shifting: HashSet<&'a str>,
    /// The directories that cannot be renamed.
    pinned: &'a HashSet<String>,
    slots: usize,
    /// The size of what the ledger will keep for undo.
    kept_bytes: u64,
}

impl<'a, 'l> Planner<'a, 'l> {
    /// Fills the slots with what is new, and returns the steps and the bytes kept for undo.
    pub fn plan(
        transaction: &'a mut Transaction<'l>,
        edits: &'a Edits,
        pinned: &'a HashSet<String>,
    ) -> io::Result<(Vec<Step>, u64)> {
        let arriving = edits.placed.iter().filter(|(_, what)| brings_dir(edits, what));
        let shifting = taken_dirs(edits).chain(arriving.map(|(path, _)| path.as_str())).collect();
        let mut planner = Self { transaction, edits, shifting, pinned, slots: 0, kept_bytes: 0 };
        Ok((planner.steps()?, planner.kept_bytes))
    }

    fn steps(&mut self) -> io::Result<Vec<Step>> {
        let Edits { taken, placed, .. } = self.edits;
        let destinations: HashMap<&str, &str> =
            placed.iter().filter_map(|(path, what)| Some((what.carries()?, &**path))).collect();
        // A file that takes the place of a file is swapped in, so that the path is never vacant.
        let swapped: HashSet<&str> = (placed.iter())
            .filter(|(path, what)| {
                taken.get(*path).is_some_and(|old| !old.is_dir())
                    && !destinations.contains_key(path.as_str())
                    && !brings_dir(self.edits, what)
                    && self.is_steady(path)
            })
            .map(|(path, _)| path.as_str())
            .collect();

        let mut steps: Vec<_> = self.edits.unlocked.iter().map(unlock).collect();
        let mut waiting = HashMap::new();
        for (origin, stamp) in taken.iter().rev() {
            let destination = destinations.get(origin.as_str());
            let stays_for_now = match destination {
                None => swapped.contains(origin.as_str()),
                Some(to) => {
                    // Where letter case is ignored, a file blocks a rename to another case of its
                    // own name.
                    let is_detoured = placed.contains_key(origin)
                        || swapped.contains(to)
                        || path::is_respelling(origin, to);
                    self.is_steady(origin) && (to == origin || !is_detoured)
                }
            };
            if destination.is_none() {
                self.kept_bytes = self.kept_bytes.saturating_add(stamp.size);
            }
            if !stays_for_now {
                let slot = self.slot_near(origin)?;
                waiting.insert(origin.as_str(), slot.clone());
                steps.push(self.vacate(origin, slot, *stamp, destination.is_none())?);
            }
        }

        let mut appends = Vec::new();
        let mut new_dirs = HashMap::new();
        for (path, what) in placed {
            let (from, item) = match what {
                Placed::Written { blob, len, .. }
                    if swapped.contains(path.as_str())
                        && self.transaction.site.disk.is_mount_point(path)? =>
                {
                    steps.push(self.overwrite(path, *blob, *len)?);
                    continue;
                }
                Placed::Written { origin, blob, len, is_fresh } => {
                    let like = origin.as_deref().or((!is_fresh).then_some(path));
                    self.new_file(path, like, *blob, *len)?
                }
                Placed::Dir { like, .. } => {
                    let (slot, item) = self.new_dir(path, like.as_deref())?;
                    new_dirs.insert(path.as_str(), item.stamp);
                    (slot, item)
                }
                Placed::Link { target } => self.new_link(path, target)?,
                Placed::Moved { origin } | Placed::Appended { origin, .. } => (
                    waiting.remove(origin.as_str()).unwrap_or_else(|| origin.clone()),
                    Item::unhashed(taken[origin]),
                ),
            };
            if let Placed::Appended { blob, len, .. } = *what {
                appends.push(self.append(path, item.stamp, blob, len)?);
            }
            if swapped.contains(path.as_str()) {
                let outgoing = Item::unhashed(taken[path]);
                steps.push(Step::Swap { slot: from, path: path.clone(), incoming: item, outgoing });
            } else if from != *path {
                let hollow = matches!(what, Placed::Dir { .. });
                steps.push(Step::Move { from, to: path.clone(), item, hollow });
            }
        }
        steps.extend(appends);
        steps.extend(retouches(self.edits, &new_dirs));
        Ok(steps)
    }

    /// The step that takes an entry from its place, for good if it `is_removed`.
    fn vacate(
        &mut self,
        path: &str,
        slot: String,
        stamp: Stamp,
        is_removed: bool,
    ) -> io::Result<Step> {
        let (path, item) = (path.to_owned(), Item::unhashed(stamp));
        if self.pinned.contains(&path) {
            let site = &mut self.transaction.site;
            copy::entry(&site.os_path(&path), &site.os_path(&slot), &mut site.syncer)?;
            return Ok(Step::Rmdir { path, slot, item });
        }
        Ok(Step::Move { from: path, to: slot, item, hollow: stamp.is_dir() && is_removed })
    }

    fn is_steady(&self, path: &str) -> bool {
        topmost(&self.shifting, path).is_none()
    }

    /// The nearest directory above `path` that is there before, during and after the change.
    fn footing<'p>(&self, path: &'p str) -> &'p str {
        path::parent(topmost(&self.shifting, path).unwrap_or(path))
    }
}

/// The step that makes a read-only directory writable.
fn unlock((path, stamp): (&String, &Stamp)) -> Step {
    let new = Attributes { mode: Some(stamp.permissions() | OWNER_EDITS), ..Attributes::default() };
    Step::Retouch { path: path.clone(), stamp: *stamp, old: new.values_in(stamp), new }
}

/// The steps that set permissions and times, deepest first. New files and links have theirs already.
fn retouches(edits: &Edits, new_dirs: &HashMap<&str, Stamp>) -> Vec<Step> {
    let step = |(path, retouch): (&String, &Retouch)| {
        let stamp = new_dirs.get(path.as_str()).copied().or_else(|| {
            let (origin, mut stamp) = retouch.origin.clone()?;
            if edits.unlocked.contains_key(&origin) {
                stamp.mode |= OWNER_EDITS;
            }
            Some(stamp)
        })?;
        let mut new = retouch.attributes;
        if stamp.is_dir() {
            new.mode = new.mode.map(|mode| mode | stamp.mode & SET_ID_BITS);
        }
        Some(Step::Retouch { path: path.clone(), stamp, old: new.values_in(&stamp), new })
    };
    edits.retouched.iter().rev().filter_map(step).collect()
}

fn brings_dir(edits: &Edits, what: &Placed) -> bool {
    match what {
        Placed::Dir { .. } => true,
        Placed::Moved { origin } => edits.taken[origin].is_dir(),
        Placed::Link { .. } | Placed::Written { .. } | Placed::Appended { .. } => false,
    }
}

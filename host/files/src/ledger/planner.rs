//! From a net change to steps: entries leave their places deepest first, then take their new
//! ones from the top down, and appends come last.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::time::SystemTime;

use neuron_core::{Context, Result};

use super::copy;
use super::step::{Item, Step};
use super::transaction::{Transaction, conflict};
use crate::changes::{Edits, Placed};
use crate::disk::{self, Disk};
use crate::path;
use crate::staging::Blob;
use crate::stamp::{Kind, Stamp};

/// Checks that the disk is still as the call saw it. A shared directory that another call has
/// made meanwhile is dropped from the change.
pub(super) fn check(edits: &mut Edits) -> Result<()> {
    if let Some(path) = &edits.stale {
        return Err(conflict(path));
    }
    let mut disk = Disk::unguarded();
    let mut stat = |path: &str| match disk.stat(path) {
        Err(cause) if disk::is_misplaced(&cause) => Ok(None),
        found => found.host_context(|| format!("cannot check `{path}`")),
    };
    for (path, stamp) in &edits.taken {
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
            (Some(now), Placed::Dir { shared: true }) if now.is_dir() => made.push(path.clone()),
            (Some(_), _) => return Err(conflict(path)),
        }
    }
    for path in made {
        edits.placed.remove(&path);
    }
    Ok(())
}

fn taken_dirs(edits: &Edits) -> impl Iterator<Item = &str> {
    edits.taken.iter().filter(|(_, stamp)| stamp.is_dir()).map(|(path, _)| path.as_str())
}

/// The highest of `dirs` that lies above `path`.
fn topmost<'a>(dirs: &HashSet<&str>, path: &'a str) -> Option<&'a str> {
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
    slots: usize,
    /// The size of what the ledger will keep for undo.
    kept_bytes: u64,
}

impl<'a, 'l> Planner<'a, 'l> {
    /// Fills the slots with what is new, and returns the steps and the bytes kept for undo.
    pub fn plan(
        transaction: &'a mut Transaction<'l>,
        edits: &'a Edits,
    ) -> io::Result<(Vec<Step>, u64)> {
        let arriving = edits.placed.iter().filter(|(_, what)| brings_dir(edits, what));
        let shifting = taken_dirs(edits).chain(arriving.map(|(path, _)| path.as_str())).collect();
        let mut planner = Self { transaction, edits, shifting, slots: 0, kept_bytes: 0 };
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

        let mut steps = Vec::new();
        let mut waiting = HashMap::new();
        for (origin, stamp) in taken.iter().rev() {
            let destination = destinations.get(origin.as_str());
            let stays_for_now = match destination {
                None => swapped.contains(origin.as_str()),
                Some(to) => {
                    self.is_steady(origin)
                        && (to == origin || !(placed.contains_key(origin) || swapped.contains(to)))
                }
            };
            if destination.is_none() {
                self.kept_bytes = self.kept_bytes.saturating_add(stamp.size);
            }
            if !stays_for_now {
                let slot = self.slot_near(origin)?;
                waiting.insert(origin.as_str(), slot.clone());
                let (item, hollow) =
                    (Item::unhashed(*stamp), stamp.is_dir() && destination.is_none());
                steps.push(Step::Move { from: origin.clone(), to: slot, item, hollow });
            }
        }

        let mut appends = Vec::new();
        for (path, what) in placed {
            let (from, item) = match what {
                Placed::Dir { .. } => self.new_dir(path)?,
                Placed::Written { origin, blob, len } => {
                    self.new_file(path, origin.as_deref().unwrap_or(path), *blob, *len)?
                }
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
        Ok(steps)
    }

    fn is_steady(&self, path: &str) -> bool {
        topmost(&self.shifting, path).is_none()
    }

    /// The nearest directory above `path` that is there before, during and after the change.
    fn footing<'p>(&self, path: &'p str) -> &'p str {
        path::parent(topmost(&self.shifting, path).unwrap_or(path))
    }

    /// A vacant slot on the file system of `path`. Its name is never a blob's.
    fn slot_near(&mut self, path: &str) -> io::Result<String> {
        self.slots += 1;
        let name = format!("s{}", self.slots);
        let holding = self.transaction.holding_for(self.footing(path))?;
        Ok(holding.map_or(name.clone(), |holding| format!("{holding}.{name}")))
    }

    fn new_dir(&mut self, path: &str) -> io::Result<(String, Item)> {
        let (slot, footing) = (self.slot_near(path)?, self.footing(path));
        let site = &mut self.transaction.site;
        fs::create_dir(site.os_path(&slot))?;
        let dir = File::open(site.os_path(&slot))?;
        copy::inherit_group(&*site.disk.dir(footing)?, &dir)?;
        Ok((slot, Item::unhashed(Stamp::of_file(&dir)?)))
    }

    /// Readies new content, with the permissions of the file at `like` if the change takes one.
    fn new_file(
        &mut self,
        path: &str,
        like: &str,
        blob: Option<Blob>,
        len: u64,
    ) -> io::Result<(String, Item)> {
        let (mut slot, footing) = (self.slot_near(path)?, self.footing(path));
        let staged = blob.map(|blob| self.open_blob(blob, len)).transpose()?;
        let site = &mut self.transaction.site;
        let file = match staged {
            Some((name, file)) if !slot.contains('.') => {
                slot = name;
                file
            }
            staged => {
                let mut file = File::create_new(site.os_path(&slot))?;
                if let Some((name, mut staged)) = staged {
                    io::copy(&mut staged, &mut file)?;
                    fs::remove_file(site.own(name))?;
                }
                file
            }
        };
        // The kernel's own clock may tick too slowly to tell two commits apart.
        file.set_modified(SystemTime::now())?;
        if self.edits.taken.get(like).is_some_and(|old| old.kind() == Kind::File) {
            if let Ok((old, _)) = site.disk.open_to_read(like) {
                copy::attributes(&old, &file);
            }
            copy::permissions(
                &fs::symlink_metadata(site.os_path(like))?,
                &file,
                copy::SET_ID_BITS,
            )?;
        } else {
            copy::inherit_group(&*site.disk.dir(footing)?, &file)?;
        }
        let item = Item::of(&file)?;
        site.syncer.add(file)?;
        Ok((slot, item))
    }

    fn append(&mut self, path: &str, short: Stamp, blob: Blob, len: u64) -> io::Result<Step> {
        let (slot, file) = self.open_blob(blob, len)?;
        self.transaction.site.syncer.add(file)?;
        self.kept_bytes = self.kept_bytes.saturating_add(len);
        let long = Stamp { size: short.size + len, ..short };
        Ok(Step::Append { slot, path: path.to_owned(), short, long, cut: false })
    }

    /// Opens a blob, without what a failed callee left at its end.
    fn open_blob(&self, blob: Blob, len: u64) -> io::Result<(String, File)> {
        let name = blob.to_string();
        let file = File::options().read(true).write(true).open(self.transaction.site.own(&name))?;
        match file.metadata()?.len() {
            size if size < len => return Err(io::Error::other("staged content has been lost")),
            size if size > len => file.set_len(len)?,
            _ => {}
        }
        Ok((name, file))
    }
}

fn brings_dir(edits: &Edits, what: &Placed) -> bool {
    match what {
        Placed::Dir { .. } => true,
        Placed::Moved { origin } => edits.taken[origin].is_dir(),
        Placed::Written { .. } | Placed::Appended { .. } => false,
    }
}

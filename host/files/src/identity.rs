//! Knowing forbidden places by what they are, since hard links, bind mounts and file systems
//! that ignore letter case give them other names.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, fs, io};

use neuron_core::ForbiddenPaths;

use crate::anchors::Anchors;
use crate::ledger::LEDGER_DIR;
use crate::path;
use crate::stamp::{Kind, Stamp};

/// Past this many forbidden entries on a device, every hard-linked file on it is refused.
const MAX_SEARCHED_ENTRIES: usize = 200_000;

/// A whole home is too large to search, and may contain this user's own.
const ROOT_HOME: &str = "/root";

/// An entry turned out to be a forbidden one.
#[derive(Debug)]
pub(crate) struct Alias;

impl fmt::Display for Alias {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it is, or may be, another name for a forbidden file")
    }
}

impl std::error::Error for Alias {}

struct Place {
    path: String,
    on_machine: PathBuf,
    identity: (u64, u64),
}

#[derive(Default)]
pub(crate) struct Identities {
    /// Until the first check: a call that only calls others should not pay for finding the places.
    unread: Option<(Arc<ForbiddenPaths>, Anchors)>,
    places: Vec<Place>,

    /// For each device searched, the forbidden inodes that have several names, if all are known.
    linked: HashMap<u64, Option<HashSet<u64>>>,
}

impl Identities {
    pub fn of(floor: Arc<ForbiddenPaths>, anchors: Anchors) -> Self {
        Self { unread: Some((floor, anchors)), ..Self::default() }
    }

    fn find_places(floor: &ForbiddenPaths, anchors: &Anchors) -> Vec<Place> {
        let find = |path: String| {
            let on_machine = anchors.on_machine(&path);
            let metadata = fs::metadata(&on_machine).ok()?;
            Some(Place { path, on_machine, identity: (metadata.dev(), metadata.ino()) })
        };
        let home = path::to_text(floor.home());
        let credentials = ForbiddenPaths::CREDENTIAL_FOLDERS.map(|name| path::join(&home, name));
        // `/root` may be a link to the home, which is open.
        let home = find(home).map(|home| home.identity);
        (floor.places().map(path::to_text).chain(credentials))
            .filter_map(find)
            .filter(|place| Some(place.identity) != home)
            .collect()
    }

    /// Refuses an entry that is forbidden under another name. Its own name is the floor's to judge.
    pub fn check(&mut self, path: &str, stamp: &Stamp) -> io::Result<()> {
        if let Some((floor, anchors)) = self.unread.take() {
            self.places = Self::find_places(&floor, &anchors);
        }
        let renamed = |place: &Place| place.identity == stamp.identity() && place.path != path;
        let hard_linked = stamp.kind() == Kind::File && stamp.links > 1;
        if self.places.iter().any(renamed) || (hard_linked && self.is_linked_to_forbidden(stamp)) {
            return Err(io::Error::other(Alias));
        }
        Ok(())
    }

    fn is_linked_to_forbidden(&mut self, stamp: &Stamp) -> bool {
        let Self { places, linked, .. } = self;
        let inodes = linked.entry(stamp.device).or_insert_with(|| search(places, stamp.device));
        inodes.as_ref().is_none_or(|inodes| inodes.contains(&stamp.inode))
    }
}

fn search(places: &[Place], device: u64) -> Option<HashSet<u64>> {
    let mut ahead: Vec<PathBuf> = (places.iter())
        .filter(|place| place.identity.0 == device && place.path != ROOT_HOME)
        .map(|place| place.on_machine.clone())
        .collect();
    let mut inodes = HashSet::new();
    let mut searched = 0;
    while let Some(dir) = ahead.pop() {
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            searched += 1;
            if searched > MAX_SEARCHED_ENTRIES {
                return None;
            }
            let Ok(metadata) = entry.metadata() else { continue };
            if metadata.dev() != device {
                continue;
            }
            // What is kept for undo is the user's, and may still have names among their files.
            if metadata.is_dir() && entry.file_name() != LEDGER_DIR {
                ahead.push(entry.path());
            } else if metadata.nlink() > 1 {
                inodes.insert(metadata.ino());
            }
        }
    }
    Some(inodes)
}

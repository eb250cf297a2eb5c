//! Directories from a container image. Overlayfs refuses to rename one, so the commit makes a new
//! directory, moves the entries one by one, and removes the old directory where it stands.

use std::collections::{HashMap, HashSet};
use std::{fs, io};

use rustix::io::Errno;

use super::planner::{taken_dirs, topmost};
use super::transaction::Transaction;
use crate::changes::{Edits, Placed};
use crate::disk::OpenDir;
use crate::path;

impl Transaction<'_> {
    /// Rewrites the moves of the directories that cannot be renamed, and returns all of those.
    pub fn unpin(&mut self, edits: &mut Edits) -> io::Result<HashSet<String>> {
        let leaving: Vec<String> = taken_dirs(edits).map(str::to_owned).collect();
        let mut pinned = HashSet::new();
        if leaving.is_empty() {
            return Ok(pinned);
        }
        let mut destinations: HashMap<String, String> = (edits.placed.iter())
            .filter_map(|(path, what)| Some((what.carries()?.to_owned(), path.clone())))
            .collect();
        let (mut ahead, leaving) = (leaving.clone(), leaving.iter().map(String::as_str).collect());
        while let Some(dir) = ahead.pop() {
            if !self.is_pinned(&dir, path::parent(topmost(&leaving, &dir).unwrap_or(&dir)))? {
                continue;
            }
            pinned.insert(dir.clone());
            let Some(to) = destinations.remove(&dir) else { continue };
            let retouch = edits.retouched.entry(to.clone()).or_default();
            retouch.attributes.modified_ns.get_or_insert(edits.taken[&dir].mtime_ns);
            edits.placed.insert(to.clone(), Placed::Dir { shared: false, like: Some(dir.clone()) });
            for entry in self.site.disk.dir(&dir)?.entries()? {
                let name = entry?.name;
                let (origin, path) = (path::join(&dir, &name), path::join(&to, &name));
                if edits.taken.contains_key(&origin) {
                    continue;
                }
                let stamp = self.site.stat(&origin)?.ok_or(Errno::NOENT)?;
                if edits
                    .placed
                    .insert(path.clone(), Placed::Moved { origin: origin.clone() })
                    .is_some()
                {
                    return Err(Errno::EXIST.into());
                }
                edits.taken.insert(origin.clone(), stamp);
                if stamp.is_dir() {
                    destinations.insert(origin.clone(), path);
                    ahead.push(origin);
                }
            }
        }
        Ok(pinned)
    }

    /// Tries a rename onto a directory that is not empty. That always fails, but overlayfs first
    /// says if the source cannot move. `footing` is a directory above that stays in its place.
    fn is_pinned(&mut self, dir: &str, footing: &str) -> io::Result<bool> {
        if !is_on_overlayfs(&*self.site.disk.dir(path::parent(dir))?) {
            return Ok(false);
        }
        let holding = self.holding_for(footing)?;
        let probe = holding.map_or("probe".to_owned(), |holding| format!("{holding}.probe"));
        let probe = self.site.os_path(&probe);
        fs::create_dir_all(probe.join("entry"))?;
        let (parent, name) = path::split(dir);
        let parent = self.site.disk.dir(parent)?;
        let outcome =
            rustix::fs::renameat(&parent.dir, &*path::to_os(name), rustix::fs::CWD, &probe);
        fs::remove_dir(probe.join("entry")).and_then(|()| fs::remove_dir(&probe))?;
        Ok(outcome == Err(Errno::XDEV))
    }
}

#[cfg(target_os = "linux")]
fn is_on_overlayfs(open: &OpenDir) -> bool {
    rustix::fs::fstatfs(&open.dir).is_ok_and(|found| found.f_type == 0x794c_7630)
}

#[cfg(not(target_os = "linux"))]
fn is_on_overlayfs(_: &OpenDir) -> bool {
    false
}

//! The workspaces that share a key, and from them the host's own forbidden paths.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{FileStamp, Key, Result};
use parking_lot::Mutex;

use super::{NEURONS, POLICY, STATE, Workspace};
use crate::disk;

/// Holds one file for each workspace, so that adding one needs no lock.
const LIST: &str = "workspaces";

type HostPaths = Arc<[PathBuf]>;

#[derive(Debug, Default)]
pub(super) struct Known {
    host_paths: Mutex<Option<(Option<FileStamp>, HostPaths)>>,
}

impl Workspace {
    /// Every workspace that has been opened with this key, in order of path.
    pub fn known_workspaces(&self) -> Result<Vec<PathBuf>> {
        let list = self.config().join(LIST);
        let mut roots = vec![self.root().to_owned()];
        for name in disk::names_in(&list)?.iter().filter(|name| !name.starts_with('.')) {
            roots.extend(disk::read(&list.join(name))?.map(|path| OsString::from_vec(path).into()));
        }
        roots.retain(|root| root.is_absolute());
        roots.sort_unstable();
        roots.dedup();
        Ok(roots)
    }

    /// The places that belong to the host: keys, cache, and the policy, state and neurons of every
    /// known workspace. It is the same `Arc` until a workspace is added.
    pub fn host_paths(&self) -> Result<Arc<[PathBuf]>> {
        let (read_at, stamp) = (Timestamp::now(), FileStamp::of(&self.host_paths_signal()));
        let mut cached = self.known.host_paths.lock();
        if let Some((_, paths)) =
            cached.as_ref().filter(|(seen, _)| seen.is_some() && *seen == stamp)
        {
            return Ok(Arc::clone(paths));
        }
        let mut paths = vec![self.config().to_owned(), self.cache().to_owned()];
        for root in self.known_workspaces()? {
            paths.extend([POLICY, STATE, NEURONS].map(|name| root.join(name)));
        }
        // Any of them, or a key, may be a link to somewhere else.
        let keys = disk::names_in(self.config())?.into_iter().map(|name| self.config().join(name));
        let targets = paths
            .iter()
            .cloned()
            .chain(keys)
            .filter_map(|path| path.canonicalize().ok().filter(|target| *target != path));
        let paths: Arc<[PathBuf]> = paths.iter().cloned().chain(targets).collect();
        let same = cached.take().map(|(_, last)| last).filter(|last| *last == paths);
        let paths = same.unwrap_or(paths);
        *cached = Some((stamp.filter(|stamp| stamp.vouches_for(read_at)), Arc::clone(&paths)));
        Ok(paths)
    }

    /// A directory that changes whenever [`Workspace::host_paths`] would answer differently.
    pub fn host_paths_signal(&self) -> PathBuf {
        self.config().join(LIST)
    }

    /// Adds this workspace to the list, if it is new.
    pub(super) fn make_known(&self) -> Result<()> {
        let root = self.root().as_os_str().as_bytes();
        let name = hex::encode(&Key::new([0; 32]).mac("workspace", root)[..16]);
        let list = self.config().join(LIST);
        if !list.join(&name).exists() {
            disk::create_dir(&list)?;
            disk::create_once(&list, &name, root)?;
        }
        Ok(())
    }
}

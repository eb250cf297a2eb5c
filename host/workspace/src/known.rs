//! The workspaces that share a key, and from them the host's own forbidden paths.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{FileStamp, Key, Result};

use crate::{NEURONS, POLICY, STATE, Workspace, disk};

/// Holds one file for each workspace, so that adding one needs no lock.
const LIST: &str = "workspaces";

/// The last answer of [`Workspace::host_paths`].
#[derive(Debug, Default)]
pub(crate) struct HostPaths {
    /// The list's stamp, if it vouches for what was read.
    stamp: Option<FileStamp>,
    /// Only grows, so that deleting the list exposes no workspace to a running host's neurons.
    workspaces: BTreeSet<PathBuf>,
    paths: Arc<[PathBuf]>,
}

/// The workspaces that have been opened with the keys in `config`.
pub(crate) fn listed(config: &Path) -> Result<BTreeSet<PathBuf>> {
    let list = config.join(LIST);
    let mut roots = BTreeSet::<PathBuf>::new();
    for name in disk::names_in(&list)?.iter().filter(|name| !name.starts_with('.')) {
        roots.extend(disk::read(&list.join(name))?.map(|path| OsString::from_vec(path).into()));
    }
    roots.retain(|root| root.is_absolute());
    Ok(roots)
}

impl Workspace {
    /// Every workspace that has been opened with this key, in order of path.
    pub fn known_workspaces(&self) -> Result<Vec<PathBuf>> {
        let mut roots = listed(self.config())?;
        roots.insert(self.root().to_owned());
        Ok(roots.into_iter().collect())
    }

    /// The places that belong to the host: keys, cache, and the policy, state and neurons of every
    /// known workspace. It is the same `Arc` until a workspace is added.
    pub fn host_paths(&self) -> Result<Arc<[PathBuf]>> {
        let (read_at, stamp) = (Timestamp::now(), FileStamp::of(&self.host_paths_source()));
        let mut last = self.host_paths.lock();
        if stamp.is_some() && stamp == last.stamp {
            return Ok(Arc::clone(&last.paths));
        }
        last.workspaces.extend(self.known_workspaces()?);
        let mut paths = vec![self.config().to_owned(), self.cache().to_owned()];
        for root in &last.workspaces {
            paths.extend([POLICY, STATE, NEURONS].map(|name| root.join(name)));
        }
        // Any of them, or a key, may be a link to somewhere else.
        let keys = disk::names_in(self.config())?.into_iter().map(|name| self.config().join(name));
        let targets: Vec<_> = (paths.iter().cloned().chain(keys))
            .filter_map(|path| path.canonicalize().ok().filter(|target| *target != path))
            .collect();
        paths.extend(targets);
        if *last.paths != *paths {
            last.paths = paths.into();
        }
        last.stamp = stamp.filter(|stamp| stamp.vouches_for(read_at));
        Ok(Arc::clone(&last.paths))
    }

    /// A directory that changes whenever [`Workspace::host_paths`] would answer differently.
    pub fn host_paths_source(&self) -> PathBuf {
        self.config().join(LIST)
    }

    /// Adds this workspace to the list, unless its entry is there and whole.
    pub(crate) fn make_known(&self) -> Result<()> {
        let root = self.root().as_os_str().as_bytes();
        let name = hex::encode(&Key::new([0; 32]).mac("workspace", root)[..16]);
        let entry = self.host_paths_source().join(name);
        if disk::read(&entry)?.as_deref() != Some(root) {
            disk::create_dir(&self.host_paths_source())?;
            disk::replace(&entry, root)?;
        }
        Ok(())
    }
}

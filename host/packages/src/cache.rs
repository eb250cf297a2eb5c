//! The cache directory: files that appear whole, and go when they are the least recently used.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use neuron_core::{Context, Result};

/// A use is noted only this often, which spares most uses a write.
const USE_PRECISION: Duration = Duration::from_secs(60 * 60);

pub(crate) struct Cache(PathBuf);

/// A folder of the cache, with the most that it holds.
#[derive(Clone, Copy)]
pub(crate) struct Folder {
    pub name: &'static str,
    pub max_bytes: u64,
    pub max_files: usize,
}

/// The right to make one entry. The system releases that of a process which is killed.
pub(crate) struct Turn {
    _lock: File,
    /// An empty directory for unfinished work, which the next holder clears.
    pub work_dir: PathBuf,
}

impl Cache {
    pub fn new(dir: PathBuf) -> Self {
        Self(std::path::absolute(&dir).unwrap_or(dir))
    }

    pub fn path(&self, folder: Folder, name: &str) -> PathBuf {
        self.0.join(folder.name).join(name)
    }

    /// Opens an entry, and notes its use.
    pub fn open(&self, folder: Folder, name: &str) -> Option<File> {
        let file = File::open(self.path(folder, name)).ok()?;
        let age = file.metadata().and_then(|about| about.modified()).ok()?.elapsed();
        if age.is_ok_and(|age| age > USE_PRECISION) {
            // A read-only cache still serves.
            let _ = file.set_modified(SystemTime::now());
        }
        Some(file)
    }

    /// Waits until no other thread or process makes this entry. Entries whose names start alike
    /// share a turn, so that the number of lock files is fixed.
    pub fn turn(&self, folder: Folder, name: &str, on_wait: impl FnOnce()) -> Result<Turn> {
        let cannot = || format!("cannot use the cache directory `{}`", self.0.display());
        let work = self.0.join("work");
        let work_dir = work.join(format!("{}-{}", folder.name, name.get(..1).unwrap_or_default()));
        for dir in [&work, &self.0.join(folder.name)] {
            DirBuilder::new().recursive(true).mode(0o700).create(dir).host_context(cannot)?;
        }
        let lock = File::create(work_dir.with_extension("lock")).host_context(cannot)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                on_wait();
                lock.lock().host_context(cannot)?;
            }
            Err(TryLockError::Error(error)) => return Err(error).host_context(cannot),
        }
        let _ = fs::remove_dir_all(&work_dir);
        fs::create_dir_all(&work_dir).host_context(cannot)?;
        Ok(Turn { _lock: lock, work_dir })
    }

    /// Moves a finished file into a folder, and makes room for it.
    pub fn insert(&self, folder: Folder, name: &str, finished: &Path) -> Result<PathBuf> {
        let path = self.path(folder, name);
        fs::rename(finished, &path)
            .host_context(|| format!("cannot write `{}`", path.display()))?;
        self.trim(folder);
        Ok(path)
    }

    /// Best effort. A file that is open stays readable for whoever uses it.
    fn trim(&self, folder: Folder) {
        let entries = fs::read_dir(self.0.join(folder.name)).into_iter().flatten().flatten();
        let mut entries = Vec::from_iter(entries.filter_map(|entry| {
            let about = entry.metadata().ok()?;
            Some((about.modified().ok()?, about.len(), entry.path()))
        }));
        entries.sort_unstable();
        let mut bytes = 0;
        for (newer, (_, size, path)) in entries.iter().rev().enumerate() {
            bytes += size;
            if bytes > folder.max_bytes || newer >= folder.max_files {
                let _ = fs::remove_file(path);
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.work_dir);
    }
}

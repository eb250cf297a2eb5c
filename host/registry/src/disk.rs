//! The few ways in which this crate changes the disk. Each is traced as a step, so that a log shows
//! how far an interrupted operation got.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use neuron_core::{Context, Result};

fn step<T>(verb: &str, path: &Path, act: impl FnOnce() -> io::Result<T>) -> Result<T> {
    tracing::trace!(verb, path = %path.display());
    act().host_context(|| format!("cannot {verb} `{}`", path.display()))
}

/// Creates a directory and its parents, for this user alone.
pub(crate) fn create_dir(path: &Path) -> Result<()> {
    step("create", path, || DirBuilder::new().recursive(true).mode(0o700).create(path))
}

/// Writes and syncs a file that nobody reads yet.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    step("write", path, || {
        let mut file = File::create(path)?;
        file.write_all(bytes)?;
        file.sync_all()
    })
}

/// Replaces a file as a whole. The caller holds the lock, so the temporary name is free.
pub(crate) fn replace(dir: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let temporary = dir.join(format!(".{name}.new"));
    write(&temporary, bytes)?;
    rename(&temporary, &dir.join(name))?;
    sync_dir(dir)
}

/// Creates a file of mode 0600 as a whole, unless it exists. Needs no lock.
pub(crate) fn create_once(dir: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let path = dir.join(name);
    step("create", &path, || {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(&path) {
            Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => {
                Err(failure.error)
            }
            _ => Ok(()),
        }
    })?;
    sync_dir(dir)
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    step("move", from, || fs::rename(from, to))
}

/// Moves a directory under a parent that may not exist yet, durably.
pub(crate) fn move_dir(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), create_dir)?;
    rename(from, to)?;
    [to, from].into_iter().filter_map(Path::parent).try_for_each(sync_dir)
}

/// Removes a directory and all in it, if it exists.
pub(crate) fn remove_dir(path: &Path) -> Result<()> {
    step("remove", path, || absent_as_none(fs::remove_dir_all(path)).map(drop))
}

pub(crate) fn sync_dir(path: &Path) -> Result<()> {
    step("sync", path, || File::open(path)?.sync_all())
}

/// A file's bytes, if it exists.
pub(crate) fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    absent_as_none(fs::read(path)).host_context(|| format!("cannot read `{}`", path.display()))
}

/// The sorted names in a directory; none if it does not exist.
pub(crate) fn names_in(dir: &Path) -> Result<Vec<String>> {
    let list = || -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in absent_as_none(fs::read_dir(dir))?.into_iter().flatten() {
            names.extend(entry?.file_name().into_string());
        }
        names.sort_unstable();
        Ok(names)
    };
    list().host_context(|| format!("cannot list `{}`", dir.display()))
}

pub(crate) fn absent_as_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

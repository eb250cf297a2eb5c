//! The few ways in which a workspace is changed on disk. Each is traced as a step, so that a log
//! shows how far an interrupted operation got.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use neuron_core::disk::{AtomicWrite, absent_as_none};
use neuron_core::{Context, Result};

fn step<T>(verb: &str, path: &Path, act: impl FnOnce() -> io::Result<T>) -> Result<T> {
    tracing::trace!(verb, path = %path.display());
    act().host_context(|| format!("cannot {verb} `{}`", path.display()))
}

/// Creates a directory and its parents, for this user alone.
pub fn create_dir(path: &Path) -> Result<()> {
    step("create", path, || DirBuilder::new().recursive(true).mode(0o700).create(path))
}

/// Writes and syncs a file that nobody reads yet.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    step("write", path, || {
        let mut file = File::create(path)?;
        file.write_all(bytes)?;
        file.sync_all()
    })
}

/// Replaces a file as a whole, durably.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    step("write", path, || AtomicWrite::DURABLE.write(path, bytes))
}

/// Creates a file of mode 0600 as a whole, unless it exists. Needs no lock.
pub fn create_once(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = AtomicWrite { overwrite: false, ..AtomicWrite::DURABLE };
    step("create", path, || match write.write(path, bytes) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        written => written,
    })
}

/// Renames a file or a directory, without syncing.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    step("move", from, || fs::rename(from, to))
}

/// Moves a directory under a parent that may not exist yet, durably.
pub fn move_dir(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), create_dir)?;
    rename(from, to)?;
    [to, from].into_iter().filter_map(Path::parent).try_for_each(sync_dir)
}

/// Removes a directory and all in it, if it exists.
pub fn remove_dir(path: &Path) -> Result<()> {
    step("remove", path, || absent_as_none(fs::remove_dir_all(path)).map(drop))
}

/// Removes a file, if it exists.
pub fn remove_file(path: &Path) -> Result<()> {
    step("remove", path, || absent_as_none(fs::remove_file(path)).map(drop))
}

/// Makes a directory's entries survive a power cut.
pub fn sync_dir(path: &Path) -> Result<()> {
    step("sync", path, || File::open(path)?.sync_all())
}

/// A file's bytes, if it exists.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    absent_as_none(fs::read(path)).host_context(|| format!("cannot read `{}`", path.display()))
}

/// The sorted names in a directory; none if it does not exist.
pub fn names_in(dir: &Path) -> Result<Vec<String>> {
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

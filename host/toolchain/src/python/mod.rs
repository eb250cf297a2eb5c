//! The CPython component that every Python neuron shares, built on first need and cached.

pub mod data_stack;
pub(crate) mod link;
mod sources;
mod tools;

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use neuron_core::{Context, Error, Result};

pub use sources::key;
use tools::Tools;

/// Long enough that two releases which share a cache do not keep undoing each other's work.
const KEEP_OTHER_COMPONENTS: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// The component's file name, in the cache and wherever it is shipped ready-made.
pub fn file_name() -> String {
    format!("python-{}.wasm", key())
}

/// The path of the component: in `shipped`, else in the cache, where it is built if need be.
///
/// A build takes tens of seconds, and `progress` gets a short line for each step.
pub fn component(
    cache_dir: &Path,
    shipped: Option<&Path>,
    progress: &dyn Fn(&str),
) -> Result<PathBuf> {
    let name = file_name();
    if let Some(ready) = shipped.map(|dir| dir.join(&name)).filter(|path| path.is_file()) {
        return Ok(ready);
    }
    let dir = cache_dir.join("python");
    let path = dir.join(name);
    if !path.is_file() {
        let _lock = lock(&dir, progress)?;
        if !path.is_file() {
            build(&dir, &path, progress)?;
        }
    }
    Ok(path)
}

/// Says whether Python neurons can run, or the component be built for them, changing nothing.
pub fn readiness(cache_dir: &Path, shipped: Option<&Path>) -> Result<String> {
    let cached = cache_dir.join("python");
    if shipped.into_iter().chain([&*cached]).any(|dir| dir.join(file_name()).is_file()) {
        return Ok("the interpreter is ready".to_owned());
    }
    tools::check_python()?;
    Ok("the interpreter will be built on first use".to_owned())
}

/// Admits one builder at a time. The system releases the lock of one that is killed.
pub(crate) fn lock(dir: &Path, progress: &dyn Fn(&str)) -> Result<File> {
    let cannot = || format!("cannot use the cache directory `{}`", dir.display());
    DirBuilder::new().recursive(true).mode(0o700).create(dir).host_context(cannot)?;
    let lock = File::create(dir.join("lock")).host_context(cannot)?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            progress("waiting for another process to build an interpreter");
            lock.lock().host_context(cannot)?;
        }
        Err(TryLockError::Error(error)) => return Err(error).host_context(cannot),
    }
    Ok(lock)
}

fn build(dir: &Path, path: &Path, progress: &dyn Fn(&str)) -> Result<()> {
    let cannot = || format!("cannot write in `{}`", dir.display());
    let tools = Tools::install(dir, progress)?;

    // Under the lock, whatever is here was left by an interrupted build. Each build still gets a
    // directory of its own, as the tools of a killed one may be running yet.
    let builds = dir.join("builds");
    let _ = fs::remove_dir_all(&builds);
    fs::create_dir_all(&builds).host_context(cannot)?;
    let work = tempfile::tempdir_in(&builds).host_context(cannot)?;

    progress("building the Python interpreter (only once)");
    sources::write_to(work.path()).host_context(cannot)?;
    let snapshot = tools.componentize(work.path())?;

    progress("linking the Python interpreter");
    let linked = link::statically(&snapshot)
        .map_err(|error| Error::host(format!("cannot link the Python interpreter: {error}")))?;

    let mut file = tempfile::NamedTempFile::new_in(work.path()).host_context(cannot)?;
    file.write_all(&linked).host_context(cannot)?;
    file.as_file().sync_all().host_context(cannot)?;
    file.persist(path).host_context(cannot)?;
    remove_old_components(dir);
    Ok(())
}

/// Best effort. A release that still wants its component builds it again.
fn remove_old_components(dir: &Path) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        if is_old(&entry) && entry.path().extension().is_some_and(|extension| extension == "wasm") {
            let _ = fs::remove_file(entry.path());
        }
    }
}

pub(crate) fn is_old(entry: &fs::DirEntry) -> bool {
    let age = entry.metadata().and_then(|about| about.modified()).map(|at| at.elapsed());
    matches!(age, Ok(Ok(age)) if age > KEEP_OTHER_COMPONENTS)
}

//! A version's files on disk: writing them, swapping them into a neuron's directory, keeping old ones.
//!
//! The directory itself stays put, because running hosts have its databases open. So a swap is
//! several renames. One of them commits it, and whoever finds it unfinished finishes it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use neuron_core::{Bundle, README, Result};
use neuron_workspace::{Lock, SIGNATURE, disk};

use super::layout::STATE_FILE;
use crate::catalogue::{Fate, KEPT_VERSIONS, Life};

const VERSIONS: &str = "versions";
const WITHDRAWN: &str = "withdrawn";

const SWAP: &str = ".swap";
/// In the swap directory: the new version, before the commit, after it, and once the old is out.
const STAGED: &str = "staged";
const COMMITTED: &str = "committed";
const ARRIVING: &str = "arriving";
/// The old version, and a file that says where it is to be kept.
const LEAVING: &str = "leaving";
const DESTINATION: &str = "destination";

/// Whether `dir` has entries that a swap would take away, but that are no part of this bundle.
pub(super) fn has_strays(dir: &Path, bundle: &Bundle) -> Result<bool> {
    let is_in_bundle = |entry: &str| {
        entry == README || bundle.files().keys().any(|file| Path::new(file).starts_with(entry))
    };
    Ok(disk::names_in(dir)?.iter().any(|entry| Bundle::owns(entry) && !is_in_bundle(entry)))
}

/// Writes a complete version into a new directory, durably.
pub(super) fn write(dir: &Path, bundle: &Bundle, signature: &str, life: &Life) -> Result<()> {
    let life = life.encode()?;
    let files = (bundle.files().iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())))
        .chain(bundle.readme().map(|readme| (README, readme)))
        .chain([(SIGNATURE, signature.as_bytes()), (STATE_FILE, life.as_bytes())]);
    let dirs = directories(bundle);
    dirs.iter().try_for_each(|name| disk::create_dir(&dir.join(name)))?;
    files.into_iter().try_for_each(|(name, bytes)| disk::write(&dir.join(name), bytes))?;
    dirs.iter().try_for_each(|name| disk::sync_dir(&dir.join(name)))
}

/// The relative paths of a bundle's directories, its root included.
pub(crate) fn directories(bundle: &Bundle) -> BTreeSet<&Path> {
    bundle.files().keys().flat_map(|name| Path::new(name).ancestors().skip(1)).collect()
}

/// Replaces the version in `dir` by a new one.
pub(super) fn upgrade(
    dir: &Path,
    bundle: &Bundle,
    signature: &str,
    life: &Life,
    fate: Fate,
    lock: &Lock,
) -> Result<()> {
    let staged = dir.join(SWAP).join(STAGED);
    if let Err(error) = write(&staged, bundle, signature, life) {
        let _ = disk::remove_dir(&dir.join(SWAP));
        return Err(error);
    }
    swap(dir, &staged, fate, lock)
}

/// Replaces the version in `dir` by the complete one in `incoming`.
pub(super) fn swap(dir: &Path, incoming: &Path, fate: Fate, lock: &Lock) -> Result<()> {
    let swap = dir.join(SWAP);
    disk::create_dir(&swap)?;
    let shelf = match fate {
        Fate::Earlier => Some(VERSIONS),
        Fate::Withdrawn => Some(WITHDRAWN),
        Fate::Identical => None,
    };
    if let Some(shelf) = shelf {
        disk::write(&swap.join(DESTINATION), shelf.as_bytes())?;
    }
    disk::sync_dir(dir)?;
    disk::move_dir(incoming, &swap.join(COMMITTED))?;
    finish_swap(dir, lock).map(drop)
}

pub(super) fn is_swapping(dir: &Path) -> bool {
    dir.join(SWAP).exists()
}

/// The places where a whole version may be. At each moment of a swap, one of them has one.
pub(super) fn whole_copies(dir: &Path) -> [PathBuf; 3] {
    [dir.to_owned(), dir.join(SWAP).join(COMMITTED), dir.join(SWAP).join(LEAVING)]
}

/// Completes a committed swap, or clears away one that never was. Safe to repeat from any point.
///
/// Says whether there was a committed one.
pub(super) fn finish_swap(dir: &Path, _: &Lock) -> Result<bool> {
    if !is_swapping(dir) {
        return Ok(false);
    }
    let swap = dir.join(SWAP);
    let (committed, arriving, leaving) =
        (swap.join(COMMITTED), swap.join(ARRIVING), swap.join(LEAVING));
    let was_committed = committed.exists() || arriving.exists();
    if committed.exists() {
        disk::create_dir(&leaving)?;
        move_version(dir, &leaving)?;
        disk::move_dir(&committed, &arriving)?;
    }
    if arriving.exists() {
        move_version(&arriving, dir)?;
    }
    let destination = disk::read(&swap.join(DESTINATION))?.unwrap_or_default();
    let shelf = [VERSIONS, WITHDRAWN].into_iter().find(|shelf| shelf.as_bytes() == destination);
    if let Some(shelf) = shelf.map(|shelf| dir.join(shelf)).filter(|_| leaving.exists()) {
        disk::move_dir(&leaving, &next_numbered(&shelf)?)?;
        numbered(&shelf)?
            .iter()
            .skip(KEPT_VERSIONS)
            .try_for_each(|(_, old)| disk::remove_dir(old))?;
    }
    disk::remove_dir(&swap)?;
    Ok(was_committed)
}

fn move_version(from: &Path, to: &Path) -> Result<()> {
    for name in disk::names_in(from)? {
        if Bundle::owns(&name) || name == SIGNATURE || name == STATE_FILE {
            disk::rename(&from.join(&name), &to.join(&name))?;
        }
    }
    disk::sync_dir(to)
}

/// The versions that `dir` can be rolled back to, the latest first.
pub(super) fn earlier(dir: &Path) -> Result<Vec<PathBuf>> {
    Ok(numbered(&dir.join(VERSIONS))?.into_iter().map(|(_, path)| path).collect())
}

/// The versions that `dir` keeps only for the record, the latest first.
pub(super) fn withdrawn(dir: &Path) -> Result<Vec<PathBuf>> {
    Ok(numbered(&dir.join(WITHDRAWN))?.into_iter().map(|(_, path)| path).collect())
}

/// Every directory at or in `dir` that holds a signed version.
pub(super) fn all(dir: &Path) -> Result<Vec<PathBuf>> {
    Ok([dir.to_owned()].into_iter().chain(earlier(dir)?).chain(withdrawn(dir)?).collect())
}

/// The entries of `shelf` that are named by a number, the highest first.
pub(super) fn numbered(shelf: &Path) -> Result<Vec<(u32, PathBuf)>> {
    let names = disk::names_in(shelf)?;
    let mut entries: Vec<_> =
        names.iter().filter_map(|name| Some((name.parse().ok()?, shelf.join(name)))).collect();
    entries.sort_unstable_by(|left, right| right.cmp(left));
    Ok(entries)
}

pub(super) fn next_numbered(shelf: &Path) -> Result<PathBuf> {
    let highest = numbered(shelf)?.first().map_or(0, |(number, _)| u64::from(*number));
    Ok(shelf.join((highest + 1).to_string()))
}

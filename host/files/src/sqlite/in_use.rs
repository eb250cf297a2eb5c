//! Telling whether a database is in use, in which case replacing it could corrupt it or lose rows.

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use neuron_core::{Error, ErrorClass, Result};
use rustix::process::{Flock, FlockType};

use super::{COMPANIONS, HOT_JOURNAL, HOT_JOURNAL_MAGIC, JOURNAL, LIVE_WAL, MAGIC, WAL, wal};
use crate::disk::Disk;
use crate::metadata::FileKind;
use crate::path;

/// A database is a whole number of pages, and a page is a multiple of this.
const MIN_PAGE_BYTES: u64 = 512;
const OPEN_ELSEWHERE: &str = "is open in another program";

pub(crate) fn conflict(database: &str, why: &str) -> Error {
    let message = format!("the database `{database}` {why}; nothing was written");
    Error::new(ErrorClass::Conflict, message)
        .hint("close every connection to it, and call again; after a crash, open and close it once")
}

/// Fails if one of the `changed` paths is a database in use, or a file that SQLite keeps beside one,
/// or if a database beneath one of the `moved_dirs` is in use.
pub(crate) fn require_idle(
    disk: &mut Disk,
    changed: &HashSet<&str>,
    moved_dirs: &HashSet<&str>,
) -> Result<()> {
    let beneath = files_open_beneath(moved_dirs);
    let owners = |path| COMPANIONS.iter().filter_map(move |end| str::strip_suffix(path, end));
    let candidates: HashSet<&str> = (changed.iter().flat_map(|path| owners(path).chain([*path])))
        .chain(beneath.iter().map(String::as_str))
        .collect();
    let mut open_files = None;
    for path in candidates {
        let Ok(Some(stamp)) = disk.stat(path) else { continue };
        if stamp.kind() != FileKind::File || !is_whole_pages(stamp.size) {
            continue;
        }
        let Some(file) = open_if_it_begins(disk, path, MAGIC) else { continue };
        let whole_file = Flock::from(FlockType::WriteLock);
        if matches!(rustix::process::fcntl_getlk(&file, &whole_file), Ok(Some(_)))
            || open_files.get_or_insert_with(files_open_elsewhere).contains(&stamp.identity())
        {
            return Err(conflict(path, OPEN_ELSEWHERE));
        }
        // A database and its journal may go together, but neither without the other.
        let is_parted = |companion: &str| changed.contains(path) != changed.contains(companion);
        require_not_parted(disk, path, |end| is_parted(&format!("{path}{end}")))?;
    }
    Ok(())
}

/// Fails if `database` needs a log or journal that it `is_parted` from, given that file's suffix.
pub(crate) fn require_not_parted(
    disk: &mut Disk,
    database: &str,
    is_parted: impl Fn(&str) -> bool,
) -> Result<()> {
    for (end, why) in [(WAL, LIVE_WAL), (JOURNAL, HOT_JOURNAL)] {
        if is_parted(end) && has_pages(disk, &format!("{database}{end}"), end) {
            return Err(conflict(database, why));
        }
    }
    Ok(())
}

/// Fails if a file of `size` bytes would arrive at `path` beside another database's log or journal,
/// which SQLite would apply to it. `staying` finds the untouched file that will be at a path.
pub(crate) fn require_no_leftovers(
    disk: &mut Disk,
    path: &str,
    size: u64,
    staying: impl Fn(&str) -> Option<String>,
) -> Result<()> {
    for end in [WAL, JOURNAL].into_iter().filter(|_| is_whole_pages(size)) {
        let leftover = format!("{path}{end}");
        if staying(&leftover).is_some_and(|now| has_pages(disk, &now, end)) {
            let message = format!(
                "`{leftover}` is left from an earlier database, and SQLite would apply it to the \
                 new `{path}`; nothing was written"
            );
            return Err(Error::new(ErrorClass::Conflict, message)
                .hint(format!("remove `{leftover}` or move it away, and call again")));
        }
    }
    Ok(())
}

fn is_whole_pages(size: u64) -> bool {
    size > 0 && size.is_multiple_of(MIN_PAGE_BYTES)
}

/// Whether a file is a log with frames or a hot journal, whichever the suffix `end` stands for.
fn has_pages(disk: &mut Disk, path: &str, end: &str) -> bool {
    if end == JOURNAL {
        return open_if_it_begins(disk, path, HOT_JOURNAL_MAGIC).is_some();
    }
    // A log that cannot be read may have frames.
    let log = disk.stat(path).ok().flatten();
    log.is_some_and(|log| log.kind() == FileKind::File && log.size > wal::HEADER_BYTES)
        && (disk.open_to_read(path).is_err()
            || open_if_it_begins(disk, path, &wal::MAGIC.to_be_bytes()[..3]).is_some())
}

fn open_if_it_begins(disk: &mut Disk, path: &str, magic: &[u8]) -> Option<fs::File> {
    let (mut file, _) = disk.open_to_read(path).ok()?;
    let mut start = vec![0; magic.len()];
    (file.read_exact(&mut start).is_ok() && start == magic).then_some(file)
}

/// The files that the visible processes have open for writing. An idle connection holds no lock,
/// so only this finds it. Views open the user's files for reading alone, and so do not count.
fn files_open_elsewhere() -> HashSet<(u64, u64)> {
    descriptors()
        // The mode of a descriptor's link tells how it was opened.
        .filter(|descriptor| descriptor.metadata().is_ok_and(|link| link.mode() & 0o200 != 0))
        .filter_map(|descriptor| descriptor.path().metadata().ok())
        .map(|file| (file.dev(), file.ino()))
        .collect()
}

/// What the visible processes have open beneath `dirs`. Unlike a walk, this costs the same
/// however large the directories are.
fn files_open_beneath(dirs: &HashSet<&str>) -> HashSet<String> {
    if dirs.is_empty() {
        return HashSet::new();
    }
    (descriptors().filter_map(|descriptor| fs::read_link(descriptor.path()).ok()))
        .filter(|target| target.is_absolute())
        .map(|target| path::to_text(&target))
        .filter(|file| path::ancestors(file).any(|dir| dirs.contains(dir)))
        .collect()
}

fn descriptors() -> impl Iterator<Item = fs::DirEntry> {
    let entries = |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten();
    let is_process =
        |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes()[0].is_ascii_digit();
    (entries("/proc".into()).filter(is_process))
        .flat_map(move |process| entries(process.path().join("fd")))
}

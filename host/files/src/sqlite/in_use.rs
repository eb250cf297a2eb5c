//! Telling whether a database is in use, in which case replacing it could corrupt it or lose rows.

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;

use neuron_core::{Error, ErrorClass, Result};
use rustix::process::{Flock, FlockType};

use super::{COMPANIONS, HOT_JOURNAL, HOT_JOURNAL_MAGIC, JOURNAL, LIVE_WAL, MAGIC, WAL, wal};
use crate::disk::Disk;
use crate::metadata::FileKind;

/// A database is a whole number of pages, and a page is a multiple of this.
const MIN_PAGE_BYTES: u64 = 512;
const OPEN_ELSEWHERE: &str = "is open in another program";

pub(crate) fn conflict(database: &str, why: &str) -> Error {
    let message = format!("the database `{database}` {why}; nothing was written");
    Error::new(ErrorClass::Conflict, message)
        .hint("close every connection to it, and call again; after a crash, open and close it once")
}

/// Fails if one of the `changed` paths is a database in use, or a file that SQLite keeps beside one.
pub(crate) fn require_idle(disk: &mut Disk, changed: &HashSet<&str>) -> Result<()> {
    let owners = |path| COMPANIONS.iter().filter_map(move |end| str::strip_suffix(path, end));
    let candidates: HashSet<&str> =
        changed.iter().flat_map(|path| owners(path).chain([*path])).collect();
    let mut open_files = None;
    for path in candidates {
        let Ok(Some(stamp)) = disk.stat(path) else { continue };
        if stamp.kind() != FileKind::File || stamp.size == 0 || stamp.size % MIN_PAGE_BYTES != 0 {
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
        let (log, journal) = (format!("{path}{WAL}"), format!("{path}{JOURNAL}"));
        let has_frames = matches!(disk.stat(&log), Ok(Some(log)) if log.size > wal::HEADER_BYTES);
        if has_frames && is_parted(&log) {
            return Err(conflict(path, LIVE_WAL));
        }
        if is_parted(&journal) && open_if_it_begins(disk, &journal, HOT_JOURNAL_MAGIC).is_some() {
            return Err(conflict(path, HOT_JOURNAL));
        }
    }
    Ok(())
}

fn open_if_it_begins(disk: &mut Disk, path: &str, magic: &[u8]) -> Option<fs::File> {
    let (mut file, _) = disk.open_to_read(path).ok()?;
    let mut start = vec![0; magic.len()];
    (file.read_exact(&mut start).is_ok() && start == magic).then_some(file)
}

/// The files that the visible processes have open for writing. An idle connection holds no lock,
/// so only this finds it. Views open the user's files for reading alone, and so do not count.
fn files_open_elsewhere() -> HashSet<(u64, u64)> {
    let entries = |dir| fs::read_dir(dir).into_iter().flatten().flatten();
    let is_process =
        |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes()[0].is_ascii_digit();
    (entries("/proc".into()).filter(is_process))
        .flat_map(|process| entries(process.path().join("fd")))
        // The mode of a descriptor's link tells how it was opened.
        .filter(|descriptor| descriptor.metadata().is_ok_and(|link| link.mode() & 0o200 != 0))
        .filter_map(|descriptor| descriptor.path().metadata().ok())
        .map(|file| (file.dev(), file.ino()))
        .collect()
}

//! Telling from metadata alone that a neuron's files are as they were when they were read.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use neuron_core::{FileStamp, Result};
use parking_lot::Mutex;

use crate::catalogue::Stamp;

/// An edit by hand takes a `stat` of each file to see, so a call does that at most this often per
/// file: once a millisecond for most neurons.
const RECHECK_PER_FILE: Duration = Duration::from_micros(125);

/// The stamps of a set of files that have just been read.
pub(super) struct Stamps {
    files: Vec<(PathBuf, Option<FileStamp>)>,
    reliable: bool,
    /// When all of them were last compared.
    checked_at: Mutex<Instant>,
}

impl Stamps {
    pub(super) fn take(paths: Vec<PathBuf>, read_at: Timestamp) -> Self {
        let checked_at = Mutex::new(Instant::now());
        let stamped = |path: PathBuf| {
            let stamp = FileStamp::of(&path);
            (path, stamp)
        };
        let files: Vec<_> = paths.into_iter().map(stamped).collect();
        // A file that is missing may have been moved away after it was read.
        let reliable =
            files.iter().all(|(_, stamp)| stamp.is_some_and(|stamp| stamp.vouches_for(read_at)));
        Self { files, reliable, checked_at }
    }

    fn all_unchanged(&self) -> bool {
        self.reliable && self.files.iter().all(is_unchanged)
    }
}

impl Stamp for Stamps {
    /// Whatever a host does to a neuron replaces or moves its state file, which has the first
    /// stamp. So one `stat` sees any such change at once.
    fn is_current(&self) -> bool {
        let (last, now) = (*self.checked_at.lock(), Instant::now());
        if now.duration_since(last) < RECHECK_PER_FILE * self.files.len() as u32 {
            return self.reliable && self.files.iter().take(1).all(is_unchanged);
        }
        let unchanged = self.all_unchanged();
        if unchanged {
            *self.checked_at.lock() = now;
        }
        unchanged
    }

    fn is_unchanged(&self) -> Result<bool> {
        Ok(self.all_unchanged())
    }
}

fn is_unchanged((path, stamp): &(PathBuf, Option<FileStamp>)) -> bool {
    FileStamp::of(path) == *stamp
}

//! Telling from metadata alone that files are as they were when they were read.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// File times move in ticks, so a second change within one tick leaves no mark.
const FINE_TICK_NANOS: i64 = 20_000_000;
const COARSE_TICK_NANOS: i64 = 2 * NANOS_PER_SECOND;

/// A file's identity, size and time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp {
    inode: u64,
    bytes: u64,
    nanos: i64,
}

impl Stamp {
    /// Differs after any change to the file, even one that restores its modification time.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self {
            inode: file.ino(),
            bytes: file.len(),
            nanos: nanos(file.ctime(), file.ctime_nsec()),
        })
    }

    /// Differs after a write only. An empty file counts as none.
    pub(crate) fn of_content(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(|file| file.len() > 0)?;
        Some(Self {
            inode: file.ino(),
            bytes: file.len(),
            nanos: nanos(file.mtime(), file.mtime_nsec()),
        })
    }

    /// Whether a read that began at `read_at`, by the machine's clock, saw what this stamps.
    pub(crate) fn vouches_for(self, read_at: Timestamp) -> bool {
        let tick =
            if self.nanos % NANOS_PER_SECOND == 0 { COARSE_TICK_NANOS } else { FINE_TICK_NANOS };
        let (time, tick) = (i128::from(self.nanos), i128::from(tick));
        time + tick < read_at.as_nanosecond() || time - tick > Timestamp::now().as_nanosecond()
    }
}

fn nanos(seconds: i64, nanos: i64) -> i64 {
    seconds.saturating_mul(NANOS_PER_SECOND).saturating_add(nanos)
}

/// The stamps of a set of files that have just been read.
#[derive(Debug)]
pub(crate) struct Stamps {
    files: Vec<(PathBuf, Option<Stamp>)>,
    reliable: bool,
}

impl Stamps {
    pub(crate) fn take(paths: impl IntoIterator<Item = PathBuf>, read_at: Timestamp) -> Self {
        let stamped = |path: PathBuf| {
            let stamp = Stamp::of(&path);
            (path, stamp)
        };
        let files: Vec<_> = paths.into_iter().map(stamped).collect();
        let reliable =
            files.iter().filter_map(|(_, stamp)| *stamp).all(|stamp| stamp.vouches_for(read_at));
        Self { files, reliable }
    }

    pub(crate) fn count(&self) -> usize {
        self.files.len()
    }

    pub(crate) fn first_unchanged(&self) -> bool {
        self.reliable && self.files.iter().take(1).all(|(path, stamp)| Stamp::of(path) == *stamp)
    }

    pub(crate) fn unchanged(&self) -> bool {
        self.reliable && self.files.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }
}

//! Telling with one `stat` whether a file has changed.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// File times move in ticks, so a second change within one tick leaves no mark.
const FINE_TICK: Duration = Duration::from_millis(20);
/// The tick of a file system that keeps whole seconds.
const COARSE_TICK: Duration = Duration::from_secs(2);

/// A file's identity, size and time. Two stamps of one file differ if it changed between them,
/// provided that the first [vouches](FileStamp::vouches_for) for its read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileStamp {
    inode: u64,
    bytes: u64,
    nanos: i64,
}

impl FileStamp {
    /// The stamp of the file at `path`, or none if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::from_metadata)
    }

    /// Differs after any change, even one that restores the modification time.
    pub fn from_metadata(file: &Metadata) -> Self {
        Self::with_time(file, file.ctime(), file.ctime_nsec())
    }

    /// Differs after a write, but not after a rename or a change of mode.
    pub fn of_content(file: &Metadata) -> Self {
        Self::with_time(file, file.mtime(), file.mtime_nsec())
    }

    /// Whether a read that began at `read_at`, by the machine's clock, saw what this stamps.
    pub fn vouches_for(self, read_at: Timestamp) -> bool {
        let (time, tick) = (i128::from(self.nanos), self.tick().as_nanos() as i128);
        time + tick < read_at.as_nanosecond() || time - tick > Timestamp::now().as_nanosecond()
    }

    /// How long to wait until this stamp can vouch for a read.
    pub fn time_to_settle(self) -> Duration {
        let age = Timestamp::now().as_nanosecond() - i128::from(self.nanos);
        self.tick().saturating_sub(Duration::from_nanos(age.try_into().unwrap_or(0)))
    }

    fn tick(self) -> Duration {
        if self.nanos % NANOS_PER_SECOND == 0 { COARSE_TICK } else { FINE_TICK }
    }

    fn with_time(file: &Metadata, seconds: i64, nanos: i64) -> Self {
        let nanos = seconds.saturating_mul(NANOS_PER_SECOND).saturating_add(nanos);
        Self { inode: file.ino(), bytes: file.len(), nanos }
    }
}

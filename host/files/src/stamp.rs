//! What a directory entry was at one moment, for noticing that it has changed.

use std::time::{Duration, SystemTime};
use std::{fs, io};

use cap_std::fs::{Metadata, MetadataExt};
use serde::{Deserialize, Serialize};

const NANOS: i64 = 1_000_000_000;
const TYPE_BITS: u32 = 0o170_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Dir,
    Link,
    /// A FIFO, socket or device.
    Special,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stamp {
    /// Device numbers change at a reboot, so they are not stored.
    #[serde(skip)]
    pub device: u64,
    #[serde(default)]
    pub links: u64,
    pub inode: u64,
    pub mode: u32,
    pub size: u64,
    pub mtime_ns: i64,
    pub ctime_ns: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let nanos = |seconds: i64, rest: i64| seconds.saturating_mul(NANOS).saturating_add(rest);
        Self {
            device: metadata.dev(),
            links: metadata.nlink(),
            inode: metadata.ino(),
            mode: metadata.mode(),
            size: metadata.size(),
            mtime_ns: nanos(metadata.mtime(), metadata.mtime_nsec()),
            ctime_ns: nanos(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    pub fn of_file(file: &fs::File) -> io::Result<Self> {
        Ok(Self::of(&Metadata::from_file(file)?))
    }

    pub fn kind(&self) -> Kind {
        match self.mode & TYPE_BITS {
            0o100_000 => Kind::File,
            0o040_000 => Kind::Dir,
            0o120_000 => Kind::Link,
            _ => Kind::Special,
        }
    }

    pub fn is_dir(&self) -> bool {
        self.kind() == Kind::Dir
    }

    pub fn identity(&self) -> (u64, u64) {
        (self.device, self.inode)
    }

    pub fn modified(&self) -> SystemTime {
        let distance = Duration::from_nanos(self.mtime_ns.unsigned_abs());
        if self.mtime_ns < 0 {
            SystemTime::UNIX_EPOCH - distance
        } else {
            SystemTime::UNIX_EPOCH + distance
        }
    }

    /// Equal for as long as nothing at all is done to a file. A directory's entries may change.
    pub fn version(&self) -> (u64, u64, i64, i64) {
        if self.is_dir() {
            (self.inode, 0, 0, 0)
        } else {
            (self.inode, self.size, self.mtime_ns, self.ctime_ns)
        }
    }

    /// Whether the content looks the same, which a rename or a faithful copy does not alter.
    pub fn resembles(&self, other: &Self) -> bool {
        match self.kind() {
            Kind::Dir => other.is_dir(),
            _ => (self.mode, self.size, self.mtime_ns) == (other.mode, other.size, other.mtime_ns),
        }
    }

    /// Whether it is the same entry with the same content, though it may have been renamed.
    pub fn is_intact(&self, other: &Self) -> bool {
        self.inode == other.inode && self.resembles(other)
    }
}

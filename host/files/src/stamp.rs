//! What a directory entry was at one moment, for noticing that it has changed.

use std::time::{Duration, SystemTime};
use std::{fs, io};

use cap_std::fs::{Metadata, MetadataExt};
use serde::{Deserialize, Serialize};

use crate::metadata::{Attributes, FileKind, PERMISSION_BITS};

pub(crate) const NANOS: i64 = 1_000_000_000;

/// Unlike a `FileStamp`, it keeps its fields apart: plans store them, and steps compare some.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stamp {
    /// Device numbers change at a reboot, so they are not stored.
    #[serde(skip)]
    pub device: u64,
    #[serde(default)]
    pub links: u64,
    #[serde(skip)]
    pub owner: u32,
    #[serde(default)]
    pub atime_ns: i64,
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
            owner: metadata.uid(),
            atime_ns: nanos(metadata.atime(), metadata.atime_nsec()),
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

    pub fn kind(&self) -> FileKind {
        FileKind::of(rustix::fs::FileType::from_raw_mode(self.mode as _))
    }

    pub fn permissions(&self) -> u32 {
        self.mode & PERMISSION_BITS
    }

    /// As it would be with these attributes set.
    pub fn with(self, set: Attributes) -> Self {
        Self {
            mode: set.mode.map_or(self.mode, |mode| self.mode & !PERMISSION_BITS | mode),
            atime_ns: set.accessed_ns.unwrap_or(self.atime_ns),
            mtime_ns: set.modified_ns.unwrap_or(self.mtime_ns),
            ..self
        }
    }

    /// Whether this process may set its mode and times.
    pub fn is_own(&self) -> bool {
        let user = rustix::process::geteuid();
        user.is_root() || user.as_raw() == self.owner
    }

    pub fn is_dir(&self) -> bool {
        self.kind() == FileKind::Dir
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
            FileKind::Dir => other.is_dir(),
            _ => (self.mode, self.size, self.mtime_ns) == (other.mode, other.size, other.mtime_ns),
        }
    }

    /// Whether it is the same entry with the same content, though it may have been renamed.
    pub fn is_intact(&self, other: &Self) -> bool {
        self.inode == other.inode && self.resembles(other)
    }
}

//! What a guest learns about an entry, and what it can set on one.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::sync::LazyLock;
use std::time::SystemTime;

use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use crate::stamp::Stamp;

pub(crate) const PERMISSION_BITS: u32 = 0o7777;
/// Set-user-ID and set-group-ID, which no call can set.
pub(crate) const SET_ID_BITS: u32 = 0o6000;
/// What a directory's owner needs in order to add and remove entries.
pub(crate) const OWNER_EDITS: u32 = 0o300;
/// Marks the inode numbers of entries that are not on the disk.
const STAGED_INODE: u64 = 1 << 62;

/// The kinds of directory entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    /// A regular file.
    File,
    /// A directory.
    Dir,
    /// A symbolic link.
    Link,
    /// A named pipe.
    Fifo,
    /// A Unix socket.
    Socket,
    /// A character device.
    CharDevice,
    /// A block device.
    BlockDevice,
}

impl FileKind {
    pub(crate) fn of(kind: FileType) -> Self {
        match kind {
            FileType::RegularFile => Self::File,
            FileType::Directory => Self::Dir,
            FileType::Symlink => Self::Link,
            FileType::Fifo => Self::Fifo,
            FileType::Socket => Self::Socket,
            FileType::BlockDevice => Self::BlockDevice,
            FileType::CharacterDevice | FileType::Unknown => Self::CharDevice,
        }
    }

    /// Whether it is a pipe, socket or device.
    pub(crate) fn is_special(self) -> bool {
        !matches!(self, Self::File | Self::Dir | Self::Link)
    }
}

/// What `stat` tells of an entry. Times count nanoseconds from the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metadata {
    /// What it is.
    pub kind: FileKind,
    /// In bytes.
    pub size: u64,
    /// The permission bits.
    pub mode: u32,
    /// How many hard links it has.
    pub links: u64,
    /// Unique across devices, and the same throughout a call, whatever is written or renamed.
    pub inode: u64,
    /// The last read.
    pub accessed_ns: i64,
    /// The last write.
    pub modified_ns: i64,
    /// The last change of any kind.
    pub changed_ns: i64,
}

impl Metadata {
    pub(crate) fn of(stamp: &Stamp) -> Self {
        Self {
            kind: stamp.kind(),
            size: stamp.size,
            mode: stamp.permissions(),
            links: stamp.links,
            inode: disk_inode(stamp.device, stamp.inode),
            accessed_ns: stamp.atime_ns,
            modified_ns: stamp.mtime_ns,
            changed_ns: stamp.ctime_ns,
        }
    }

    /// Of an empty entry that is not on the disk. `number` tells it from the others of its kind.
    pub(crate) fn staged(kind: FileKind, number: u64, at_ns: i64) -> Self {
        Self {
            kind,
            size: 0,
            mode: new_mode(kind),
            links: if kind == FileKind::Dir { 2 } else { 1 },
            inode: STAGED_INODE | number << 3 | kind as u64,
            accessed_ns: at_ns,
            modified_ns: at_ns,
            changed_ns: at_ns,
        }
    }

    pub(crate) fn with(self, set: Attributes) -> Self {
        Self {
            mode: set.mode.unwrap_or(self.mode),
            accessed_ns: set.accessed_ns.unwrap_or(self.accessed_ns),
            modified_ns: set.modified_ns.unwrap_or(self.modified_ns),
            ..self
        }
    }
}

/// One entry of a listing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DirEntry {
    /// Its name in the directory.
    pub name: String,
    /// What it is itself; a link is not followed.
    pub kind: FileKind,
    /// As in [`Metadata`].
    pub inode: u64,
}

impl DirEntry {
    /// About how much memory a listing takes for an entry of this name.
    pub fn held_bytes(name: &str) -> usize {
        size_of::<Self>() + name.len()
    }
}

/// Permissions and times to set. Those that are `None` stay as they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    /// The permission bits. Set-user-ID and set-group-ID are ignored.
    pub mode: Option<u32>,
    /// In nanoseconds from the Unix epoch.
    pub accessed_ns: Option<i64>,
    /// In nanoseconds from the Unix epoch.
    pub modified_ns: Option<i64>,
}

impl Attributes {
    pub(crate) fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// These, and for the rest the `earlier` ones.
    pub(crate) fn over(self, earlier: Self) -> Self {
        Self {
            mode: self.mode.or(earlier.mode),
            accessed_ns: self.accessed_ns.or(earlier.accessed_ns),
            modified_ns: self.modified_ns.or(earlier.modified_ns),
        }
    }

    /// The values that `stamp` has for the attributes which these set.
    pub(crate) fn values_in(self, stamp: &Stamp) -> Self {
        Self {
            mode: self.mode.map(|_| stamp.permissions()),
            accessed_ns: self.accessed_ns.map(|_| stamp.atime_ns),
            modified_ns: self.modified_ns.map(|_| stamp.mtime_ns),
        }
    }
}

/// Folds the device into the number, since a guest sees only one device.
pub(crate) fn disk_inode(device: u64, inode: u64) -> u64 {
    (inode ^ device.rotate_left(40)) & (STAGED_INODE - 1)
}

/// The permissions that a new entry gets.
pub(crate) fn new_mode(kind: FileKind) -> u32 {
    // The umask cannot be read without changing it for other threads, but a new file shows it.
    static ALLOWED: LazyLock<u32> = LazyLock::new(|| {
        let everything = std::fs::Permissions::from_mode(0o777);
        let probe = tempfile::Builder::new().permissions(everything).tempfile();
        probe.and_then(|probe| probe.as_file().metadata()).map_or(0o755, |it| it.mode() & 0o777)
    });
    match kind {
        FileKind::File => *ALLOWED & 0o666,
        FileKind::Dir => *ALLOWED,
        FileKind::Link => 0o777,
        _ => 0o666,
    }
}

pub(crate) fn now_ns() -> i64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_nanos().try_into().unwrap_or(i64::MAX)
}

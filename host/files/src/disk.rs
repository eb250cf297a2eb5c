//! The real file system, reached through directory handles that never follow a link.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::fs::{Access, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::identity::Identities;
use crate::metadata::{self, DirEntry, FileKind};
use crate::pace::Pace;
use crate::path;
use crate::stamp::Stamp;

/// How many directories stay open, so that work in a few of them costs no path lookups.
const OPEN_DIRS: usize = 16;

/// Renames work within one of these, and fail between two.
pub(crate) type Mount = (u64, u64);

pub(crate) struct OpenDir {
    path: String,
    pub dir: Dir,
    pub stamp: Stamp,
    writable: OnceLock<Result<(), Errno>>,
    mount: OnceLock<Mount>,
}

impl OpenDir {
    fn new(path: String, dir: Dir) -> io::Result<Arc<Self>> {
        let stamp = Stamp::of(&dir.dir_metadata()?);
        Ok(Arc::new(Self { path, dir, stamp, writable: OnceLock::new(), mount: OnceLock::new() }))
    }

    /// Whether this process may add and remove entries.
    pub fn check_writable(&self) -> io::Result<()> {
        Ok((*self.writable.get_or_init(|| self.access(".", Access::WRITE_OK)))?)
    }

    pub fn access(&self, name: &str, access: Access) -> Result<(), Errno> {
        rustix::fs::accessat(&self.dir, &*path::to_os(name), access, AtFlags::empty())
    }

    /// Whether something is mounted on the entry, so that it cannot be renamed or removed.
    pub fn has_mount_at(&self, name: &str) -> bool {
        let id = mount_id(&self.dir, name);
        id != 0 && id != self.mount().1
    }

    pub fn entries(&self) -> io::Result<Entries> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let stream =
            rustix::fs::Dir::new(rustix::fs::openat(&self.dir, ".", flags, Mode::empty())?)?;
        Ok(Entries { stream, device: self.stamp.device })
    }

    pub fn mount(&self) -> Mount {
        *self.mount.get_or_init(|| (self.stamp.device, mount_id(&self.dir, "")))
    }
}

/// The entries of a directory, unsorted.
pub(crate) struct Entries {
    stream: rustix::fs::Dir,
    device: u64,
}

impl Entries {
    fn describe(&self, entry: &rustix::fs::DirEntry) -> DirEntry {
        let name = entry.file_name();
        let kind = match entry.file_type() {
            // Some file systems leave the kind out of their listings.
            FileType::Unknown => (self.stream.fd().ok())
                .and_then(|dir| rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW).ok())
                .map_or(FileType::RegularFile, |found| FileType::from_raw_mode(found.st_mode)),
            kind => kind,
        };
        DirEntry {
            name: path::to_text(OsStr::from_bytes(name.to_bytes())),
            kind: FileKind::of(kind),
            inode: metadata::disk_inode(self.device, entry.ino()),
        }
    }
}

impl Iterator for Entries {
    type Item = io::Result<DirEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.stream.read()? {
                Ok(entry) if matches!(entry.file_name().to_bytes(), b"." | b"..") => {}
                Ok(entry) => return Some(Ok(self.describe(&entry))),
                Err(errno) => return Some(Err(errno.into())),
            }
        }
    }
}

/// Tells bind mounts of one device apart.
#[cfg(target_os = "linux")]
fn mount_id(dir: &Dir, name: &str) -> u64 {
    let flags = AtFlags::EMPTY_PATH | AtFlags::SYMLINK_NOFOLLOW;
    rustix::fs::statx(dir, &*path::to_os(name), flags, rustix::fs::StatxFlags::MNT_ID)
        .map_or(0, |status| status.stx_mnt_id)
}

#[cfg(not(target_os = "linux"))]
fn mount_id(_: &Dir, _: &str) -> u64 {
    0
}

/// Every path given to it is real: one with a link among its parents fails.
pub(crate) struct Disk {
    root: PathBuf,
    forbidden: Identities,
    /// When the operation in progress has to pause.
    pub pace: Pace,
    /// Most recently used last.
    open: Vec<Arc<OpenDir>>,
}

impl Disk {
    pub fn new(root: PathBuf, forbidden: Identities) -> Self {
        Self { root, forbidden, pace: Pace::default(), open: Vec::new() }
    }

    /// Access to the whole machine, for changes that the policy has already allowed.
    pub fn unguarded() -> Self {
        Self::new("/".into(), Identities::default())
    }

    pub fn dir(&mut self, path: &str) -> io::Result<Arc<OpenDir>> {
        if let Some(known) = self.open.iter().rposition(|open| open.path == path) {
            self.open[known..].rotate_left(1);
            return Ok(self.open[self.open.len() - 1].clone());
        }
        let nearest = (self.open.iter().filter(|open| path::is_within(path, &open.path)))
            .max_by_key(|open| open.path.len());
        let mut above = None;
        let mut current = match nearest {
            Some(nearest) => nearest.clone(),
            None => {
                OpenDir::new("/".into(), Dir::open_ambient_dir(&self.root, ambient_authority())?)?
            }
        };
        for name in path::names(&path[current.path.len()..]) {
            let dir = current.dir.open_dir_nofollow(path::to_os(name))?;
            let next = OpenDir::new(path::join(&current.path, name), dir)?;
            self.forbidden.check(&next.path, &next.stamp, self.pace)?;
            above = Some(std::mem::replace(&mut current, next));
        }
        // Keeping the parent makes each of the siblings one step away.
        for dir in above.into_iter().chain([current.clone()]) {
            self.open.retain(|open| !Arc::ptr_eq(open, &dir));
            if self.open.len() == OPEN_DIRS {
                self.open.remove(0);
            }
            self.open.push(dir);
        }
        Ok(current)
    }

    /// Closes the handles that moving the directory at `path` has made wrong.
    pub fn forget(&mut self, path: &str) {
        self.open.retain(|open| !path::is_within(&open.path, path));
    }

    /// The entry itself, be it a link; `None` if it or a parent is missing.
    pub fn stat(&mut self, path: &str) -> io::Result<Option<Stamp>> {
        let (parent, name) = path::split(path);
        let found = self.dir(parent).and_then(|parent| match name {
            "" => parent.dir.dir_metadata(),
            _ => parent.dir.symlink_metadata(path::to_os(name)),
        });
        match found {
            Ok(metadata) => {
                let stamp = Stamp::of(&metadata);
                self.forbidden.check(path, &stamp, self.pace)?;
                Ok(Some(stamp))
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    pub fn read_link(&mut self, path: &str) -> io::Result<String> {
        let (parent, name) = path::split(path);
        Ok(path::to_text(&self.dir(parent)?.dir.read_link_contents(path::to_os(name))?))
    }

    pub fn open_to_read(&mut self, path: &str) -> io::Result<(fs::File, Stamp)> {
        self.open_file(path, OpenOptions::new().read(true))
    }

    /// Opens without blocking, then judges the handle: only regular files pass.
    pub fn open_file(
        &mut self,
        path: &str,
        options: &mut OpenOptions,
    ) -> io::Result<(fs::File, Stamp)> {
        let (parent, name) = path::split(path);
        let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed();
        options.follow(FollowSymlinks::No).custom_flags(flags);
        let file = self.dir(parent)?.dir.open_with(path::to_os(name), options)?.into_std();
        let stamp = Stamp::of_file(&file)?;
        self.forbidden.check(path, &stamp, self.pace)?;
        match stamp.kind() {
            FileKind::File => Ok((file, stamp)),
            FileKind::Dir => Err(Errno::ISDIR.into()),
            _ => Err(io::Error::other("it is not a regular file")),
        }
    }

    pub fn is_mount_point(&mut self, path: &str) -> io::Result<bool> {
        let (parent, name) = path::split(path);
        Ok(self.dir(parent)?.has_mount_at(name))
    }
}

/// Whether an error says that a path's parents are not the directories they were taken for.
pub(crate) fn is_misplaced(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
        || cause.raw_os_error() == Some(Errno::LOOP.raw_os_error())
}

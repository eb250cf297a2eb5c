//! Carrying permissions from file to file, and entries from one file system to another.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{self as unix, MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::buffer::spare_capacity;
use rustix::fs::{AtFlags, CWD, SeekFrom, Timespec, Timestamps, XattrFlags};
use rustix::io::Errno;

use super::sync::Syncer;

/// The most that Linux allows for an attribute's value, and for the list of names.
const MAX_ATTRIBUTE_BYTES: usize = 64 * 1024;
const SET_GROUP_ID: u32 = 0o2000;

/// Gives `to` the owner and group of `like` as far as this process may, and its mode.
pub(super) fn permissions(like: &fs::Metadata, to: &File, without: u32) -> io::Result<()> {
    let mut mode = like.mode() & 0o7777 & !without;
    if unix::fchown(to, Some(like.uid()), Some(like.gid())).is_err()
        && unix::fchown(to, None, Some(like.gid())).is_err()
    {
        // The group's rights must not pass to another group.
        mode &= !0o070 | ((mode & 0o007) << 3);
    }
    match to.set_permissions(Permissions::from_mode(mode)) {
        // A file system without modes refuses this, which is harmless.
        Err(cause) if cause.kind() != io::ErrorKind::PermissionDenied => Err(cause),
        _ => Ok(()),
    }
}

/// Copies the extended attributes that the target accepts. Access control lists are among them.
pub(super) fn extended_attributes(from: &File, to: &File) {
    let mut names = Vec::with_capacity(MAX_ATTRIBUTE_BYTES);
    let _ = rustix::fs::flistxattr(from, spare_capacity(&mut names));
    for name in names.split(|byte| *byte == 0) {
        if !name.is_empty() && name != b"security.capability" {
            let mut value = Vec::with_capacity(MAX_ATTRIBUTE_BYTES);
            let _ = rustix::fs::fgetxattr(from, name, spare_capacity(&mut value))
                .and_then(|_| rustix::fs::fsetxattr(to, name, &value, XattrFlags::empty()));
        }
    }
}

/// Gives a new entry the group that it would have had if it were made in `parent`.
pub(super) fn inherit_group(parent: &crate::disk::OpenDir, to: &File) -> io::Result<()> {
    if parent.stamp.mode & SET_GROUP_ID == 0 {
        return Ok(());
    }
    let group = cap_std::fs::MetadataExt::gid(&parent.dir.dir_metadata()?);
    let own = to.metadata()?;
    if unix::fchown(to, None, Some(group)).is_ok() && own.is_dir() {
        to.set_permissions(Permissions::from_mode(own.mode() | SET_GROUP_ID))?;
    }
    Ok(())
}

/// Fills the empty file `to` with the content of `from`. Holes stay holes.
pub(super) fn content(mut from: &File, mut to: &File) -> io::Result<()> {
    let len = from.metadata()?.len();
    let mut at = 0;
    while at < len {
        let start = match rustix::fs::seek(from, SeekFrom::Data(at)) {
            Err(Errno::NXIO) => break,
            // A file system that cannot find holes has only data.
            start => start.unwrap_or(at),
        };
        at = rustix::fs::seek(from, SeekFrom::Hole(start)).unwrap_or(len).max(start + 1);
        from.seek(io::SeekFrom::Start(start))?;
        to.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut from.take(at - start), &mut to)?;
    }
    to.set_len(len)
}

/// Copies a file, a link, or a directory without its entries, to a place of the ledger's own.
pub(super) fn entry(from: &Path, to: &Path, syncer: &mut Syncer) -> io::Result<()> {
    let like = fs::symlink_metadata(from)?;
    // An interrupted attempt may have left a part.
    let _ = fs::remove_file(to).or_else(|_| fs::remove_dir(to));
    if like.is_symlink() {
        unix::symlink(fs::read_link(from)?, to)?;
    } else {
        let source = File::open(from)?;
        let copy = if like.is_dir() {
            fs::create_dir(to)?;
            File::open(to)?
        } else {
            let copy = File::create_new(to)?;
            content(&source, &copy)?;
            copy
        };
        extended_attributes(&source, &copy);
        permissions(&like, &copy, 0)?;
        syncer.add(copy)?;
    }
    let times = Timestamps {
        last_access: Timespec { tv_sec: like.atime(), tv_nsec: like.atime_nsec() as _ },
        last_modification: Timespec { tv_sec: like.mtime(), tv_nsec: like.mtime_nsec() as _ },
    };
    Ok(rustix::fs::utimensat(CWD, to, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

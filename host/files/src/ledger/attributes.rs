//! Setting permissions and times on the disk, without following a link.

use std::fs::File;
use std::io;

use rustix::fs::{AtFlags, Mode, OFlags, Timespec, Timestamps, UTIME_OMIT};
use rustix::io::Errno;

use super::site::Site;
use crate::metadata::Attributes;
use crate::path;
use crate::stamp::{NANOS, Stamp};

/// Sets attributes on whatever is at `place`, and returns its stamp afterwards.
pub(super) fn set(site: &mut Site, place: &str, attributes: Attributes) -> io::Result<Stamp> {
    let real = site.real(place);
    let (parent, name) = path::split(&real);
    let (parent, name) = (site.disk.dir(parent)?, path::to_os(name));
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    match rustix::fs::openat(&parent.dir, &*name, flags, Mode::empty()) {
        Ok(file) => {
            let file = File::from(file);
            set_on_file(&file, attributes)?;
            site.syncer.add(file)?;
        }
        // A link cannot be opened, and has times but no mode. `EACCES` means an unreadable entry,
        // which is never a link.
        Err(errno @ (Errno::LOOP | Errno::ACCESS)) => {
            if let Some(times) = times(attributes) {
                rustix::fs::utimensat(&parent.dir, &*name, &times, AtFlags::SYMLINK_NOFOLLOW)?;
            }
            if let Some(mode) = mode(attributes).filter(|_| errno == Errno::ACCESS) {
                rustix::fs::chmodat(&parent.dir, &*name, mode, AtFlags::empty())?;
            }
        }
        Err(errno) => return Err(errno.into()),
    }
    Ok(Stamp::of(&parent.dir.symlink_metadata(&name)?))
}

pub(super) fn set_on_file(file: &File, attributes: Attributes) -> io::Result<()> {
    if let Some(times) = times(attributes) {
        rustix::fs::futimens(file, &times)?;
    }
    Ok(mode(attributes).map_or(Ok(()), |mode| rustix::fs::fchmod(file, mode))?)
}

fn mode(attributes: Attributes) -> Option<Mode> {
    attributes.mode.map(|mode| Mode::from_raw_mode(mode as _))
}

fn times(Attributes { accessed_ns, modified_ns, .. }: Attributes) -> Option<Timestamps> {
    let time = |nanos: Option<i64>| match nanos {
        Some(at) => Timespec { tv_sec: at.div_euclid(NANOS), tv_nsec: at.rem_euclid(NANOS) as _ },
        None => Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
    };
    (accessed_ns.or(modified_ns)).map(|_| Timestamps {
        last_access: time(accessed_ns),
        last_modification: time(modified_ns),
    })
}

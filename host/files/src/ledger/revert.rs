//! Taking a step back, after a failure or a crash.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use cap_std::fs::OpenOptions;

use super::attributes;
use super::site::{Site, is_slot};
use super::step::{Step, fill, is_intact, shorten};
use crate::metadata::Attributes;
use crate::stamp::Stamp;

impl Step {
    /// Takes the step back if it was done, wholly or in part. What someone has edited since a
    /// crash stays as they left it.
    pub fn revert(&self, site: &mut Site) -> io::Result<()> {
        match self {
            Self::Move { from, to, item, hollow } => {
                let Some(now) = site.stat(to)?.filter(|now| now.inode == item.stamp.inode) else {
                    return Ok(());
                };
                if is_slot(from)
                    && (!now.resembles(&item.stamp) || (*hollow && !site.is_empty_dir(to)?))
                {
                    return Ok(());
                }
                match site.stat(from)? {
                    None => site.rename(to, from, now.is_dir()),
                    // Something else has taken its original path, and the slot is about to be
                    // deleted, so keep it under another name.
                    Some(_) if is_slot(to) => {
                        site.rename(to, &format!("{from}.recovered-{}", now.inode), now.is_dir())
                    }
                    Some(_) => Ok(()),
                }
            }
            Self::Swap { slot, path, incoming, outgoing } => {
                site.finish_exchange(slot, path)?;
                let displaced = site.stat(slot)?.is_some_and(|it| it.inode == outgoing.stamp.inode);
                if displaced && is_intact(site, path, incoming)? {
                    site.exchange(slot, path)?;
                }
                Ok(())
            }
            Self::Append { slot, path, short, long, cut } => {
                let span = short.size..=long.size;
                let ours = |now: Stamp| now.inode == short.inode && span.contains(&now.size);
                if !site.stat(path)?.is_some_and(ours) {
                    return Ok(());
                }
                let (file, now) =
                    site.disk.open_file(path, OpenOptions::new().read(true).append(true))?;
                let mut tail = File::open(site.os_path(slot))?;
                let wanted = if *cut { long } else { short };
                if now.size == wanted.size || !ends_with_start_of(&file, short.size, &mut tail)? {
                    return Ok(());
                }
                if *cut {
                    io::copy(&mut tail, &mut &file)?;
                    let _ = file.set_modified(long.modified());
                } else {
                    shorten(&file, short)?;
                }
                site.syncer.add(file)
            }
            Self::Retouch { path, stamp, old, new } => {
                let Some(now) = site.stat(path)?.filter(|now| now.inode == stamp.inode) else {
                    return Ok(());
                };
                let back = Attributes {
                    mode: old.mode.filter(|_| new.mode == Some(now.permissions())),
                    accessed_ns: old.accessed_ns.filter(|_| new.accessed_ns == Some(now.atime_ns)),
                    modified_ns: old.modified_ns.filter(|_| new.modified_ns == Some(now.mtime_ns)),
                };
                attributes::set(site, path, back).map(drop)
            }
            Self::Rmdir { path, slot, .. } => match site.stat(path)? {
                None => site.rename(slot, path, true),
                Some(_) => Ok(()),
            },
            Self::Overwrite { path, old_slot, new_slot, before, .. } => {
                let is_written = |now: Stamp| now.inode == before.inode && !now.resembles(before);
                if !site.stat(path)?.is_some_and(is_written) {
                    return Ok(());
                }
                let (file, _) =
                    site.disk.open_file(path, OpenOptions::new().read(true).write(true))?;
                let mut old = File::open(site.os_path(old_slot))?;
                // The old content counts too, as an earlier recovery may have been cut short.
                if ends_with_start_of(&file, 0, &mut File::open(site.os_path(new_slot))?)?
                    || ends_with_start_of(&file, 0, &mut old)?
                {
                    fill(&file, &old, before)?;
                }
                site.syncer.add(file)
            }
        }
    }
}

/// Whether all of `file` from `offset` on is the start of `tail`, which is left after that start.
fn ends_with_start_of(mut file: &File, offset: u64, tail: &mut File) -> io::Result<bool> {
    file.seek(SeekFrom::Start(offset))?;
    let (mut found, mut expected) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        let len = file.read(&mut found)?;
        if len == 0 {
            return Ok(true);
        }
        if tail.read_exact(&mut expected[..len]).is_err() || found[..len] != expected[..len] {
            return Ok(false);
        }
    }
}

//! Making many files and directories durable with few flushes.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use crate::disk::OpenDir;

/// Past this many, flushing each file system once is quicker than flushing each file.
const MAX_SINGLE_FLUSHES: usize = 32;

#[derive(Default)]
pub(super) struct Syncer {
    files: Vec<File>,
    /// One file of each device that is to be flushed whole.
    devices: HashMap<u64, File>,
    dirs: HashSet<(u64, u64)>,
}

impl Syncer {
    pub fn add(&mut self, file: File) -> io::Result<()> {
        self.files.push(file);
        if self.files.len() > MAX_SINGLE_FLUSHES || !self.devices.is_empty() {
            for file in self.files.drain(..) {
                if cfg!(target_os = "linux") {
                    self.devices.entry(file.metadata()?.dev()).or_insert(file);
                } else {
                    file.sync_all()?;
                }
            }
        }
        Ok(())
    }

    pub fn add_dir(&mut self, open: &OpenDir) -> io::Result<()> {
        if !self.dirs.insert(open.stamp.identity()) {
            return Ok(());
        }
        match open.dir.open(".") {
            Ok(dir) => self.add(dir.into_std()),
            // A write-only directory cannot be opened, and so cannot be flushed.
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            Err(cause) => Err(cause),
        }
    }

    pub fn finish(&mut self) -> io::Result<()> {
        let Self { files, devices, .. } = std::mem::take(self);
        files.iter().try_for_each(File::sync_all)?;
        devices.values().try_for_each(flush_file_system)
    }
}

#[cfg(target_os = "linux")]
fn flush_file_system(file: &File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(file)?)
}

#[cfg(not(target_os = "linux"))]
fn flush_file_system(file: &File) -> io::Result<()> {
    file.sync_all()
}

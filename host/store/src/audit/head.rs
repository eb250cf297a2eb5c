//! The head file, which remembers where each chain of a workspace's own log ends.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::chain::HEAD_BYTES;

/// The head file, locked against every other thread and process.
pub(super) struct HeadFile(File);

impl HeadFile {
    pub(super) fn lock(path: &Path) -> io::Result<Self> {
        if let Some(directory) = path.parent() {
            fs::create_dir_all(directory)?;
        }
        let mut options = OpenOptions::new();
        let file = options.read(true).write(true).create(true).open(path)?;
        crate::db::lock_file(&file)?;
        Ok(Self(file))
    }

    pub(super) fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = [0; HEAD_BYTES];
        let length = self.0.read_at(&mut bytes, 0)?;
        Ok(bytes[..length].to_vec())
    }

    pub(super) fn write(&self, head: &[u8]) -> io::Result<()> {
        self.0.write_all_at(head, 0)
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        self.0.sync_all()
    }
}

impl Drop for HeadFile {
    fn drop(&mut self) {
        // Closing is not enough: a child forked meanwhile shares the lock.
        let _ = self.0.unlock();
    }
}

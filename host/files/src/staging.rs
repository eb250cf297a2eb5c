//! The private directory where a change keeps its bytes, in numbered files called blobs.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::error::Fault;
use crate::limits::RESERVED_DISK_BYTES;

pub(crate) type Blob = u32;

/// The least that a file takes on the disk.
pub(crate) const BLOCK_BYTES: u64 = 4096;
/// How much a call stages between two looks at the disk's free space.
const CHECK_INTERVAL_BYTES: u64 = 4 << 20;

/// Made on first use and removed on drop. A lock marks it as alive, so that what a dead process
/// left can be told apart and swept.
pub(crate) struct Staging {
    area: Arc<Path>,
    dir: Option<(PathBuf, File)>,
    pub blobs: Blob,
    unchecked_bytes: u64,
    /// While this lives, the directory goes there instead of being removed.
    discarded: Weak<Discarded>,
}

/// Catches the staged files of a call that are dropped, so that its owner can choose the thread
/// that removes them. See [`View::discarding_into`](crate::View::discarding_into).
#[derive(Default)]
pub struct Discarded(Mutex<Option<Staging>>);

impl Discarded {
    /// The files that were caught, if any. Dropping them removes them.
    pub fn take(&self) -> Option<impl Send + 'static + use<>> {
        self.0.lock().take()
    }
}

impl Staging {
    pub fn new(area: Arc<Path>) -> Self {
        Self { area, dir: None, blobs: 0, unchecked_bytes: 0, discarded: Weak::new() }
    }

    pub fn discarding_into(mut self, discarded: Weak<Discarded>) -> Self {
        self.discarded = discarded;
        self
    }

    /// Takes over a directory from elsewhere. Of several processes that try, one succeeds.
    pub fn adopt(area: Arc<Path>, from: &Path) -> io::Result<Self> {
        let lock = File::open(from)?;
        lock.lock()?;
        create_private(&area)?;
        let path = area.join(unique_name());
        fs::rename(from, &path)?;
        let mut adopted = Self::new(area);
        adopted.dir = Some((path, lock));
        Ok(adopted)
    }

    /// Hands the blobs over, leaving this one empty.
    pub fn take(&mut self) -> Self {
        Self {
            area: self.area.clone(),
            dir: self.dir.take(),
            blobs: self.blobs,
            unchecked_bytes: 0,
            discarded: std::mem::take(&mut self.discarded),
        }
    }

    pub fn dir(&mut self) -> io::Result<&Path> {
        let dir = match self.dir.take() {
            Some(dir) => dir,
            None => self.claim()?,
        };
        Ok(&self.dir.insert(dir).0)
    }

    fn claim(&self) -> io::Result<(PathBuf, File)> {
        loop {
            let path = self.area.join(unique_name());
            create_private(&path)?;
            // A sweep can take the directory for abandoned until it is locked.
            match File::open(&path).and_then(|lock| lock.lock().map(|()| lock)) {
                Ok(lock) if path.exists() => return Ok((path, lock)),
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
                _ => {}
            }
        }
    }

    /// Fails if staging `bytes` more would leave the disk with less than its reserve, which the
    /// journals and the user's other programs need.
    pub fn require_room(&mut self, bytes: u64) -> Result<(), Fault> {
        self.unchecked_bytes = self.unchecked_bytes.saturating_add(bytes);
        if self.unchecked_bytes < CHECK_INTERVAL_BYTES {
            return Ok(());
        }
        let disk =
            self.dir().and_then(|dir| Ok(rustix::fs::statvfs(dir)?)).map_err(Fault::Staging)?;
        let [free, total] = [disk.f_bavail, disk.f_blocks].map(|n| n.saturating_mul(disk.f_frsize));
        // Some file systems report no size at all.
        if total > 0 && free.saturating_sub(bytes) < RESERVED_DISK_BYTES.min(total / 20) {
            return Err(Fault::DiskFull);
        }
        self.unchecked_bytes = 0;
        Ok(())
    }

    pub fn create_blob(&mut self) -> Result<(Blob, File), Fault> {
        self.require_room(BLOCK_BYTES)?;
        let blob = self.blobs;
        let file = (self.dir().and_then(|dir| File::create_new(dir.join(blob.to_string()))))
            .map_err(Fault::Staging)?;
        self.blobs += 1;
        Ok((blob, file))
    }

    pub fn open_blob(&self, blob: Blob) -> io::Result<File> {
        File::options().read(true).write(true).open(self.blob_path(blob)?)
    }

    pub fn remove_blob(&self, blob: Blob) -> io::Result<()> {
        match self.blob_path(blob).and_then(fs::remove_file) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    pub fn blob_path(&self, blob: Blob) -> io::Result<PathBuf> {
        let (dir, _) = self.dir.as_ref().ok_or(io::ErrorKind::NotFound)?;
        Ok(dir.join(blob.to_string()))
    }

    /// Moves the directory out of the staging area, for good.
    pub fn move_to(mut self, target: &Path) -> io::Result<()> {
        fs::rename(self.dir()?, target)?;
        self.dir = None;
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let Some((path, _lock)) = &self.dir else { return };
        match std::mem::take(&mut self.discarded).upgrade() {
            Some(discarded) => *discarded.0.lock() = Some(self.take()),
            // What cannot be removed now is swept later.
            None => _ = fs::remove_dir_all(path),
        }
    }
}

/// Cuts off what a failed callee, or an earlier version of the file, left at a blob's end.
pub(crate) fn trim_blob(blob: &File, len: u64) -> io::Result<()> {
    match blob.metadata()?.len() {
        size if size < len => Err(io::Error::other("staged content has been lost")),
        size if size > len => blob.set_len(len),
        _ => Ok(()),
    }
}

/// Removes the directories in `area` whose process is gone.
pub(crate) fn sweep(area: &Path) {
    for entry in fs::read_dir(area).into_iter().flatten().flatten() {
        if let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

pub(crate) fn create_private(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

pub(crate) fn unique_name() -> String {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let nanos = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    format!("{nanos:x}-{:x}-{:x}", std::process::id(), SERIAL.fetch_add(1, Ordering::Relaxed))
}

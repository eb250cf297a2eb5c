//! The lock that is held while neurons change. One serves every workspace under a key, because a
//! rotation spans them all.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use neuron_core::{Context, Error, ErrorClass, Result};

use crate::Workspace;

/// How long a change waits for another process, which may be suspended.
const TIMEOUT: Duration = Duration::from_secs(10);
/// How long a call or a listing waits before it goes on without the lock.
const BRIEF_TIMEOUT: Duration = Duration::from_millis(500);

/// Proof that no other thread or process is changing the neurons under this key.
pub struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being spawned shares the descriptor.
        let _ = self.0.unlock();
    }
}

impl Workspace {
    /// Waits up to ten seconds for the lock, and then fails with `overloaded`.
    pub fn lock(&self) -> Result<Lock> {
        let path = self.lock_file();
        let lock = self.lock_within(TIMEOUT);
        lock.host_context(|| format!("cannot lock `{}`", path.display()))?.ok_or_else(|| {
            let holder = fs::read_to_string(&path).unwrap_or_default().trim().parse::<u32>();
            let holder = holder.map_or("another process".to_owned(), |id| format!("process {id}"));
            let message = format!(
                "{holder} is changing the neurons, and did not release `{}` within {} seconds",
                path.display(),
                TIMEOUT.as_secs()
            );
            Error::new(ErrorClass::Overloaded, message)
                .hint("try again; if that process is suspended, resume it or end it")
        })
    }

    /// The lock, for work that can be put off. After one wait in vain, it is not waited for again
    /// until it has been free.
    pub fn lock_briefly(&self) -> Option<Lock> {
        let timeout = if self.lock_is_stuck.load(Relaxed) { Duration::ZERO } else { BRIEF_TIMEOUT };
        let lock = self.lock_within(timeout).ok().flatten();
        self.lock_is_stuck.store(lock.is_none(), Relaxed);
        lock
    }

    /// The lock, if it is free now.
    pub fn try_lock(&self) -> Option<Lock> {
        self.lock_within(Duration::ZERO).ok().flatten()
    }

    fn lock_within(&self, timeout: Duration) -> io::Result<Option<Lock>> {
        let file =
            OpenOptions::new().write(true).create(true).truncate(false).open(self.lock_file())?;
        let started = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(cause)) => return Err(cause),
                Err(TryLockError::WouldBlock) if started.elapsed() >= timeout => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
        self.lock_is_stuck.store(false, Relaxed);
        // The id only improves another process's error, so a full disk may leave it out.
        let _ = file.write_all_at(format!("{:<10}\n", std::process::id()).as_bytes(), 0);
        Ok(Some(Lock(file)))
    }

    fn lock_file(&self) -> PathBuf {
        self.config().join("lock")
    }
}

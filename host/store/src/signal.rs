//! A counter in a file, by which running hosts notice what other processes change.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;

use neuron_core::{Context, Result};
use vm_memory::MmapRegion;

use crate::mapped::{self, Words};

/// A number that any process can raise and every process can read without a system call.
///
/// Make the change first, then [`bump`](Self::bump); [`read`](Self::read) first, then load.
#[derive(Debug)]
pub struct Signal {
    path: PathBuf,
    map: OnceLock<MmapRegion>,
}

impl Signal {
    /// Names the file, which is created on first use.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), map: OnceLock::new() }
    }

    /// The current value: 0 until the first bump.
    pub fn read(&self) -> Result<u64> {
        let map = match self.map.get() {
            Some(map) => map,
            None => {
                let map = mapped::map(&self.path, size_of::<u64>())
                    .host_context(|| format!("cannot read `{}`", self.path.display()))?;
                self.map.get_or_init(|| map)
            }
        };
        Ok(u64::from_le(Words(map).at(0).load(SeqCst)))
    }

    /// Adds one, and returns the new value.
    pub fn bump(&self) -> Result<u64> {
        // A plain write, which unlike a store to the map always moves the file's change time.
        let bump = || -> io::Result<u64> {
            // A lock belongs to an open file, so each bump opens its own to exclude other threads.
            let (file, mut bytes) = (mapped::open(&self.path)?, [0; 8]);
            file.lock()?;
            file.read_at(&mut bytes, 0)?;
            let next = u64::from_le_bytes(bytes).wrapping_add(1);
            file.write_all_at(&next.to_le_bytes(), 0)?;
            file.unlock()?;
            Ok(next)
        };
        bump().host_context(|| format!("cannot write `{}`", self.path.display()))
    }
}

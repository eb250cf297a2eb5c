//! A file of fixed size that processes share as atomic words.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use neuron_core::{Context, Result};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;
use vm_memory::{FileOffset, MmapRegion, VolatileMemory};

use crate::db;

const WORD_BYTES: usize = size_of::<u64>();
/// No release will get this far, so a higher number is damage.
const MAX_VERSION: u64 = 255;

/// Created and mapped on first use. Word 0 holds the version of the layout; the rest start at 0.
#[derive(Debug)]
pub(crate) struct MappedFile {
    path: PathBuf,
    version: u64,
    bytes: usize,
    map: OnceLock<MmapRegion>,
}

#[derive(Clone, Copy)]
pub(crate) struct Words<'a>(pub(crate) &'a MmapRegion);

impl<'a> Words<'a> {
    pub(crate) fn at(self, index: usize) -> &'a AtomicU64 {
        self.0.get_atomic_ref(index * WORD_BYTES).expect("a layout lies within its own file")
    }
}

impl MappedFile {
    pub(crate) fn new(path: PathBuf, version: u64, words: usize) -> Self {
        Self { path, version, bytes: words * WORD_BYTES, map: OnceLock::new() }
    }

    pub(crate) fn words(&self) -> Result<Words<'_>> {
        if let Some(map) = self.map.get() {
            return Ok(Words(map));
        }
        let map = map(&self.path, self.bytes)
            .host_context(|| format!("cannot open `{}`", self.path.display()))?;
        let version = Words(&map).at(0);
        // Reading first spares the page a write at each start.
        if version.load(SeqCst) == 0 {
            let _ = version.compare_exchange(0, self.version, SeqCst, SeqCst);
        }
        match version.load(SeqCst) {
            found if found == self.version => Ok(Words(self.map.get_or_init(|| map))),
            found if found > MAX_VERSION => Err(db::damaged(&self.path, "its header is not ours")),
            found => Err(db::too_new(&self.path, found as usize, self.version as usize)),
        }
    }
}

/// Opens a file to read and write, creating it and its directory if need be.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true);
    match (options.open(path), path.parent()) {
        (Err(error), Some(directory)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(directory)?;
            options.open(path)
        }
        (result, _) => result,
    }
}

/// Maps the first `bytes` of a file, which is lengthened with zeros if it is shorter.
pub(crate) fn map(path: &Path, bytes: usize) -> io::Result<MmapRegion> {
    let file = open(path)?;
    if file.metadata()?.len() < bytes as u64 {
        // With its blocks in place, a full disk is an error here and not a fault at a call.
        match fallocate(&file, FallocateFlags::empty(), 0, bytes as u64) {
            Err(Errno::OPNOTSUPP) => file.set_len(bytes as u64)?,
            result => result?,
        }
    }
    MmapRegion::from_file(FileOffset::new(file, 0), bytes).map_err(io::Error::other)
}

//! Compiled code on disk.
//!
//! An entry is its contents, then its key and a CRC-32. The checksum finds damage; what keeps
//! out forgery is that directory and entry are this user's alone. A small entry is checked at
//! every read. A large one is mapped rather than read, so a passed check is noted in a seal
//! beside it, which holds until the file changes or the day ends. The seal's own time is that of
//! the entry's last use.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use neuron_core::FileStamp;
use neuron_core::disk::AtomicWrite;
use sha2::{Digest, Sha256};

use crate::alarm::Alarm;

const TRAILER_BYTES: u64 = 32 + 4;
/// Every write lists the directory, which therefore has to stay short.
const MAX_ENTRIES: usize = 8192;
/// Entries from this size up are mapped and sealed.
const LARGE_BYTES: u64 = 4 << 20;
/// A temporary file this old belongs to a writer that died.
const ABANDONED: Duration = Duration::from_secs(3600);
const LOCK_RETRY: Duration = Duration::from_millis(5);

/// Names an entry, or a program.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key([u8; 32]);

impl Key {
    pub(crate) fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        Self(hash.finalize().into())
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn hex(&self) -> String {
        hex::encode(self.0)
    }
}

/// An entry that passed its check.
pub(crate) enum Entry {
    Read(Vec<u8>),
    /// The file that was checked, which ends in the trailer.
    Large(File),
}

pub(crate) struct Cache {
    directory: PathBuf,
    limit_bytes: u64,
}

impl Cache {
    pub(super) fn new(directory: PathBuf, limit_bytes: u64) -> Self {
        Self { directory, limit_bytes }
    }

    pub(crate) fn contains(&self, key: Key) -> bool {
        self.path(key).exists()
    }

    /// None when the entry is missing, damaged or not to be trusted.
    pub(crate) fn read(&self, key: Key) -> Option<Entry> {
        let path = self.path(key);
        let mut options = OpenOptions::new();
        options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let file = options.open(&path).ok()?;
        let about = file.metadata().ok()?;
        if !(about.is_file()
            && is_private(&about)
            && is_private(&fs::metadata(&self.directory).ok()?))
        {
            return None;
        }
        let length = about.len().checked_sub(TRAILER_BYTES)?;
        if length < LARGE_BYTES {
            let mut contents = vec![0; length as usize];
            (&file).read_exact(&mut contents).ok()?;
            return ends_with(&file, key, crc32fast::hash(&contents))
                .then_some(Entry::Read(contents));
        }

        let (now, stamp) = (Timestamp::now(), FileStamp::from_metadata(&about));
        let seal = format!("{stamp:?} {}", now.as_second() / 86_400);
        let seal_path = path.with_extension("seal");
        if fs::read(&seal_path).ok().as_deref() != Some(seal.as_bytes()) {
            if !ends_with(&file, key, checksum((&file).take(length)).ok()?) {
                return None;
            }
            if stamp.vouches_for(now) {
                // Without a seal the next read only takes longer.
                let _ = fs::write(seal_path, seal);
            }
        } else {
            // Few file systems note every read, and making a large entry again takes long.
            let _ = File::open(seal_path).and_then(|seal| seal.set_modified(SystemTime::now()));
        }
        Some(Entry::Large(file))
    }

    /// Stores an entry whole or not at all. A cache that cannot be written costs time, no more.
    pub(crate) fn write(&self, key: Key, contents: &[u8]) {
        if let Err(cause) = self.replace(key, contents).and_then(|()| self.trim(key)) {
            tracing::warn!("cannot write to `{}`: {cause}", self.directory.display());
        }
    }

    /// Waits until no other process or task is building this entry. Only saves work, so it is
    /// given up where locks do not work.
    pub(super) async fn lock(&self, key: Key) -> Option<File> {
        self.prepare().ok()?;
        // Keys share 256 lock files, which therefore never need removing.
        let file = File::create(self.directory.join(format!("{:02x}.lock", key.0[0]))).ok()?;
        loop {
            match file.try_lock() {
                Ok(()) => return Some(file),
                Err(TryLockError::WouldBlock) => Alarm::after(LOCK_RETRY).await,
                Err(TryLockError::Error(_)) => return None,
            }
        }
    }

    fn path(&self, key: Key) -> PathBuf {
        self.directory.join(key.hex())
    }

    fn prepare(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
        if fs::metadata(&self.directory)?.mode() & 0o777 != 0o700 {
            fs::set_permissions(&self.directory, Permissions::from_mode(0o700))?;
        }
        Ok(())
    }

    fn replace(&self, key: Key, contents: &[u8]) -> io::Result<()> {
        self.prepare()?;
        // A seal must not survive a power cut that the contents do not.
        let durable = contents.len() as u64 >= LARGE_BYTES;
        AtomicWrite { durable, ..AtomicWrite::CACHE }.write_with(&self.path(key), |file| {
            file.write_all(contents)?;
            file.write_all(&trailer(key, crc32fast::hash(contents)))
        })
    }

    /// Removes the entries that were used longest ago, until the rest fit.
    fn trim(&self, keep: Key) -> io::Result<()> {
        let mut entries = Vec::new();
        for found in fs::read_dir(&self.directory)? {
            let path = found?.path();
            // Another process may be trimming too.
            let Ok(about) = fs::symlink_metadata(&path) else { continue };
            let used = about.accessed()?.max(about.modified()?);
            let is_hidden = path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"."));
            match path.extension() {
                None if !is_hidden => {
                    let seal = (about.len() >= LARGE_BYTES).then(|| path.with_extension("seal"));
                    let sealed = seal.and_then(|seal| fs::metadata(seal).ok()?.modified().ok());
                    entries.push((sealed.map_or(used, |at| at.max(used)), about.len(), path));
                }
                Some(kind) if kind == "seal" || kind == "lock" => {}
                _ if used + ABANDONED < SystemTime::now() => remove(&path),
                _ => {}
            }
        }
        entries.sort_unstable();
        let mut total: u64 = entries.iter().map(|(_, bytes, _)| bytes).sum();
        let keep = self.path(keep);
        let surplus = entries.len().saturating_sub(MAX_ENTRIES);
        for (rank, (_, bytes, path)) in entries.into_iter().enumerate() {
            if (rank < surplus || total > self.limit_bytes) && path != keep {
                remove(&path);
                remove(&path.with_extension("seal"));
                total -= bytes;
            }
        }
        Ok(())
    }
}

fn remove(path: &Path) {
    let _ = fs::remove_file(path);
}

fn is_private(about: &Metadata) -> bool {
    about.uid() == rustix::process::geteuid().as_raw() && about.mode() & 0o022 == 0
}

fn trailer(key: Key, checksum: u32) -> Vec<u8> {
    [key.bytes(), &checksum.to_le_bytes()].concat()
}

fn ends_with(mut file: &File, key: Key, checksum: u32) -> bool {
    let mut found = [0; TRAILER_BYTES as usize];
    file.read_exact(&mut found).is_ok() && found[..] == trailer(key, checksum)
}

fn checksum(mut contents: impl Read) -> io::Result<u32> {
    let mut hash = crc32fast::Hasher::new();
    let mut buffer = vec![0; 256 << 10];
    loop {
        match contents.read(&mut buffer)? {
            0 => return Ok(hash.finalize()),
            count => hash.update(&buffer[..count]),
        }
    }
}

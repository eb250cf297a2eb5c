//! The file operations that several crates need.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Writes a temporary file beside its target, and then renames it into place. So a reader, or a
/// crash, finds all of the file or none.
#[derive(Clone, Copy, Debug)]
pub struct AtomicWrite {
    /// The permissions of the new file, before the umask.
    pub mode: u32,
    /// Whether the file is flushed, so that it survives a power cut.
    pub durable: bool,
    /// Whether an existing file is replaced. If not, that is the error `AlreadyExists`.
    pub overwrite: bool,
}

impl AtomicWrite {
    /// For state: private to this user, and flushed.
    pub const DURABLE: Self = Self { mode: 0o600, durable: true, overwrite: true };
    /// For what can be made again: private to this user, and not flushed.
    pub const CACHE: Self = Self { durable: false, ..Self::DURABLE };

    /// Gives `path` these bytes.
    pub fn write(self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.write_with(path, |file| file.write_all(bytes))
    }

    /// Gives `path` whatever `fill` writes.
    pub fn write_with(
        self,
        path: &Path,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(".".as_ref());
        let permissions = Permissions::from_mode(self.mode);
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(dir)?;
        fill(file.as_file_mut())?;
        if self.durable {
            file.as_file().sync_all()?;
        }
        if self.overwrite { file.persist(path) } else { file.persist_noclobber(path) }?;
        if self.durable { File::open(dir)?.sync_all() } else { Ok(()) }
    }
}

/// Turns the error of a path that does not exist into none.
pub fn absent_as_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

//! A throwaway tree that stands for the whole file system, for birth tests.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use neuron_core::{Context, Error, ForbiddenPaths, Result};
use tempfile::TempDir;

use crate::limits::MAX_READ_BYTES;
use crate::{Access, Anchors, Entry, FileErrorKind, Grant, OpenMode, View, path};

/// A temporary directory that stands for `/`, so that every path lands inside it.
///
/// Its views are never committed: read what a call left with [`Scratch::read`].
pub struct Scratch {
    anchors: Anchors,
    dir: TempDir,
}

impl Scratch {
    /// A tree that holds only the anchors' directories, all empty.
    pub fn new(anchors: &Anchors) -> Result<Self> {
        let dir = tempfile::tempdir().host_context(|| "cannot create a scratch directory")?;
        let scratch = Self { anchors: anchors.rooted_at(&dir.path().join("root")), dir };
        for start in anchors.starts() {
            scratch.create_dir(&path::to_os(start))?;
        }
        Ok(scratch)
    }

    /// The anchors to resolve grants with: they do not see the machine's links.
    pub fn anchors(&self) -> &Anchors {
        &self.anchors
    }

    /// Puts a file in the tree, with its parents.
    pub fn write(&self, spelled: &str, bytes: &[u8]) -> Result<()> {
        let real = self.anchors.resolve_given(spelled)?;
        (fs::create_dir_all(self.on_machine(real.parent().unwrap_or(&real))))
            .and_then(|()| fs::write(self.on_machine(&real), bytes))
            .map_err(|cause| cannot_set_up(spelled, &cause))
    }

    /// Puts a directory in the tree, with its parents.
    pub fn create_dir(&self, real_path: &Path) -> Result<()> {
        fs::create_dir_all(self.on_machine(real_path))
            .map_err(|cause| cannot_set_up(&real_path.to_string_lossy(), &cause))
    }

    /// A call's view of the tree.
    pub fn view(&self, forbidden: Arc<ForbiddenPaths>, grants: Vec<Grant>) -> View {
        View::staged_in(
            self.dir.path().join("staging").into(),
            self.anchors.clone(),
            forbidden,
            grants,
        )
    }

    /// The view of a test that sets its own files up: it reads and writes anywhere, and creating
    /// a file creates its parents.
    pub fn setup_view(&self, forbidden: Arc<ForbiddenPaths>) -> View {
        let everywhere = [Access::Read, Access::Write].map(|access| Grant::new(access, "/"));
        let mut view = self.view(forbidden, everywhere.into());
        view.makes_parents = true;
        view
    }

    /// What the call of `view` left at a path, whatever its grants.
    pub fn stat(&self, view: &View, spelled: &str) -> Option<Entry> {
        view.nested(vec![Grant::new(Access::Read, "/")]).stat(spelled).ok()
    }

    /// A file as the call of `view` left it, whatever its grants; `None` if there is none.
    pub fn read(&self, view: &View, spelled: &str) -> Result<Option<Vec<u8>>> {
        let reader = view.nested(vec![Grant::new(Access::Read, "/")]);
        let mut file = match reader.open(spelled, OpenMode::READ) {
            Err(failure) if failure.kind == FileErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let mut content = Vec::new();
        loop {
            match file.read(MAX_READ_BYTES)? {
                bytes if bytes.is_empty() => return Ok(Some(content)),
                bytes => content.extend(bytes),
            }
        }
    }

    fn on_machine(&self, real_path: &Path) -> PathBuf {
        self.anchors.on_machine(&path::fold(&path::to_text(real_path)))
    }
}

/// A lack of space is the host's fault. Anything else is the test's, such as a file beneath a file.
fn cannot_set_up(path: &str, cause: &io::Error) -> Error {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    let message = format!("cannot set up `{path}`: {cause}");
    match cause.kind() {
        FileTooLarge | QuotaExceeded | StorageFull => Error::host(message),
        _ => Error::manifest(message),
    }
}

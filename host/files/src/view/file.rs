//! An open file.

use std::io::SeekFrom;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::io::Errno;

use super::{OpenMode, View, inspect};
use crate::error::{Fault, FileResult};
use crate::grant::Access;
use crate::limits::MAX_READ_BYTES;
use crate::metadata::{Attributes, Metadata};
use crate::overlay::Frame;
use crate::tree::{Content, Database, Tree};

const MAX_POSITION: u64 = i64::MAX as u64;

/// An open file. It follows the file through renames and removal, and sees what other handles
/// write.
pub struct File {
    tree: Arc<Mutex<Tree>>,
    frame: Frame,
    in_steps: bool,
    spelled: String,
    position: u64,
    handle: Handle,
}

/// The part of a file that its operations work on while they hold the tree.
struct Handle {
    /// Where the file was when it was opened.
    path: String,
    mode: OpenMode,
    has_write_grant: bool,
    content: Content,
    database: Option<Database>,
}

impl File {
    pub(super) fn new(
        view: &View,
        tree: &Tree,
        spelled: &str,
        path: String,
        mode: OpenMode,
        mut content: Content,
        database: Option<Database>,
    ) -> Result<Self, Fault> {
        let has_write_grant = view.is_granted(Access::Write, &path);
        Ok(Self {
            tree: view.tree().clone(),
            frame: view.frame,
            in_steps: view.in_steps,
            spelled: spelled.to_owned(),
            position: if mode.append { content.len(tree)? } else { 0 },
            handle: Handle { path, mode, has_write_grant, content, database },
        })
    }

    /// As [`File::read_at`], at the position, which it advances.
    pub fn read(&mut self, max: usize) -> FileResult<Vec<u8>> {
        let bytes = self.read_at(self.position, max)?;
        self.position += bytes.len() as u64;
        Ok(bytes)
    }

    /// At most `max` bytes, and maybe fewer; none at the end of the file.
    pub fn read_at(&mut self, offset: u64, max: usize) -> FileResult<Vec<u8>> {
        let max = max.min(MAX_READ_BYTES) as u64;
        self.attempt("read", |handle, tree| handle.read(tree, offset, max))
    }

    /// What [`File::write`] would stage for `len` bytes.
    pub fn write_cost(&self, len: usize) -> u64 {
        self.write_at_cost(Some(self.position), len)
    }

    /// As [`File::write_at`], at the position, which it advances.
    pub fn write(&mut self, bytes: &[u8]) -> FileResult<()> {
        let at = Some(self.position);
        let end = self.attempt("write", |handle, tree| handle.write(tree, at, bytes))?;
        self.position = end.unwrap_or(self.position);
        Ok(())
    }

    /// What writing `len` bytes would stage: those, the hole before them if they begin past the
    /// end, and a copy of the file if they are its first change in place.
    pub fn write_at_cost(&self, offset: Option<u64>, len: usize) -> u64 {
        let Handle { content: Content::Draft(draft), mode, .. } = &self.handle else { return 0 };
        if !mode.writes() || len == 0 {
            return 0;
        }
        let (tree, at) = (self.tree.lock(), offset.filter(|_| !mode.append));
        let cost = draft.write_cost(&tree.overlay, self.frame, at, len as u64);
        cost.saturating_add(self.handle.checkpoint_cost(&tree))
    }

    /// Stages all of `bytes`: at the end if there is no offset or the file is open to append.
    /// Charge [`File::write_at_cost`] first.
    pub fn write_at(&mut self, offset: Option<u64>, bytes: &[u8]) -> FileResult<()> {
        self.attempt("write", |handle, tree| handle.write(tree, offset, bytes).map(drop))
    }

    /// What [`File::set_len`] would stage: the zeros that it adds, and any copy.
    pub fn set_len_cost(&self, len: u64) -> u64 {
        let Handle { content: Content::Draft(draft), mode, .. } = &self.handle else { return 0 };
        let tree = self.tree.lock();
        let cost = draft.set_len_cost(&tree.overlay, self.frame, len);
        if mode.writes() { cost.saturating_add(self.handle.checkpoint_cost(&tree)) } else { 0 }
    }

    /// Cuts the file, or extends it with zeros. Charge [`File::set_len_cost`] first.
    pub fn set_len(&mut self, len: u64) -> FileResult<()> {
        self.attempt("truncate", |handle, tree| handle.set_len(tree, len))
    }

    /// Moves the position, which may pass the end, and returns it.
    pub fn seek(&mut self, to: SeekFrom) -> FileResult<u64> {
        let current = self.position;
        self.position = self.attempt("seek in", |handle, tree| {
            handle.content.forget_end();
            let position = match to {
                SeekFrom::Start(position) => Some(position),
                SeekFrom::Current(step) => current.checked_add_signed(step),
                SeekFrom::End(step) => handle.metadata(tree)?.size.checked_add_signed(step),
            };
            position.filter(|position| *position <= MAX_POSITION).ok_or_else(out_of_range)
        })?;
        Ok(self.position)
    }

    /// POSIX `fstat`.
    pub fn metadata(&mut self) -> FileResult<Metadata> {
        self.attempt("stat", |handle, tree| handle.metadata(tree))
    }

    /// Stages new permissions or times. That needs a write grant, however the file was opened.
    pub fn set_attributes(&mut self, set: Attributes) -> FileResult<()> {
        self.attempt("change", |handle, tree| match handle.content {
            Content::Null => Err(Errno::PERM.into()),
            _ if !handle.has_write_grant => {
                Err(Fault::Ungranted(Access::Write, handle.path.clone()))
            }
            _ => {
                let entry = handle.content.entry(tree)?;
                tree.set_attributes(&handle.path, &entry, set)
            }
        })
    }

    fn attempt<T>(
        &mut self,
        verb: &str,
        operation: impl FnOnce(&mut Handle, &mut Tree) -> Result<T, Fault>,
    ) -> FileResult<T> {
        (self.tree.lock().run(self.frame, self.in_steps, |tree| operation(&mut self.handle, tree)))
            .map_err(|fault| fault.during(verb, &self.spelled))
    }
}

impl Handle {
    fn read(&mut self, tree: &mut Tree, at: u64, max: u64) -> Result<Vec<u8>, Fault> {
        if !self.mode.read {
            return Err(Fault::Explained(Errno::BADF, "it is not open for reading".into()));
        }
        let max = max.min(MAX_POSITION.checked_sub(at).ok_or_else(out_of_range)?);
        match &mut self.database {
            Some(database) => database.read(tree, &mut self.content, at, max),
            None => {
                tree.require_whole(&mut self.content)?;
                self.content.read(tree, at, max)
            }
        }
    }

    /// Returns where the written bytes end, if any were stored.
    fn write(
        &mut self,
        tree: &mut Tree,
        at: Option<u64>,
        bytes: &[u8],
    ) -> Result<Option<u64>, Fault> {
        if !self.mode.writes() {
            return Err(Fault::Explained(Errno::BADF, "it is not open for writing".into()));
        }
        if bytes.is_empty() {
            return Ok(None);
        }
        self.checkpoint(tree)?;
        let Content::Draft(draft) = &mut self.content else { return Ok(None) };
        let at = at.filter(|_| !self.mode.append).unwrap_or(tree.overlay.drafts[draft.id].len);
        let end = at.checked_add(bytes.len() as u64).filter(|end| *end <= MAX_POSITION);
        let end = end.ok_or_else(too_large)?;
        let stored = self.database.as_ref().map(|database| database.to_stored(at, bytes));
        draft.write(tree, at, stored.as_deref().unwrap_or(bytes))?;
        Ok(Some(end))
    }

    fn set_len(&mut self, tree: &mut Tree, len: u64) -> Result<(), Fault> {
        if !self.mode.writes() {
            return Err(Fault::Invalid("it is not open for writing".into()));
        }
        if len > MAX_POSITION {
            return Err(too_large());
        }
        self.checkpoint(tree)?;
        match &mut self.content {
            Content::Draft(draft) => draft.set_len(tree, len),
            _ => Err(Errno::INVAL.into()),
        }
    }

    fn metadata(&mut self, tree: &Tree) -> Result<Metadata, Fault> {
        if matches!(self.content, Content::Null) {
            return Ok(inspect::null());
        }
        let metadata = tree.metadata(&self.content.entry(tree)?)?;
        let size = self.database.as_ref().and_then(|database| database.len(tree, &self.content));
        Ok(Metadata { size: size.unwrap_or(metadata.size), ..metadata })
    }

    fn checkpoint(&mut self, tree: &mut Tree) -> Result<(), Fault> {
        self.database.as_mut().map_or(Ok(()), |it| it.checkpoint(tree, &mut self.content))
    }

    fn checkpoint_cost(&self, tree: &Tree) -> u64 {
        self.database.as_ref().map_or(0, |database| database.checkpoint_cost(tree, &self.content))
    }
}

fn out_of_range() -> Fault {
    Fault::Invalid("the position is out of range".into())
}

fn too_large() -> Fault {
    Fault::Explained(Errno::FBIG, "the file would be too large".into())
}

//! The bytes of an open file, wherever they are.

use std::{fs, io};

use rustix::buffer::spare_capacity;

use super::draft::OpenDraft;
use super::{Found, Tree};
use crate::error::Fault;
use crate::overlay::DraftId;
use crate::stamp::Stamp;

pub(crate) enum Content {
    Disk(OnDisk),
    Draft(OpenDraft),
    /// `/dev/null`.
    Null,
}

pub(crate) struct OnDisk {
    file: fs::File,
    origin: String,
    stamp: Stamp,
    /// Whether it was read since `stamp` was taken.
    was_read: bool,
    /// Where the last read met the end, so that a read from there needs no system call.
    end: Option<u64>,
}

impl Content {
    pub fn draft(id: DraftId) -> Self {
        Self::Draft(OpenDraft::new(id))
    }

    /// Opens the disk's file, which the call then counts as having seen.
    pub fn on_disk(tree: &mut Tree, origin: String) -> Result<Self, Fault> {
        let (file, stamp) = tree.disk.open_to_read(&origin)?;
        tree.read_set.note(&origin, Some(&stamp));
        Ok(Self::Disk(OnDisk { file, origin, stamp, was_read: false, end: None }))
    }

    /// Turns to the draft of a file that has been opened for writing since.
    fn catch_up(&mut self, tree: &Tree) {
        if let Self::Disk(OnDisk { origin, .. }) = self
            && let Some(id) = tree.overlay.taken.get(origin).and_then(|taken| taken.draft)
        {
            *self = Self::draft(id);
        }
    }

    /// The entry that it belongs to. Until the first read, that takes no system call.
    pub fn entry(&mut self, tree: &Tree) -> Result<Found, Fault> {
        self.catch_up(tree);
        Ok(match self {
            Self::Disk(disk) => {
                if disk.was_read {
                    (disk.stamp, disk.end) = (Stamp::of_file(&disk.file)?, None);
                }
                Found::Disk(disk.origin.clone(), disk.stamp)
            }
            Self::Draft(draft) => Found::Draft(draft.id),
            Self::Null => Found::Missing,
        })
    }

    pub fn len(&mut self, tree: &Tree) -> Result<u64, Fault> {
        Ok(match self.entry(tree)? {
            Found::Disk(_, stamp) => stamp.size,
            Found::Draft(id) => tree.overlay.drafts[id].len,
            _ => 0,
        })
    }

    /// Makes the next read ask the disk, in case the file has grown.
    pub fn forget_end(&mut self) {
        if let Self::Disk(disk) = self {
            disk.end = None;
        }
    }

    /// At most `max` bytes, and maybe fewer; none at the end of the file.
    pub fn read(&mut self, tree: &mut Tree, at: u64, max: u64) -> Result<Vec<u8>, Fault> {
        self.catch_up(tree);
        match self {
            Self::Disk(disk) => Ok(disk.read(at, max)?),
            Self::Draft(draft) => draft.read(tree, at, max),
            Self::Null => Ok(Vec::new()),
        }
    }

    /// `len` bytes, or fewer only at the end of the file.
    pub fn read_fully(&mut self, tree: &mut Tree, at: u64, len: u64) -> Result<Vec<u8>, Fault> {
        let mut bytes = self.read(tree, at, len)?;
        while (1..len).contains(&(bytes.len() as u64)) {
            let got = bytes.len() as u64;
            match self.read(tree, at + got, len - got)? {
                more if more.is_empty() => break,
                more => bytes.extend(more),
            }
        }
        Ok(bytes)
    }
}

impl OnDisk {
    fn read(&mut self, at: u64, max: u64) -> io::Result<Vec<u8>> {
        self.was_read = true;
        if self.end.take() == Some(at) {
            return Ok(Vec::new());
        }
        // One byte more than is expected shows whether this is the end.
        let size = self.stamp.size;
        let wanted = size.checked_sub(at).map_or(max, |rest| max.min(rest + 1));
        let bytes = read_at(&self.file, at, wanted)?;
        let got = bytes.len() as u64;
        self.end = (got > 0 && got < wanted && at + got == size).then_some(size);
        Ok(bytes)
    }
}

pub(super) fn read_at(file: &fs::File, at: u64, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len as usize);
    if len > 0 {
        rustix::io::retry_on_intr(|| rustix::io::pread(file, spare_capacity(&mut bytes), at))?;
        bytes.truncate(len as usize);
    }
    Ok(bytes)
}

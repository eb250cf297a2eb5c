//! A change, with where to find its content before and after.

use std::io::Read;
use std::path::PathBuf;
use std::{fs, io};

use neuron_core::Image;

use super::{Action, Change};
use crate::disk::Disk;
use crate::limits::MAX_IMAGE_BYTES;
use crate::stamp::Stamp;

pub(crate) struct Row {
    pub change: Change,
    pub old: Side,
    pub new: Side,
}

pub(crate) enum Side {
    Empty,
    /// The user's file at this path, provided that it still resembles the stamp.
    Disk(String, Stamp),
    /// The first bytes of one of the ledger's own files.
    Kept(PathBuf, u64),
    /// The first bytes of the old side.
    Shortened(u64),
}

impl Row {
    pub fn new(action: Action, path: &str) -> Self {
        Self { change: Change::new(action, path), old: Side::Empty, new: Side::Empty }
    }
}

impl Side {
    /// How many bytes of its own it has.
    pub(super) fn size(&self) -> u64 {
        match self {
            Self::Disk(_, Stamp { size, .. }) | Self::Kept(_, size) => *size,
            Self::Empty | Self::Shortened(_) => 0,
        }
    }

    pub(super) fn may_run(&self) -> bool {
        matches!(self, Self::Disk(_, stamp) if stamp.permissions() & 0o100 != 0)
    }

    /// Its first `most` bytes. None if it is unreadable, or a file of the user's that has changed.
    pub(super) fn read(&self, disk: &mut Disk, most: u64) -> io::Result<Option<Vec<u8>>> {
        let start = |file: fs::File| {
            let mut bytes = Vec::new();
            file.take(self.size().min(most)).read_to_end(&mut bytes).map(|_| bytes)
        };
        match self {
            Self::Empty | Self::Shortened(_) => Ok(Some(Vec::new())),
            Self::Disk(path, stamp) => Ok((disk.open_to_read(path).ok())
                .filter(|(_, now)| now.resembles(stamp))
                .and_then(|(file, _)| start(file).ok())),
            Self::Kept(path, _) => match fs::File::open(path) {
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(None),
                file => start(file?).map(Some),
            },
        }
    }

    /// Its content, if that is a raster image of a size that can be shown.
    pub fn image(&self) -> Option<Image> {
        let side = Some(self).filter(|side| side.size() <= MAX_IMAGE_BYTES)?;
        let bytes = side.read(&mut Disk::unguarded(), MAX_IMAGE_BYTES).ok()??;
        Image::new(bytes)
    }
}

//! Telling from metadata alone that a neuron's files are as they were when they were read.

use std::path::PathBuf;

use jiff::Timestamp;
use neuron_core::FileStamp;

/// The stamps of a set of files that have just been read. The default never says unchanged.
#[derive(Debug, Default)]
pub(crate) struct Stamps {
    files: Vec<(PathBuf, Option<FileStamp>)>,
    reliable: bool,
}

impl Stamps {
    pub(crate) fn take(paths: Vec<PathBuf>, read_at: Timestamp) -> Self {
        let stamped = |path: PathBuf| {
            let stamp = FileStamp::of(&path);
            (path, stamp)
        };
        let files: Vec<_> = paths.into_iter().map(stamped).collect();
        // A file that is missing may have been moved away after it was read.
        let reliable =
            files.iter().all(|(_, stamp)| stamp.is_some_and(|stamp| stamp.vouches_for(read_at)));
        Self { files, reliable }
    }

    pub(crate) fn count(&self) -> usize {
        self.files.len()
    }

    /// Whether the first file, at least, is as it was.
    pub(crate) fn first_unchanged(&self) -> bool {
        self.reliable && self.files.iter().take(1).all(is_unchanged)
    }

    pub(crate) fn unchanged(&self) -> bool {
        self.reliable && self.files.iter().all(is_unchanged)
    }
}

fn is_unchanged((path, stamp): &(PathBuf, Option<FileStamp>)) -> bool {
    FileStamp::of(path) == *stamp
}

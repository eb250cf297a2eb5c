//! Library files, which a guest reads with no capability and can never change.
//!
//! A [`Library`] is an index in memory. A guest's path is only ever looked up in it, and never
//! joined to a path of the machine, so nothing but what was added can be reached.

mod builder;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use zip::ZipArchive;

pub use self::builder::LibraryBuilder;
use crate::{DirEntry, ErrorCode, FileKind, Metadata, path};

/// Where a call finds its library files. All of `/dev` is forbidden, so this name hides nothing
/// that a call could have reached.
pub const LIBRARY_DIR: &str = "/dev/lib";

/// Marks the inode numbers of library files, apart from those on the disk and the staged ones.
const LIBRARY_INODE: u64 = 1 << 63;
/// The time of every entry: 2000-01-01, which is late enough for a zip archive to hold.
const MODIFIED_NS: i64 = 946_684_800 * 1_000_000_000;

/// A read-only tree of files. Clones share it.
#[derive(Clone, Default)]
pub struct Library(Option<Arc<[Arc<LazyLayer>]>>);

type LazyLayer = LazyLock<Layer, Box<dyn FnOnce() -> Layer + Send>>;

/// Entries by absolute path.
type Layer = HashMap<String, Node>;

enum Node {
    Dir(BTreeSet<String>),
    File { size: u64, source: Source },
}

enum Source {
    Memory(Arc<[u8]>),
    Open(Arc<File>),
    Disk(PathBuf),
    Zipped(Arc<Mutex<ZipArchive<BufReader<File>>>>, usize),
}

/// An open file of a [`Library`].
pub struct LibraryFile(Content);

enum Content {
    Memory(Arc<[u8]>),
    Disk(Arc<File>),
}

impl Library {
    /// The files of both. Where both have a path, this one's entry is seen.
    #[must_use]
    pub fn with(&self, other: &Self) -> Self {
        let layers = Vec::from_iter(self.layers().iter().chain(other.layers()).cloned());
        Self((!layers.is_empty()).then(|| layers.into()))
    }

    /// The library's own spelling of an absolute path, or none if the path is not the library's.
    ///
    /// For a guest that `has_other_files`, only paths within [`LIBRARY_DIR`] are the library's.
    pub fn claim(&self, absolute: &str, has_other_files: bool) -> Option<String> {
        let is_ours = |path: &str| !has_other_files || path::is_within(path, LIBRARY_DIR);
        (self.0.is_some() && is_ours(absolute))
            .then(|| path::fold(absolute))
            .filter(|folded| is_ours(folded))
    }

    /// What `stat` tells of a path. It is the same on every machine.
    pub fn metadata(&self, path: &str) -> Result<Metadata, ErrorCode> {
        let (kind, mode, size) = match self.node(path)? {
            Node::Dir(_) => (FileKind::Dir, 0o755, 0),
            Node::File { size, .. } => (FileKind::File, 0o644, *size),
        };
        let mut hasher = DefaultHasher::new();
        hasher.write(path.as_bytes());
        let inode = LIBRARY_INODE | hasher.finish();
        let [accessed_ns, modified_ns, changed_ns] = [MODIFIED_NS; 3];
        Ok(Metadata { kind, mode, size, links: 1, inode, accessed_ns, modified_ns, changed_ns })
    }

    /// The entries of a directory, by name.
    pub fn read_dir(&self, dir: &str) -> Result<Vec<DirEntry>, ErrorCode> {
        if let Node::File { .. } = self.node(dir)? {
            return Err(ErrorCode::NotDirectory);
        }
        let mut entries = BTreeMap::new();
        for layer in self.layers() {
            let Some(Node::Dir(names)) = layer.get(dir) else { continue };
            for name in names {
                let Metadata { kind, inode, .. } = self.metadata(&path::join(dir, name))?;
                entries.insert(name, DirEntry { name: name.clone(), kind, inode });
            }
        }
        Ok(entries.into_values().collect())
    }

    /// The memory that [`Library::open`] takes for as long as the file is open.
    pub fn open_cost(&self, path: &str) -> u64 {
        match self.node(path) {
            Ok(Node::File { size, source: Source::Zipped(..) }) => *size,
            _ => 0,
        }
    }

    /// Opens a file. A member of an archive is decompressed whole, so that it can be read anywhere.
    pub fn open(&self, path: &str) -> Result<LibraryFile, ErrorCode> {
        let Node::File { size, source } = self.node(path)? else {
            return Err(ErrorCode::IsDirectory);
        };
        let open = || {
            io::Result::Ok(match source {
                Source::Memory(bytes) => Content::Memory(bytes.clone()),
                Source::Open(file) => Content::Disk(file.clone()),
                Source::Disk(path) => Content::Disk(File::open(path)?.into()),
                Source::Zipped(archive, index) => {
                    let (mut archive, mut bytes) = (archive.lock(), Vec::new());
                    // One byte more shows an archive that understates the size.
                    archive.by_index(*index)?.take(size + 1).read_to_end(&mut bytes)?;
                    if bytes.len() as u64 != *size {
                        return Err(io::ErrorKind::InvalidData.into());
                    }
                    Content::Memory(bytes.into())
                }
            })
        };
        open().map(LibraryFile).map_err(|_| ErrorCode::Io)
    }

    fn layers(&self) -> &[Arc<LazyLayer>] {
        self.0.as_deref().unwrap_or_default()
    }

    fn node(&self, path: &str) -> Result<&Node, ErrorCode> {
        let find = |path: &str| self.layers().iter().find_map(|layer| layer.get(path));
        find(path).ok_or_else(|| match path::ancestors(path).find_map(find) {
            Some(Node::File { .. }) => ErrorCode::NotDirectory,
            _ => ErrorCode::NoEntry,
        })
    }
}

impl LibraryFile {
    /// At most `max` bytes, and none at the end of the file.
    pub fn read_at(&self, offset: u64, max: usize) -> Result<Vec<u8>, ErrorCode> {
        match &self.0 {
            Content::Memory(bytes) => {
                let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..));
                let rest = rest.unwrap_or_default();
                Ok(rest[..rest.len().min(max)].to_vec())
            }
            Content::Disk(file) => {
                let mut bytes = vec![0; max];
                let count = file.read_at(&mut bytes, offset).map_err(|_| ErrorCode::Io)?;
                bytes.truncate(count);
                Ok(bytes)
            }
        }
    }
}

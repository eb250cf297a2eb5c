//! Gathers the files of a [`Library`].

use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use neuron_core::{Context, Error, Result, text};
use parking_lot::Mutex;
use zip::ZipArchive;

use super::{Layer, LazyLayer, Library, Node, Source};
use crate::path;

const MAX_MEMBERS: usize = 100_000;
/// A member is decompressed whole when it is opened.
const MAX_MEMBER_BYTES: u64 = 64 << 20;
const MAX_ARCHIVE_BYTES: u64 = 1 << 30;
const MAX_NAME_BYTES: usize = 512;

/// Each method takes the absolute path at which a guest is to find the file.
#[derive(Default)]
pub struct LibraryBuilder(Layer);

impl LibraryBuilder {
    /// Adds a file with these bytes.
    pub fn bytes(&mut self, at: &str, bytes: impl Into<Arc<[u8]>>) -> Result<()> {
        let bytes = bytes.into();
        self.add(at, bytes.len() as u64, Source::Memory(bytes))
    }

    /// Adds a file of the machine. It stays open, so it may be removed meanwhile.
    pub fn file(&mut self, at: &str, file: &Path) -> Result<()> {
        let open = File::open(file).host_context(|| cannot_read(file))?;
        let size = open.metadata().host_context(|| cannot_read(file))?.len();
        self.add(at, size, Source::Open(open.into()))
    }

    /// Adds the regular files beneath a directory of the machine.
    pub fn directory(&mut self, at: &str, dir: &Path) -> Result<()> {
        for entry in fs::read_dir(dir).host_context(|| cannot_read(dir))? {
            let entry = entry.host_context(|| cannot_read(dir))?;
            let about = entry.metadata().host_context(|| cannot_read(dir))?;
            let at = path::join(at, &entry.file_name().to_string_lossy());
            if about.is_dir() {
                self.directory(&at, &entry.path())?;
            } else if about.is_file() {
                self.add(&at, about.len(), Source::Disk(entry.path()))?;
            }
        }
        Ok(())
    }

    /// Adds the members of a zip archive, which stays open and is never unpacked. `place` gives
    /// each name its path, or leaves it out.
    ///
    /// An archive that holds a link, a name that leads out of it or too much data is refused whole.
    pub fn archive(
        &mut self,
        file: &Path,
        mut place: impl FnMut(&str) -> Option<String>,
    ) -> Result<()> {
        let damaged = |cause| Error::manifest(format!("it is not a valid zip archive: {cause}"));
        let open = File::open(file).host_context(|| cannot_read(file))?;
        let archive = ZipArchive::new(BufReader::new(open)).map_err(damaged)?;
        let members = archive.metadata();
        if members.len() > MAX_MEMBERS {
            return Err(Error::manifest(format!("it has more than {MAX_MEMBERS} files")));
        }
        if members.has_duplicate_names() {
            return Err(Error::manifest("it has two files of one name"));
        }
        let (archive, mut total) = (Arc::new(Mutex::new(archive)), 0u64);
        for index in 0..members.len() {
            let member = members.entry(index).map_err(damaged)?;
            let (name, size) = (member.name().map_err(damaged)?, member.size());
            let refused = |why: &str| {
                Error::manifest(format!(
                    "its `{}` {why}",
                    text::visible(&text::excerpt(&name, 200))
                ))
            };
            if !is_plain(name.strip_suffix('/').unwrap_or(&name)) {
                return Err(refused("is not a path inside its folder"));
            }
            if member.is_symlink() {
                return Err(refused("is a symbolic link"));
            }
            total = total.saturating_add(size);
            if total > MAX_ARCHIVE_BYTES {
                let limit = MAX_ARCHIVE_BYTES >> 30;
                return Err(Error::manifest(format!("it unpacks to more than {limit} GiB")));
            }
            let Some(at) = (!member.is_dir()).then(|| place(&name)).flatten() else { continue };
            if size > MAX_MEMBER_BYTES {
                return Err(refused(&format!(
                    "unpacks to more than {} MiB",
                    MAX_MEMBER_BYTES >> 20
                )));
            }
            self.add(&at, size, Source::Zipped(archive.clone(), index))?;
        }
        Ok(())
    }

    /// The finished library.
    pub fn build(self) -> Library {
        Library(
            (!self.0.is_empty()).then(|| [Arc::new(LazyLayer::new(Box::new(|| self.0)))].into()),
        )
    }

    /// The library of what `add` adds, which runs on a thread of its own. Indexing thousands of
    /// files takes longer than a short call, and only a guest that looks for one has to wait.
    ///
    /// If `add` fails, the library has what was added until then.
    pub fn in_background(add: impl FnOnce(&mut Self) -> Result<()> + Send + 'static) -> Library {
        let layer = Arc::new(LazyLayer::new(Box::new(|| {
            let mut files = Self::default();
            if let Err(error) = add(&mut files) {
                tracing::error!("{error:#}");
            }
            files.0
        })));
        let early = layer.clone();
        // Without the thread, the first lookup does the work.
        let _ = std::thread::Builder::new().spawn(move || LazyLayer::force(&early).len());
        Library(Some([layer].into()))
    }

    fn add(&mut self, at: &str, size: u64, source: Source) -> Result<()> {
        let clash = |path: &str| {
            Error::manifest(format!("there is more than one `{}`", text::visible(path)))
        };
        if self.0.insert(at.to_owned(), Node::File { size, source }).is_some() {
            return Err(clash(at));
        }
        let mut child = at;
        while let (parent, name) = path::split(child)
            && !name.is_empty()
        {
            match self.0.get_mut(parent) {
                Some(Node::Dir(names)) => {
                    names.insert(name.to_owned());
                    break;
                }
                Some(Node::File { .. }) => return Err(clash(parent)),
                None => self.0.insert(parent.to_owned(), Node::Dir([name.to_owned()].into())),
            };
            child = parent;
        }
        Ok(())
    }
}

fn is_plain(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && !name.contains(['\\', '\0'])
        && name.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read `{}`", path.display())
}

//! Opening files.

use rustix::fs::Access as Permission;
use rustix::io::Errno;

use super::file::File;
use super::resolve::{Target, names_dir};
use super::{View, edit};
use crate::error::{Fault, FileResult};
use crate::grant::Access;
use crate::metadata::{self, Attributes, FileKind};
use crate::overlay::{Draft, DraftId, Node, Spot};
use crate::stamp::Stamp;
use crate::tree::{Content, Found, Tree};
use crate::{path, sqlite};

/// How to open a file; the flags mean what they do to POSIX `open`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpenMode {
    /// Permits reading.
    pub read: bool,
    /// Permits writing at the position.
    pub write: bool,
    /// Permits writing, always at the end.
    pub append: bool,
    /// Creates the file if it is missing.
    pub create: bool,
    /// Creates the file, and fails if it exists.
    pub exclusive: bool,
    /// Empties the file.
    pub truncate: bool,
}

impl OpenMode {
    const NONE: Self = Self {
        read: false,
        write: false,
        append: false,
        create: false,
        exclusive: false,
        truncate: false,
    };
    /// Python's `r`.
    pub const READ: Self = Self { read: true, ..Self::NONE };
    /// Python's `w`.
    pub const WRITE: Self = Self { write: true, create: true, truncate: true, ..Self::NONE };
    /// Python's `a`.
    pub const APPEND: Self = Self { append: true, create: true, ..Self::NONE };

    pub(super) fn writes(self) -> bool {
        self.write || self.append
    }
}

/// An opening in progress.
#[derive(Clone, Copy)]
struct Request<'a> {
    absolute: &'a str,
    mode: OpenMode,
    follows: bool,
    /// The path ends in a slash.
    as_dir: bool,
}

impl View {
    /// Opens a regular file, or `/dev/null`. What is written to a file is staged.
    pub fn open(&self, spelled: &str, mode: OpenMode) -> FileResult<File> {
        self.open_file(spelled, mode, true)
    }

    /// As [`View::open`], but fails if the last name is a symbolic link.
    pub fn open_no_follow(&self, spelled: &str, mode: OpenMode) -> FileResult<File> {
        self.open_file(spelled, mode, false)
    }

    /// Says that the next opening of a path, which need not exist, is SQLite's.
    ///
    /// That handle shows the database in rollback mode, with the committed pages of its `-wal` in
    /// place. While it is open, the names that SQLite uses beside the database are private.
    pub fn attach_database(&self, spelled: &str) -> FileResult<()> {
        self.attempt("open the database", spelled, |tree, absolute| {
            let Target { path, .. } = self.find_in_sight(tree, absolute, true)?;
            let rule =
                sqlite::COMPANIONS.iter().find_map(|end| self.forbids(&format!("{path}{end}")));
            rule.map_or_else(|| tree.attach_database(path), |rule| Err(Fault::Forbidden(rule)))
        })
    }

    fn open_file(&self, spelled: &str, mode: OpenMode, follows: bool) -> FileResult<File> {
        let verb = if mode.writes() { "write" } else { "read" };
        self.attempt(verb, spelled, |tree, absolute| {
            if !mode.writes() && (!mode.read || mode.truncate) {
                let why = "the mode needs `write` or `append`, or else `read` without `truncate`";
                return Err(Fault::Invalid(why.into()));
            }
            let follows = follows && !mode.exclusive;
            let request = Request { absolute, mode, follows, as_dir: names_dir(spelled) };
            let (path, mut content) = match self.open_content(tree, request) {
                Err(fault) if fault.is_refusal() && self.is_null(tree, absolute, follows) => {
                    if mode.exclusive {
                        return Err(Errno::EXIST.into());
                    }
                    (absolute.to_owned(), Content::Null)
                }
                opened => opened?,
            };
            let database = tree.open_database(&path, &mut content)?;
            File::new(self, tree, spelled, path, mode, content, database)
        })
    }

    fn open_content(&self, tree: &mut Tree, request: Request) -> Result<(String, Content), Fault> {
        let mode = request.mode;
        if !mode.writes() && !mode.exclusive {
            match self.open_to_read(tree, request) {
                Err(fault) if mode.create && (fault.is(Errno::NOENT) || fault.is_refusal()) => {}
                opened => return opened,
            }
        }
        self.open_draft(tree, request).map(|(path, id)| (path, Content::draft(id)))
    }

    fn open_to_read(&self, tree: &mut Tree, request: Request) -> Result<(String, Content), Fault> {
        // Most paths name a plain file, and trying that first saves a system call.
        let landing = self.land(tree, request.absolute, false);
        if !request.as_dir
            && !landing.lost
            && landing.left.is_empty()
            && tree.require_searchable(&landing.path).is_ok()
            && self.permits(Access::Read, &landing.path)
            && let Spot::Disk(origin) = tree.overlay.locate(&landing.path)
            && !tree.overlay.retouched.contains_key(&*origin)
            && let Ok(content) = Content::on_disk(tree, origin.into_owned())
        {
            tree.touch(Access::Read, &landing.path);
            return Ok((landing.path, content));
        }
        let Target { path, found } =
            self.find(tree, request.absolute, Access::Read, request.follows)?;
        tree.note(&path, &found);
        require_file(&found, request.as_dir)?;
        tree.require_staged_mode(&found, 0o400)?;
        let content = match found {
            Found::Disk(origin, _) => Content::on_disk(tree, origin)?,
            Found::Draft(draft) => Content::draft(draft),
            _ => return Err(Errno::NOENT.into()),
        };
        tree.touch(Access::Read, &path);
        Ok((path, content))
    }

    fn open_draft(&self, tree: &mut Tree, request: Request) -> Result<(String, DraftId), Fault> {
        let Request { absolute, mode, follows, as_dir } = request;
        let Target { path, found } = self.find(tree, absolute, Access::Write, follows)?;
        if mode.exclusive && found.kind().is_some() {
            return Err(Errno::EXIST.into());
        }
        require_file(&found, as_dir)?;
        let inherits = found.kind().is_some() && !mode.truncate;
        if mode.read && inherits {
            if !self.may_read(tree, &path, &found) {
                return Err(self.refusal(Access::Read, absolute, &path));
            }
            tree.touch(Access::Read, &path);
        }
        tree.require_staged_mode(&found, if mode.read { 0o600 } else { 0o200 })?;
        let blank = Draft {
            author: Some(self.frame),
            editor: self.frame,
            rewritten: true,
            modified_ns: metadata::now_ns(),
            attributes: Attributes { modified_ns: None, ..tree.attributes(&found) },
            ..Draft::default()
        };
        let draft = match &found {
            Found::Draft(id) => {
                if mode.truncate {
                    tree.overlay.reserve(1, 0)?;
                    let draft = tree.overlay.edit_draft(self.frame, *id);
                    // Reusing the blob keeps a file that is rewritten often from leaving many.
                    let blob = draft.blob.filter(|_| draft.frozen == 0);
                    *draft = Draft { origin: draft.origin.take(), blob, ..blank };
                }
                return Ok((path, *id));
            }
            Found::Disk(origin, stamp) => draft_over(tree, &path, origin, stamp, mode, blank)?,
            Found::Missing if mode.create || mode.exclusive => {
                if self.makes_parents {
                    self.make_parents(tree, &path)?;
                }
                tree.require_writable_dir(path::parent(&path))?;
                blank
            }
            _ => {
                tree.note(&path, &found);
                return Err(Errno::NOENT.into());
            }
        };
        tree.overlay.reserve(1, path.len())?;
        tree.claim(&path, &found)?;
        let id = tree.overlay.add_draft(draft);
        if let Found::Disk(origin, stamp) = found {
            tree.overlay.take(self.frame, &origin, stamp, Some(id));
            tree.overlay.set(self.frame, path.clone(), Node::File(id));
        } else {
            tree.set_entry(path.clone(), Node::File(id));
        }
        Ok((path, id))
    }
}

/// The draft of a file of the disk, which is at `path` now.
fn draft_over(
    tree: &mut Tree,
    path: &str,
    origin: &str,
    stamp: &Stamp,
    mode: OpenMode,
    blank: Draft,
) -> Result<Draft, Fault> {
    let attributes = tree.attributes(&Found::Disk(origin.to_owned(), *stamp));
    let (parent, name) = path::split(origin);
    let parent = tree.disk.dir(parent)?;
    let writable_now = parent.access(name, Permission::WRITE_OK);
    if attributes.mode.is_none() {
        writable_now?;
    }
    let origin = Some(origin.to_owned());
    if mode.truncate {
        // The new content takes the old one's place in the directory, unless that is a mount.
        let replaceable = tree.require_writable_dir(path::parent(path));
        replaceable.or_else(|fault| if parent.has_mount_at(name) { Ok(()) } else { Err(fault) })?;
        return Ok(Draft { origin, ..blank });
    }
    // Appending in place would also change the file under its other names.
    let appends_in_place = stamp.links <= 1 && writable_now.is_ok();
    Ok(Draft {
        origin,
        kept: stamp.size,
        len: stamp.size,
        frozen: if appends_in_place { stamp.size } else { u64::MAX },
        modified_ns: stamp.mtime_ns,
        attributes,
        author: None,
        rewritten: false,
        ..blank
    })
}

/// Passes a regular file, and a missing one. `as_dir` says that the path ends in a slash.
fn require_file(found: &Found, as_dir: bool) -> Result<(), Fault> {
    match found.kind() {
        Some(FileKind::Dir) => Err(Errno::ISDIR.into()),
        Some(FileKind::Link) => Err(Fault::Explained(Errno::LOOP, "it is a symbolic link".into())),
        Some(kind) if kind.is_special() => Err(edit::special()),
        _ if as_dir => found.require_dir(),
        _ => Ok(()),
    }
}

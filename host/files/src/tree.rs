//! The disk with the overlay on top, as one tree of real paths. Grants are the view's concern.

mod attributes;
mod content;
mod database;
mod draft;
mod listing;
mod near_match;

use std::collections::HashMap;

use rustix::io::Errno;

pub(crate) use self::content::Content;
pub(crate) use self::database::Database;
use self::database::Databases;
use self::listing::{PartialListing, Survey};
use self::near_match::NearMatches;
use crate::disk::{Disk, Mount};
use crate::error::Fault;
use crate::grant::Access;
use crate::metadata::{self, FileKind, OWNER_EDITS};
use crate::overlay::{DraftId, Frame, Made, Node, Overlay, Spot};
use crate::pace::Pace;
use crate::read_set::ReadSet;
use crate::staging::Staging;
use crate::stamp::Stamp;
use crate::touched::Touches;
use crate::{path, temp};

/// What is at a path.
pub(crate) enum Found {
    Missing,
    /// The disk's entry at this path, which is another one if it was moved.
    Disk(String, Stamp),
    Dir(Made),
    Link(Made, String),
    Draft(DraftId),
}

impl Found {
    pub fn kind(&self) -> Option<FileKind> {
        match self {
            Self::Missing => None,
            Self::Disk(_, stamp) => Some(stamp.kind()),
            Self::Dir(_) => Some(FileKind::Dir),
            Self::Link(..) => Some(FileKind::Link),
            Self::Draft(_) => Some(FileKind::File),
        }
    }

    pub fn is_dir(&self) -> bool {
        self.kind() == Some(FileKind::Dir)
    }

    pub fn require_dir(&self) -> Result<(), Fault> {
        match self.kind() {
            Some(FileKind::Dir) => Ok(()),
            Some(_) => Err(Errno::NOTDIR.into()),
            None => Err(Errno::NOENT.into()),
        }
    }
}

/// The progress of an operation that paused, which its next attempt takes up.
#[derive(Default)]
struct Paused {
    listing: Option<PartialListing>,
    survey: Option<Survey>,
    database: Option<Database>,
}

pub(crate) struct Tree {
    pub disk: Disk,
    pub overlay: Overlay,
    pub staging: Staging,
    pub read_set: ReadSet,
    pub touches: Touches,
    pub databases: Databases,
    /// The frame whose operation is in progress.
    pub frame: Frame,
    last_frame: Frame,
    /// Whether the call has ever taken the right to search from a directory.
    has_closed_dirs: bool,
    paused: HashMap<Frame, Paused>,
    near_matches: NearMatches,
}

impl Tree {
    pub fn new(disk: Disk, staging: Staging) -> Self {
        Self {
            disk,
            overlay: Overlay::default(),
            staging,
            read_set: ReadSet::default(),
            touches: Touches::new(),
            databases: Databases::default(),
            frame: 0,
            last_frame: 0,
            has_closed_dirs: false,
            paused: HashMap::new(),
            near_matches: NearMatches::default(),
        }
    }

    /// Runs one attempt at an operation of `frame`.
    pub fn run<T>(
        &mut self,
        frame: Frame,
        in_steps: bool,
        operation: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        (self.frame, self.disk.pace) = (frame, Pace::start(in_steps));
        let outcome = operation(self);
        if !self.paused.is_empty() && !outcome.as_ref().is_err_and(|fault| fault.is(Errno::AGAIN)) {
            self.paused.remove(&frame);
        }
        outcome
    }

    fn paused(&mut self) -> &mut Paused {
        self.paused.entry(self.frame).or_default()
    }

    pub fn begin_callee(&mut self, caller: Frame) -> Frame {
        self.last_frame += 1;
        self.touches.begin(self.last_frame, caller);
        self.last_frame
    }

    /// Drops all that was private to a callee.
    pub fn end_callee(&mut self, callee: Frame) {
        self.touches.end(callee);
        self.paused.remove(&callee);
        for dir in [temp::root(callee), temp::journals(callee)] {
            self.overlay.drain_beneath(callee, &dir);
            self.overlay.nodes.remove(&dir);
        }
    }

    /// The overlay's key for a real path: the path itself, unless it is private to this frame.
    pub fn key(&mut self, real: String) -> String {
        let key = match temp::key(self.frame, &real) {
            Some(key) => {
                self.ensure_private_dir(temp::root(self.frame));
                key
            }
            None => real,
        };
        self.journal_key(&key).unwrap_or(key)
    }

    fn ensure_private_dir(&mut self, key: String) {
        if !self.overlay.nodes.contains_key(&key) {
            let mut made = self.overlay.make(self.frame, metadata::now_ns());
            made.attributes.mode = Some(0o700);
            self.overlay.set(self.frame, key, Node::Dir { made, shared: false });
        }
    }

    pub fn lookup(&mut self, path: &str) -> Result<Found, Fault> {
        Ok(match self.overlay.locate(path) {
            Spot::Disk(origin) => match self.disk.stat(&origin)? {
                Some(stamp) => Found::Disk(origin.into_owned(), stamp),
                None => Found::Missing,
            },
            Spot::Missing => Found::Missing,
            Spot::BeneathFile => return Err(Errno::NOTDIR.into()),
            Spot::Dir(made) => Found::Dir(made),
            Spot::Link(made, target) => Found::Link(made, target),
            Spot::Draft(draft) => Found::Draft(draft),
        })
    }

    /// The disk's entry that was found, or whose content a draft began with.
    pub fn origin_of<'a>(&'a self, found: &'a Found) -> Option<(&'a str, Stamp)> {
        match found {
            Found::Disk(origin, stamp) => Some((origin, *stamp)),
            Found::Draft(id) => {
                let origin = self.overlay.drafts[*id].origin.as_ref()?;
                Some((origin, self.overlay.taken.get(origin)?.stamp))
            }
            Found::Missing | Found::Dir(_) | Found::Link(..) => None,
        }
    }

    pub fn touch(&mut self, access: Access, path: &str) {
        self.touches.add(self.frame, access, path);
    }

    /// Remembers what the call has learnt of the disk at `path`.
    pub fn note(&mut self, path: &str, found: &Found) {
        match found {
            Found::Disk(origin, stamp) => self.read_set.note(origin, Some(stamp)),
            Found::Missing => {
                if let Spot::Disk(origin) = self.overlay.locate(path) {
                    self.read_set.note(&origin, None);
                }
            }
            Found::Dir(_) | Found::Link(..) | Found::Draft(_) => {}
        }
    }

    /// Notes that what is at `path` is being edited, so that the commit checks it is unchanged on
    /// disk.
    pub fn claim(&mut self, path: &str, found: &Found) -> Result<(), Fault> {
        self.compare_with_first_look(path, found)?;
        if let Found::Disk(origin, stamp) = found {
            self.overlay.take(self.frame, origin, *stamp, None);
        }
        Ok(())
    }

    /// Makes the commit a conflict if what is about to change is not what the call first saw.
    fn compare_with_first_look(&mut self, path: &str, found: &Found) -> Result<(), Fault> {
        let agrees = match (found, self.overlay.locate(path)) {
            (Found::Disk(origin, stamp), _) => self.read_set.agrees(origin, Some(stamp))?,
            (Found::Missing, Spot::Disk(origin)) => self.read_set.agrees(&origin, None)?,
            _ => true,
        };
        if !agrees {
            self.overlay.mark_stale(self.frame, path);
        }
        self.touch(Access::Write, path);
        Ok(())
    }

    /// Adds or removes a directory's entry.
    pub fn set_entry(&mut self, path: String, node: Node) {
        self.unset_modified(path::parent(&path));
        self.overlay.set(self.frame, path, node);
    }

    /// Whether `path` is a directory with no link on the way. It usually takes no system call.
    pub fn is_plain_dir(&mut self, path: &str) -> bool {
        match self.overlay.locate(path) {
            Spot::Disk(origin) => self.disk.dir(&origin).is_ok(),
            Spot::Dir(_) => true,
            _ => false,
        }
    }

    /// Checks that `dir` can gain or lose an entry.
    pub fn require_writable_dir(&mut self, dir: &str) -> Result<(), Fault> {
        let (found, open) = match self.overlay.locate(dir) {
            Spot::Disk(origin) => {
                let open = self.disk.dir(&origin)?;
                (Found::Disk(origin.into_owned(), open.stamp), Some(open))
            }
            Spot::Dir(made) => (Found::Dir(made), None),
            Spot::Missing => return Err(Errno::NOENT.into()),
            Spot::BeneathFile | Spot::Link(..) | Spot::Draft(_) => return Err(Errno::NOTDIR.into()),
        };
        match (self.attributes(&found).mode, open) {
            (None, Some(open)) => Ok(open.check_writable()?),
            _ => self.require_staged_mode(&found, OWNER_EDITS),
        }
    }

    /// The mount that `dir` is on, or will be on; none for a temporary directory.
    pub fn mount_of(&mut self, mut dir: &str) -> Result<Option<Mount>, Fault> {
        while !temp::contains(dir) {
            match self.overlay.locate(dir) {
                Spot::Disk(origin) => return Ok(Some(self.disk.dir(&origin)?.mount())),
                _ => dir = path::parent(dir),
            }
        }
        Ok(None)
    }

    pub fn read_link(&mut self, path: &str) -> Option<String> {
        match self.overlay.locate(path) {
            Spot::Disk(origin) => self.disk.read_link(&origin).ok(),
            Spot::Link(_, target) => Some(target),
            _ => None,
        }
    }
}

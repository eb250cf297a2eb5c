//! Listing a directory, and surveying all that lies beneath one. Both can pause.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;

use neuron_core::ForbiddenPaths;

use super::{Found, Tree};
use crate::disk::Entries;
use crate::error::Fault;
use crate::limits::MAX_LISTED_ENTRIES;
use crate::metadata::{DirEntry, FileKind};
use crate::overlay::{Node, Spot};
use crate::path;

/// The kind and inode number of each name in a directory.
pub(crate) type Listing = BTreeMap<String, (FileKind, u64)>;

pub(super) struct PartialListing {
    origin: String,
    rest: Entries,
    listed: Listing,
}

/// What a directory would carry with it if it were renamed.
#[derive(Default)]
pub(crate) struct Survey {
    root: String,
    ahead: Vec<String>,
    entries: usize,
    /// The paths of the symbolic links.
    pub links: Vec<String>,
    pub has_credentials: bool,
}

impl Tree {
    /// Every entry of a directory, forbidden or not. The call counts as having seen them.
    pub fn list(&mut self, dir: &str) -> Result<Listing, Fault> {
        self.entries(dir, true)
    }

    fn entries(&mut self, dir: &str, is_seen: bool) -> Result<Listing, Fault> {
        let mut listing = match self.overlay.locate(dir) {
            Spot::Disk(origin) => self.list_on_disk(&origin, is_seen)?,
            _ => Listing::new(),
        };
        for (name, node) in self.overlay.beneath(dir).filter(|(rest, _)| !rest.contains('/')) {
            let found = match node {
                Node::Gone => Found::Missing,
                Node::Dir { made, .. } => Found::Dir(*made),
                Node::Link { made, .. } => Found::Link(*made, String::new()),
                Node::Moved(origin) => {
                    Found::Disk(origin.clone(), self.overlay.taken[origin].stamp)
                }
                Node::File(id) => Found::Draft(*id),
            };
            match found.kind() {
                Some(kind) => listing.insert(name.to_owned(), (kind, self.metadata(&found)?.inode)),
                None => listing.remove(name),
            };
        }
        Ok(listing)
    }

    fn list_on_disk(&mut self, origin: &str, is_seen: bool) -> Result<Listing, Fault> {
        let mut partial = match self.paused().listing.take().filter(|it| it.origin == origin) {
            Some(partial) => partial,
            None => {
                let rest = self.disk.dir(origin)?.entries()?;
                PartialListing { origin: origin.to_owned(), rest, listed: Listing::new() }
            }
        };
        while let Some(entry) = partial.rest.next() {
            let DirEntry { name, kind, inode } = entry?;
            if partial.listed.len() == MAX_LISTED_ENTRIES {
                return Err(
                    io::Error::other(format!("it has over {MAX_LISTED_ENTRIES} entries")).into()
                );
            }
            if is_seen {
                self.read_set.note_name(&path::join(origin, &name));
            }
            partial.listed.insert(name, (kind, inode));
            if let Err(pause) = self.disk.pace.check() {
                self.paused().listing = Some(partial);
                return Err(pause.into());
            }
        }
        if is_seen {
            self.read_set.note_listing(origin);
        }
        Ok(partial.listed)
    }

    /// Looks through everything beneath a directory. The result is kept until the operation ends.
    pub fn survey(&mut self, root: &str) -> Result<&Survey, Fault> {
        let mut survey =
            (self.paused().survey.take().filter(|survey| survey.root == root)).unwrap_or_else(
                || Survey { root: root.into(), ahead: vec![root.into()], ..Survey::default() },
            );
        let outcome = self.continue_survey(&mut survey);
        let survey = self.paused().survey.insert(survey);
        outcome.map(|()| &*survey)
    }

    fn continue_survey(&mut self, survey: &mut Survey) -> Result<(), Fault> {
        while let Some(dir) = survey.ahead.last().cloned() {
            let listing = self.entries(&dir, false)?;
            survey.ahead.pop();
            survey.entries += listing.len();
            for (name, (kind, _)) in listing {
                if ForbiddenPaths::is_credential_folder(OsStr::new(&name)) {
                    survey.has_credentials = true;
                } else if kind == FileKind::Dir {
                    survey.ahead.push(path::join(&dir, &name));
                } else if kind == FileKind::Link {
                    survey.links.push(path::join(&dir, &name));
                }
            }
            if survey.entries > MAX_LISTED_ENTRIES {
                let limit = format!("over {MAX_LISTED_ENTRIES} entries lie beneath it");
                return Err(io::Error::other(limit).into());
            }
            self.disk.pace.check()?;
        }
        Ok(())
    }
}

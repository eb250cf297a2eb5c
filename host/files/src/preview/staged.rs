//! The preview of what a call has staged.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use neuron_core::{Context, Result};

use super::row::{Row, Side};
use super::{Action, Preview};
use crate::changes::{Changes, HARD_LINK_WARNING, Placed, Retouch};
use crate::limits::PreviewLimits;
use crate::metadata::{self, Attributes, FileKind};
use crate::staging::Blob;
use crate::stamp::Stamp;

/// Finds the file of a blob.
type BlobPath<'a> = &'a dyn Fn(Blob) -> io::Result<PathBuf>;

impl Changes {
    /// Describes the change: a diff for text, sizes for the rest, and moves as moves.
    pub fn preview(&self) -> Result<Preview> {
        Preview::of(self.rows(&|blob| self.staging.blob_path(blob))?, PreviewLimits::FIRST)
    }

    pub(crate) fn rows(&self, blob_path: BlobPath<'_>) -> Result<Vec<Row>> {
        let (taken, placed) = (&self.edits.taken, &self.edits.placed);
        let mut shown: HashSet<&str> = placed.values().filter_map(Placed::origin).collect();
        let mut rows = Vec::new();
        for (path, what) in placed {
            let replaces = matches!(what, Placed::Written { origin: None, .. })
                && self.size_of(path).is_some()
                && shown.insert(path);
            rows.push(self.arrival(path, what, replaces, blob_path)?);
        }
        for path in taken.keys().filter(|path| !shown.contains(path.as_str())) {
            let mut row = Row::new(Action::Remove, path);
            self.show_old_content(&mut row, path);
            rows.push(row);
        }
        for path in self.edits.retouched.keys().filter(|path| !placed.contains_key(*path)) {
            let mut row = Row::new(Action::Attributes, path);
            self.show_attributes(&mut row, None);
            rows.extend((!row.change.details().is_empty()).then_some(row));
        }
        Ok(rows)
    }

    /// The row of what is placed at `path`. A new file `replaces` the old one there.
    fn arrival(
        &self,
        path: &str,
        what: &Placed,
        replaces: bool,
        blob_path: BlobPath<'_>,
    ) -> Result<Row> {
        let (action, origin, new_size) = match what {
            Placed::Dir { .. } => (Action::Mkdir, None, None),
            Placed::Link { .. } => (Action::Link, None, None),
            Placed::Moved { origin } => (Action::Move, Some(&**origin), self.size_of(origin)),
            Placed::Appended { origin, len, .. } => {
                (Action::Append, Some(&**origin), self.size_of(origin).map(|size| size + len))
            }
            Placed::Written { origin, len, .. } => {
                let origin = origin.as_deref().or(replaces.then_some(path));
                (if origin.is_some() { Action::Modify } else { Action::Create }, origin, Some(*len))
            }
        };
        let mut row = Row::new(action, path);
        row.change.from = origin.filter(|origin| *origin != path).map(str::to_owned);
        row.change.new_size = new_size;
        row.change.warning = self.splits_link(path, what).then(|| HARD_LINK_WARNING.to_owned());
        if let Some(origin) = origin.filter(|_| action != Action::Move) {
            self.show_old_content(&mut row, origin);
        }
        if let Placed::Link { target } = what {
            row.change.link_target = Some(target.clone());
        }
        self.show_attributes(&mut row, origin);
        if let Some((blob, len)) = what.blob() {
            let file = blob_path(blob).host_context(|| "cannot find what is staged")?;
            row.new = Side::Kept(file, len);
        }
        Ok(row)
    }

    /// `origin` is the file that the row's entry supersedes.
    fn show_attributes(&self, row: &mut Row, origin: Option<&str>) {
        let old = origin.and_then(|origin| self.edits.taken.get(origin));
        match self.edits.retouched.get(&row.change.path) {
            Some(Retouch { attributes, origin }) => {
                let old = origin.as_ref().map(|(_, stamp)| stamp).or(old);
                row.change.show(old.map(Stamp::permissions), attributes);
            }
            None if matches!(
                self.edits.placed.get(&row.change.path),
                Some(Placed::Written { is_fresh: true, .. })
            ) =>
            {
                let attributes = Attributes {
                    mode: old.map(|_| metadata::new_mode(FileKind::File)),
                    ..Attributes::default()
                };
                row.change.show(old.map(Stamp::permissions), &attributes);
            }
            None => {}
        }
    }

    fn show_old_content(&self, row: &mut Row, origin: &str) {
        row.change.old_size = self.size_of(origin);
        if row.change.old_size.is_some() {
            row.old = Side::Disk(origin.to_owned(), self.edits.taken[origin]);
        }
    }

    /// The size of the regular file that the change takes from `path`.
    fn size_of(&self, path: &str) -> Option<u64> {
        self.edits.taken.get(path).filter(|old| old.kind() == FileKind::File).map(|old| old.size)
    }
}

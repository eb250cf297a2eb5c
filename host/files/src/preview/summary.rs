//! Counting a change by kind and folder.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Action, Change};

/// How many folders a group names before it counts the rest.
const MAX_FOLDERS: usize = 3;
/// A group of up to this many changes names their paths.
const MAX_PATHS: usize = 3;

/// Counts of all the changes, whether or not the preview lists them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The deepest folder that holds every path.
    pub root: String,
    /// The weightiest kinds come first.
    pub groups: Vec<Group>,
}

/// The changes of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    /// What they have in common.
    pub kind: ChangeKind,
    /// How many there are.
    pub count: usize,
    /// The size of the files that they delete or overwrite.
    pub lost_bytes: u64,
    /// Their paths, if they are few.
    pub paths: Vec<String>,
    /// The folders that hold most of them, each with its count.
    pub folders: Vec<(String, usize)>,
    /// How many more folders hold some.
    pub other_folders: usize,
    /// For moves, the deepest folder that held them all.
    pub from: Option<String>,
}

neuron_core::words! {
    /// What a change means to the owner of the files, from the weightiest to the lightest.
    ChangeKind, "kind of change" {
        /// A file is deleted.
        Deleted = "deleted",
        /// A file's content is replaced.
        Overwritten = "overwritten",
        /// A program, a script or a start-up file is written. It also counts under its other kind.
        Executable = "executable",
        /// A symbolic link or an empty folder is removed.
        Unlinked = "unlinked",
        /// A symbolic link is made.
        Linked = "linked",
        /// Permissions or times are set.
        Attributes = "attributes",
        /// A file grows at its end.
        Appended = "appended",
        /// A file is made.
        Created = "created",
        /// A file, a link or a whole folder gets a new path.
        Moved = "moved",
        /// A folder is made.
        Folder = "folder",
    }
}

impl Change {
    /// Its kind. That is never [`ChangeKind::Executable`], which a change is as well.
    pub fn kind(&self) -> ChangeKind {
        match self.action {
            Action::Remove if self.old_size.is_some() => ChangeKind::Deleted,
            Action::Remove => ChangeKind::Unlinked,
            Action::Modify => ChangeKind::Overwritten,
            Action::Link => ChangeKind::Linked,
            Action::Attributes => ChangeKind::Attributes,
            Action::Append => ChangeKind::Appended,
            Action::Create => ChangeKind::Created,
            Action::Move => ChangeKind::Moved,
            Action::Mkdir => ChangeKind::Folder,
        }
    }

    /// Sorts what an approver must not miss to the front.
    pub fn weight(&self) -> (ChangeKind, bool) {
        let kind = self.kind();
        (if self.executable { kind.min(ChangeKind::Executable) } else { kind }, !self.executable)
    }
}

impl Summary {
    pub(super) fn of<'a>(changes: impl Iterator<Item = &'a Change> + Clone) -> Self {
        let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for change in changes.clone() {
            kinds.entry(change.kind()).or_default().push(change);
            if change.executable {
                kinds.entry(ChangeKind::Executable).or_default().push(change);
            }
        }
        let paths = changes.flat_map(|change| [Some(&change.path), change.from.as_ref()]);
        Self {
            root: common_folder(paths.flatten()).unwrap_or_default(),
            groups: kinds.into_iter().map(|(kind, changes)| Group::of(kind, &changes)).collect(),
        }
    }
}

impl Group {
    fn of(kind: ChangeKind, changes: &[&Change]) -> Self {
        let mut counts: BTreeMap<_, usize> = BTreeMap::new();
        for change in changes {
            *counts.entry(folder_of(&change.path)).or_default() += 1;
        }
        let mut folders = Vec::from_iter(counts);
        folders.sort_by_key(|(_, count)| Reverse(*count));
        let loses = matches!(kind, ChangeKind::Deleted | ChangeKind::Overwritten);
        let lost = changes.iter().filter_map(|change| change.old_size).filter(|_| loses);
        let named = changes.iter().filter(|_| changes.len() <= MAX_PATHS);
        let origins = changes.iter().filter_map(|change| change.from.as_ref());
        Self {
            kind,
            count: changes.len(),
            lost_bytes: lost.fold(0, u64::saturating_add),
            paths: named.map(|change| change.path.clone()).collect(),
            other_folders: folders.len().saturating_sub(MAX_FOLDERS),
            folders: (folders.into_iter().take(MAX_FOLDERS))
                .map(|(folder, count)| (folder.display().to_string(), count))
                .collect(),
            from: common_folder(origins).filter(|_| kind == ChangeKind::Moved),
        }
    }
}

fn folder_of(path: &str) -> &Path {
    Path::new(path).parent().unwrap_or(Path::new("/"))
}

fn common_folder<'a>(paths: impl Iterator<Item = &'a String>) -> Option<String> {
    let common = paths.map(|path| folder_of(path)).reduce(|common, folder| {
        common.ancestors().find(|above| folder.starts_with(above)).unwrap_or(Path::new("/"))
    });
    common.map(|folder| folder.display().to_string())
}

//! Showing a change to the person who decides on it.

mod content;
mod diff;
pub(crate) mod row;
mod staged;
mod summary;

use std::fmt;

use jiff::Timestamp;
use neuron_core::text;
use serde::{Deserialize, Serialize};

pub use self::content::is_text;
pub use self::summary::{ChangeKind, Group, Summary};
use crate::metadata::Attributes;

/// A change as people read it. It holds file contents, so it is for approvers alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    /// Counts by kind and folder. The first release stored none.
    #[serde(default)]
    pub summary: Option<Summary>,
    /// By path. When not all fit, the [weightiest](Change::weight) are the ones listed.
    pub changes: Vec<Change>,
    /// How many more there are.
    pub omitted: usize,
    /// How many of those write content.
    #[serde(default)]
    pub omitted_writes: usize,
}

/// What happens at one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// What is done.
    pub action: Action,
    /// The real path, after the change.
    pub path: String,
    /// The path before, if it moves.
    pub from: Option<String>,
    /// The size of the file that is changed, removed or overwritten.
    pub old_size: Option<u64>,
    /// The file's size afterwards.
    pub new_size: Option<u64>,
    /// A unified diff, unescaped; none for binary and very large files, and for plain moves.
    pub diff: Option<String>,
    /// How many lines the whole diff adds and removes, even if it is cut. Both are 0 only if the
    /// content stays the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<LineCounts>,
    /// Why the diff does not show all that changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
    /// Whether it writes a program, a script or a start-up file, or makes a file one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
    /// Which of its two sides are images.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub images: Option<Images>,
    /// The permissions before, if they change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_mode: Option<u32>,
    /// The permissions that are set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_mode: Option<u32>,
    /// The modification time that is set, in RFC 3339 form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<String>,
    /// The access time that is set, in RFC 3339 form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accessed: Option<String>,
    /// Where a new symbolic link points.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link_target: Option<String>,
    /// A consequence that is easy to miss.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// The size of a diff.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineCounts {
    /// The lines that come.
    pub added: usize,
    /// The lines that go.
    pub removed: usize,
}

neuron_core::words! {
    /// Why a diff does not show all of a change.
    Gap, "gap" {
        /// The diff ends early.
        Cut = "cut",
        /// The new text is too large for a diff.
        TooLarge = "too_large",
        /// It is a program that is not text, or it cannot be opened.
        Unreadable = "unreadable",
        /// It is an image, a document or other data that is not text.
        Binary = "binary",
        /// The old content is binary, too large, unreadable or has changed. The new is shown whole.
        OldContent = "old_content",
        /// The text stays the same, in other bytes.
        Encoding = "encoding",
    }
}

/// Which sides of a change [`Ledger::image`](crate::Ledger::image) can give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Images {
    /// The file as it is.
    pub before: bool,
    /// The file as it would be.
    pub after: bool,
}

/// What is done at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// A new file.
    Create,
    /// New content for a file.
    Modify,
    /// More content at a file's end.
    Append,
    /// A file, link or directory under a new path, with its content unchanged.
    Move,
    /// A file, link or empty directory is removed.
    Remove,
    /// A new directory.
    Mkdir,
    /// A new symbolic link.
    Link,
    /// New permissions or times, and nothing else.
    Attributes,
}

impl Preview {
    /// Removes all that comes from the files' content, sizes and permissions.
    pub fn forget_content(&mut self) {
        for change in &mut self.changes {
            (change.diff, change.old_size, change.new_size, change.old_mode) = Default::default();
            (change.lines, change.gap, change.executable, change.images) = Default::default();
        }
        if let Some(Summary { groups, .. }) = &mut self.summary {
            groups.retain(|group| group.kind != ChangeKind::Executable);
            groups.iter_mut().for_each(|group| group.lost_bytes = 0);
        }
    }
}

impl Change {
    /// Whether it writes text or a program that the diff does not show.
    pub fn hides_content(&self) -> bool {
        self.action != Action::Remove
            && matches!(self.gap, Some(Gap::Cut | Gap::TooLarge | Gap::Unreadable))
    }

    pub(crate) fn new(action: Action, path: &str) -> Self {
        Self {
            action,
            path: path.to_owned(),
            from: None,
            old_size: None,
            new_size: None,
            diff: None,
            lines: None,
            gap: None,
            executable: false,
            images: None,
            old_mode: None,
            new_mode: None,
            modified: None,
            accessed: None,
            link_target: None,
            warning: None,
        }
    }

    /// Shows the attributes that are set on an entry which had `old_mode`.
    pub(crate) fn show(&mut self, old_mode: Option<u32>, attributes: &Attributes) {
        let time = |nanos: i64| Some(Timestamp::from_nanosecond(nanos.into()).ok()?.to_string());
        if attributes.mode.is_some() && attributes.mode != old_mode {
            (self.old_mode, self.new_mode) = (old_mode, attributes.mode);
        }
        self.modified = attributes.modified_ns.and_then(time);
        self.accessed = attributes.accessed_ns.and_then(time);
    }

    /// All that the change does besides its action, paths, sizes and diff, in words that are safe
    /// for a terminal.
    pub fn details(&self) -> Vec<String> {
        let mode = self.new_mode.map(|new| match self.old_mode {
            Some(old) => format!("mode {old:03o} -> {new:03o}"),
            None => format!("mode {new:03o}"),
        });
        let details = [
            self.link_target.as_ref().map(|target| format!("links to {}", text::visible(target))),
            mode,
            self.modified.as_ref().map(|time| format!("modified {time}")),
            self.accessed.as_ref().map(|time| format!("accessed {time}")),
            self.warning.clone(),
        ];
        details.into_iter().flatten().collect()
    }
}

/// One line, safe for a terminal.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.action {
            Action::Create => "create ",
            Action::Modify => "modify ",
            Action::Append => "append ",
            Action::Move => "move ",
            Action::Remove => "remove ",
            Action::Mkdir => "mkdir ",
            Action::Link => "link ",
            Action::Attributes => "set ",
        })?;
        if let Some(from) = &self.from {
            write!(f, "{} -> ", text::visible(from))?;
        }
        f.write_str(&text::visible(&self.path))?;
        let sizes = match (self.old_size, self.new_size) {
            (Some(old), Some(new)) => Some(format!("{old} -> {new} bytes")),
            (Some(size), None) | (None, Some(size)) => Some(format!("{size} bytes")),
            (None, None) => None,
        };
        let details: Vec<_> = sizes.into_iter().chain(self.details()).collect();
        if details.is_empty() { Ok(()) } else { write!(f, " ({})", details.join("; ")) }
    }
}

/// Every change with its diff, safe for a terminal.
impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for change in &self.changes {
            writeln!(f, "{change}")?;
            f.write_str(&text::visible_lines(change.diff.as_deref().unwrap_or_default()))?;
        }
        match self.omitted {
            0 => Ok(()),
            omitted => writeln!(f, "and {omitted} more changes"),
        }
    }
}

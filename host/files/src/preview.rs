//! Showing a change to the person who decides on it.

pub(crate) mod diff;
mod staged;

use std::fmt;

use jiff::Timestamp;
use neuron_core::text;
use serde::{Deserialize, Serialize};

use crate::metadata::Attributes;

/// A change as people read it. It holds file contents, so it is for approvers alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    /// By path. When not all fit, those that destroy content are the ones listed.
    pub changes: Vec<Change>,
    /// How many more there are.
    pub omitted: usize,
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

/// The kinds of [`Change`].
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

impl Change {
    pub(crate) fn new(action: Action, path: &str) -> Self {
        Self {
            action,
            path: path.to_owned(),
            from: None,
            old_size: None,
            new_size: None,
            diff: None,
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

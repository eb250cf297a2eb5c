//! Showing a change to the person who decides on it.

use std::collections::HashSet;
use std::fmt;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use neuron_core::{Context, Result, text};
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use crate::changes::{Changes, Placed};
use crate::disk::Disk;
use crate::limits::{MAX_DIFFED_FILE_BYTES, MAX_PREVIEW_CHANGES, MAX_PREVIEW_DIFF_BYTES};
use crate::stamp::{Kind, Stamp};

/// After this, diffs are still right but no longer the shortest.
const DIFF_EFFORT: Duration = Duration::from_secs(1);

/// After reading this much, a preview gives sizes alone.
const MAX_EXAMINED_BYTES: u64 = 128 << 20;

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
}

/// A change, with where to find the two sides of its diff.
struct Row<'a> {
    change: Change,
    old: Option<&'a str>,
    placed: Option<&'a Placed>,
}

impl Changes {
    /// Describes the change: a diff for text, sizes for the rest, and moves as moves.
    pub fn preview(&self) -> Result<Preview> {
        let mut rows = self.rows();
        let omitted = rows.len().saturating_sub(MAX_PREVIEW_CHANGES);
        // A flood of new files must not push a loss out of sight.
        rows.sort_by_key(|row| row.change.old_size.is_none());
        rows.truncate(MAX_PREVIEW_CHANGES);

        let deadline = Instant::now() + DIFF_EFFORT;
        let mut disk = Disk::unguarded();
        let (mut room, mut examined) = (MAX_PREVIEW_DIFF_BYTES, 0);
        let mut changes = Vec::with_capacity(rows.len());
        for mut row in rows {
            let sizes = [row.change.old_size, row.change.new_size].into_iter().flatten();
            if row.change.action != Action::Move {
                examined += sizes.map(|size| size.min(MAX_DIFFED_FILE_BYTES)).sum::<u64>();
            }
            if examined <= MAX_EXAMINED_BYTES {
                let diff = self.diff(&mut disk, &row, deadline)?;
                row.change.diff = diff.map(|diff| fit(diff, &mut room));
            }
            changes.push(row.change);
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Preview { changes, omitted })
    }

    fn rows(&self) -> Vec<Row<'_>> {
        let (taken, placed) = (&self.edits.taken, &self.edits.placed);
        let size =
            |path: &str| taken.get(path).filter(|it| it.kind() == Kind::File).map(|it| it.size);
        let mut shown: HashSet<&str> = (placed.values())
            .filter_map(|what| match what {
                Placed::Written { origin, .. } => origin.as_deref(),
                _ => what.carries(),
            })
            .collect();
        let mut rows = Vec::new();
        for (path, what) in placed {
            let (action, origin, new_size) = match what {
                Placed::Dir { .. } => (Action::Mkdir, None, None),
                Placed::Moved { origin } => (Action::Move, Some(origin), size(origin)),
                Placed::Appended { origin, len, .. } => {
                    (Action::Append, Some(origin), size(origin).map(|size| size + len))
                }
                Placed::Written { origin, len, .. } => {
                    let replaces = origin.is_none() && size(path).is_some() && shown.insert(path);
                    match origin.as_ref().or(replaces.then_some(path)) {
                        None => (Action::Create, None, Some(*len)),
                        origin => (Action::Modify, origin, Some(*len)),
                    }
                }
            };
            let old = origin.filter(|_| action != Action::Move).map(String::as_str);
            let from = origin.filter(|origin| *origin != path).cloned();
            let (path, old_size) = (path.clone(), old.and_then(size));
            let change = Change { action, path, from, old_size, new_size, diff: None };
            rows.push(Row { change, old, placed: Some(what) });
        }
        let removed = taken.keys().filter(|path| !shown.contains(path.as_str())).map(|path| {
            let (action, old_size) = (Action::Remove, size(path));
            let change = Change {
                action,
                path: path.clone(),
                from: None,
                old_size,
                new_size: None,
                diff: None,
            };
            Row { change, old: Some(path), placed: None }
        });
        removed.chain(rows).collect()
    }

    fn diff(&self, disk: &mut Disk, row: &Row, deadline: Instant) -> Result<Option<String>> {
        let Change { action, path, from, old_size, .. } = &row.change;
        let blob = row.placed.and_then(Placed::blob);
        if matches!(action, Action::Move | Action::Mkdir)
            || blob.is_some_and(|(_, len)| len > MAX_DIFFED_FILE_BYTES)
        {
            return Ok(None);
        }
        let mut new = Vec::new();
        if let Some((blob, len)) = blob {
            (self.staging.open_blob(blob).and_then(|file| file.take(len).read_to_end(&mut new)))
                .host_context(|| format!("cannot read what is staged for `{path}`"))?;
        }
        let old =
            row.old.map_or(Some(Vec::new()), |old| read_small(disk, old, &self.edits.taken[old]));
        let (old, note) = match (action, old) {
            (Action::Append, Some(old)) => {
                new.splice(..0, old.iter().copied());
                (old, "")
            }
            (Action::Append, None) => (Vec::new(), " (at its end)"),
            (_, Some(old)) => (old, ""),
            (_, None) => return Ok(None),
        };
        let (Some(old), Some(new)) = (as_text(&old), as_text(&new)) else { return Ok(None) };
        let before = if old_size.is_some() { from.as_ref().unwrap_or(path) } else { "/dev/null" };
        let after = if *action == Action::Remove { "/dev/null" } else { path };
        let diff = TextDiff::configure().deadline(deadline).diff_lines(old, new);
        let after = format!("{}{note}", text::visible(after));
        let diff = diff.unified_diff().header(&text::visible(before), &after).to_string();
        Ok((!diff.is_empty()).then_some(diff))
    }
}

/// The content of a file that is small, readable and still the one that the call saw.
fn read_small(disk: &mut Disk, path: &str, stamp: &Stamp) -> Option<Vec<u8>> {
    let (file, now) = disk.open_to_read(path).ok()?;
    if now.version() != stamp.version() || now.size > MAX_DIFFED_FILE_BYTES {
        return None;
    }
    let mut bytes = vec![0; now.size as usize];
    file.read_exact_at(&mut bytes, 0).ok().map(|()| bytes)
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

/// Cuts a diff to the room that is left, and says so in it.
fn fit(mut diff: String, room: &mut usize) -> String {
    let whole = diff.len();
    if whole > *room {
        diff.truncate(diff.floor_char_boundary(*room));
        diff += &format!("\n\\ {} more bytes of this diff are not shown\n", whole - diff.len());
    }
    *room = room.saturating_sub(whole);
    diff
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
        })?;
        if let Some(from) = &self.from {
            write!(f, "{} -> ", text::visible(from))?;
        }
        f.write_str(&text::visible(&self.path))?;
        match (self.old_size, self.new_size) {
            (Some(old), Some(new)) => write!(f, " ({old} -> {new} bytes)"),
            (Some(size), None) | (None, Some(size)) => write!(f, " ({size} bytes)"),
            (None, None) => Ok(()),
        }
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

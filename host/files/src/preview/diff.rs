//! Choosing the changes that a preview lists, and giving them their diffs within its limits.

use std::io::Read;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, io};

use neuron_core::{Context, Result, text};
use similar::TextDiff;

use super::{Action, Change, Preview};
use crate::disk::Disk;
use crate::limits::{MAX_DIFFED_FILE_BYTES, MAX_PREVIEW_CHANGES, MAX_PREVIEW_DIFF_BYTES};
use crate::stamp::Stamp;

/// After this, diffs are still right but no longer the shortest.
const DIFF_EFFORT: Duration = Duration::from_secs(1);
/// After reading this much, a preview gives sizes alone.
const MAX_EXAMINED_BYTES: u64 = 128 << 20;

/// A change, with where to find the two sides of its diff.
pub(crate) struct Row {
    pub change: Change,
    pub old: Side,
    pub new: Side,
}

pub(crate) enum Side {
    Empty,
    /// The user's file at this path, provided that it still resembles the stamp.
    Disk(String, Stamp),
    /// The first bytes of one of the ledger's own files.
    Kept(PathBuf, u64),
    /// The first bytes of the old side.
    Shortened(u64),
}

impl Row {
    pub fn new(action: Action, path: &str) -> Self {
        Self { change: Change::new(action, path), old: Side::Empty, new: Side::Empty }
    }

    /// The most that making its diff reads.
    fn bytes_to_read(&self) -> u64 {
        let sizes = [&self.old, &self.new].map(|side| match side {
            Side::Disk(_, Stamp { size, .. }) | Side::Kept(_, size) => *size,
            Side::Empty | Side::Shortened(_) => 0,
        });
        sizes.into_iter().map(|size| size.min(MAX_DIFFED_FILE_BYTES)).sum()
    }

    fn diff(&self, disk: &mut Disk, deadline: Instant) -> Result<Option<String>> {
        let Change { action, path, from, old_size, .. } = &self.change;
        let mut read = |side: &Side| {
            side.read(disk).host_context(|| format!("cannot read what is staged for `{path}`"))
        };
        let Some(mut new) = read(&self.new)? else { return Ok(None) };
        let (old, note) = match (action, read(&self.old)?) {
            (Action::Append, Some(old)) => {
                new.splice(..0, old.iter().copied());
                (old, "")
            }
            (Action::Append, None) => (Vec::new(), " (at its end)"),
            (_, Some(old)) => (old, ""),
            (_, None) => return Ok(None),
        };
        if let Side::Shortened(len) = self.new {
            new = old.iter().take(len as usize).copied().collect();
        }
        let (Some(old), Some(new)) = (as_text(&old), as_text(&new)) else { return Ok(None) };
        let before = if old_size.is_some() { from.as_ref().unwrap_or(path) } else { "/dev/null" };
        let after = if *action == Action::Remove { "/dev/null" } else { path };
        let diff = TextDiff::configure().deadline(deadline).diff_lines(old, new);
        let after = format!("{}{note}", text::visible(after));
        let diff = diff.unified_diff().header(&text::visible(before), &after).to_string();
        Ok((!diff.is_empty()).then_some(diff))
    }
}

impl Side {
    /// None if it is too large, or a file of the user's that is unreadable or has changed.
    fn read(&self, disk: &mut Disk) -> io::Result<Option<Vec<u8>>> {
        let start = |file: fs::File, len| {
            let mut bytes = Vec::new();
            file.take(len).read_to_end(&mut bytes).map(|_| bytes)
        };
        match self {
            Self::Empty | Self::Shortened(_) => Ok(Some(Vec::new())),
            Self::Disk(_, Stamp { size, .. }) | Self::Kept(_, size)
                if *size > MAX_DIFFED_FILE_BYTES =>
            {
                Ok(None)
            }
            Self::Disk(path, stamp) => Ok((disk.open_to_read(path).ok())
                .filter(|(_, now)| now.resembles(stamp))
                .and_then(|(file, now)| start(file, now.size).ok())),
            Self::Kept(path, len) => match fs::File::open(path) {
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(None),
                file => start(file?, *len).map(Some),
            },
        }
    }
}

impl Preview {
    pub(crate) fn of(mut rows: Vec<Row>) -> Result<Self> {
        let omitted = rows.len().saturating_sub(MAX_PREVIEW_CHANGES);
        // A flood of new files must not push a loss, a link or a change of mode out of sight.
        rows.sort_by_key(|Row { change, .. }| {
            let is_notable = change.old_mode.is_some() || change.link_target.is_some();
            (change.old_size.is_none(), !is_notable)
        });
        rows.truncate(MAX_PREVIEW_CHANGES);
        // Small files come first, so that a large one cannot use up the room for their diffs.
        rows.sort_by_key(Row::bytes_to_read);

        let deadline = Instant::now() + DIFF_EFFORT;
        let mut disk = Disk::unguarded();
        let (mut room, mut examined) = (MAX_PREVIEW_DIFF_BYTES, 0);
        let mut changes = Vec::with_capacity(rows.len());
        for mut row in rows {
            examined += row.bytes_to_read();
            if examined <= MAX_EXAMINED_BYTES {
                row.change.diff = row.diff(&mut disk, deadline)?.map(|diff| fit(diff, &mut room));
            }
            changes.push(row.change);
        }
        changes.sort_by(|a, b| {
            (&a.path, a.action != Action::Remove).cmp(&(&b.path, b.action != Action::Remove))
        });
        Ok(Self { changes, omitted })
    }
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

/// Cuts a diff to the whole lines that fit the room left, and says so in it.
fn fit(mut diff: String, room: &mut usize) -> String {
    let whole = diff.len();
    if whole > *room {
        let last_break = diff.as_bytes()[..*room].iter().rposition(|byte| *byte == b'\n');
        diff.truncate(last_break.map_or(0, |at| at + 1));
        diff += &format!("\\ {} more bytes of this diff are not shown\n", whole - diff.len());
    }
    *room = room.saturating_sub(whole);
    diff
}

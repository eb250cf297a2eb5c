//! Choosing the changes that a preview lists, and giving them their diffs within its limits.

use std::time::{Duration, Instant};

use neuron_core::{Context, Result, text};
use similar::{DiffTag, TextDiff};

use super::content::{self, HEAD_BYTES};
use super::row::{Row, Side};
use super::{Action, Change, Gap, Images, LineCounts, Preview, Summary};
use crate::disk::Disk;
use crate::limits::{MAX_IMAGE_BYTES, PreviewLimits};

/// After this, diffs are still right but no longer the shortest.
const DIFF_EFFORT: Duration = Duration::from_secs(1);

/// What is left for the diffs of a preview.
struct Budget {
    file_bytes: u64,
    diff_bytes: usize,
    read_bytes: u64,
    deadline: Instant,
}

impl Preview {
    pub(crate) fn of(mut rows: Vec<Row>, limits: PreviewLimits) -> Result<Self> {
        rows.iter_mut().for_each(Row::judge_by_name);
        // A flood of new files must not push a loss or a program out of sight.
        rows.sort_by_key(|row| row.change.weight());
        let unlisted = rows.split_off(rows.len().min(limits.changes));
        // Small files come first, so that a large one cannot use up the room for their diffs.
        rows.sort_by_key(|row| row.old.size().saturating_add(row.new.size()));

        let deadline = Instant::now() + DIFF_EFFORT;
        let PreviewLimits { file_bytes, diff_bytes, read_bytes, .. } = limits;
        let budget = || Budget { file_bytes, diff_bytes, read_bytes, deadline };
        // What is deleted never takes room from what is written.
        let (mut written, mut deleted, mut disk) = (budget(), budget(), Disk::unguarded());
        for row in &mut rows {
            let budget =
                if row.change.action == Action::Remove { &mut deleted } else { &mut written };
            row.examine(&mut disk, budget)
                .host_context(|| format!("cannot read what is staged for `{}`", row.change.path))?;
        }
        let mut changes: Vec<_> = rows.into_iter().map(|row| row.change).collect();
        changes.sort_by(|a, b| {
            (&a.path, a.action != Action::Remove).cmp(&(&b.path, b.action != Action::Remove))
        });
        let all = changes.iter().chain(unlisted.iter().map(|row| &row.change));
        Ok(Self {
            summary: Some(Summary::of(all)),
            omitted: unlisted.len(),
            omitted_writes: unlisted.iter().filter(|row| row.new.size() > 0).count(),
            changes,
        })
    }
}

impl Row {
    /// Marks what its name or its new permissions make executable.
    fn judge_by_name(&mut self) {
        let Change { action, path, from, old_mode, new_mode, .. } = &self.change;
        let may_run = |mode: &Option<u32>| mode.is_some_and(|mode| mode & 0o100 != 0);
        let gains_mode = may_run(new_mode) && !may_run(old_mode);
        let is_named = content::is_named_like_program(path);
        self.change.executable = match action {
            Action::Remove | Action::Mkdir => false,
            Action::Attributes => gains_mode,
            // Moving a script without renaming it creates no new executable.
            Action::Move => {
                gains_mode || (is_named && !from.as_deref().is_some_and(same_name(path)))
            }
            Action::Create | Action::Modify | Action::Append | Action::Link => {
                gains_mode || is_named
            }
        };
    }

    /// Gives the change its diff, or the reason why it has none.
    fn examine(&mut self, disk: &mut Disk, budget: &mut Budget) -> std::io::Result<()> {
        if self.old.size() == 0 && self.new.size() == 0 {
            return Ok(());
        }
        let Self { change, old, new } = self;
        let (appends, removes) = (change.action == Action::Append, change.action == Action::Remove);
        let old_head = old.read(disk, HEAD_BYTES)?;
        let Some(new_head) = new.read(disk, HEAD_BYTES)? else {
            change.gap = Some(Gap::Unreadable);
            return Ok(());
        };
        let is_image = |side: &Side, head: &[u8]| {
            side.size() <= MAX_IMAGE_BYTES && neuron_core::Image::type_of(head).is_some()
        };
        let images = Images {
            before: old_head.as_ref().is_some_and(|head| is_image(old, head)),
            after: !appends && is_image(new, &new_head),
        };
        change.images = (images.before || images.after).then_some(images);
        let start = old_head.as_ref().filter(|_| appends).unwrap_or(&new_head);
        // Some file systems give every file the execute bit, so on an image or a document it means
        // nothing.
        let keeps_mode = old.may_run() && change.new_mode.is_none() && !content::is_document(start);
        change.executable |= !removes && (keeps_mode || content::starts_like_program(start));

        let old_is_text = old_head.as_deref().is_some_and(content::is_text);
        let should_be_text = !change.executable
            && !images.after
            && (content::is_named_like_text(&change.path) || (old_is_text && old.size() > 0));
        if !content::is_text(&new_head) && !should_be_text {
            change.gap = Some(if change.executable { Gap::Unreadable } else { Gap::Binary });
            return Ok(());
        }
        if new.size() > budget.file_bytes.min(budget.read_bytes) {
            change.gap = Some(Gap::TooLarge);
            return Ok(());
        }
        budget.read_bytes -= new.size();
        let mut new_bytes = new.read(disk, u64::MAX)?.unwrap_or_default();
        let fits = old_is_text && old.size() <= budget.file_bytes.min(budget.read_bytes);
        let old_bytes = if fits { old.read(disk, u64::MAX)? } else { None };
        match (&old_bytes, &*new) {
            (Some(old), Side::Shortened(len)) => new_bytes.extend(old.iter().take(*len as usize)),
            (Some(old), _) if appends => drop(new_bytes.splice(..0, old.iter().copied())),
            (Some(_), _) => {}
            (None, _) if removes && old_head.is_some() && !old_is_text => {
                change.gap = Some(Gap::Binary);
            }
            (None, _) => change.gap = Some(Gap::OldContent),
        }
        budget.read_bytes -= if old_bytes.is_some() { old.size() } else { 0 };
        change.compare(&old_bytes.unwrap_or_default(), &new_bytes, budget.deadline);
        change.fit(&mut budget.diff_bytes);
        Ok(())
    }
}

impl Change {
    /// The change from one version of a text to another, neither of which need be on the disk.
    pub fn between(path: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> Self {
        let action = match (old, new) {
            (None, _) => Action::Create,
            (_, None) => Action::Remove,
            _ => Action::Modify,
        };
        let [old_size, new_size] = [old, new].map(|bytes| bytes.map(|bytes| bytes.len() as u64));
        let mut change = Self { old_size, new_size, ..Self::new(action, path) };
        let deadline = Instant::now() + DIFF_EFFORT / 10;
        change.compare(old.unwrap_or_default(), new.unwrap_or_default(), deadline);
        change
    }

    fn compare(&mut self, old: &[u8], new: &[u8], deadline: Instant) {
        let (old_text, new_text) = (content::as_text(old), content::as_text(new));
        if old_text == new_text {
            if self.gap.is_none() {
                self.gap = (old != new).then_some(Gap::Encoding);
                self.lines = (old == new).then(LineCounts::default);
            }
            return;
        }
        let diff = TextDiff::configure().deadline(deadline).diff_lines(&*old_text, &*new_text);
        let mut lines = LineCounts::default();
        for edit in diff.ops().iter().filter(|edit| edit.tag() != DiffTag::Equal) {
            lines.added += edit.new_range().len();
            lines.removed += edit.old_range().len();
        }
        // Without the old content, nobody knows how many lines go.
        self.lines = self.gap.is_none().then_some(lines);
        let Self { action, path, from, old_size, .. } = &*self;
        let before = if old_size.is_some() { from.as_ref().unwrap_or(path) } else { "/dev/null" };
        let after = if *action == Action::Remove { "/dev/null" } else { path };
        let (before, after) = (text::visible(before), text::visible(after));
        self.diff = Some(diff.unified_diff().header(&before, &after).to_string());
    }

    /// Cuts the diff to the whole lines that fit the room left, and says so in it.
    fn fit(&mut self, room: &mut usize) {
        let Some(diff) = &mut self.diff else { return };
        let whole = diff.len();
        if whole > *room {
            let last_break = diff.as_bytes()[..*room].iter().rposition(|byte| *byte == b'\n');
            diff.truncate(last_break.map_or(0, |at| at + 1));
            *diff += &format!("\\ {} more bytes of this diff are not shown\n", whole - diff.len());
            diff.shrink_to_fit();
            self.gap = Some(Gap::Cut);
        }
        *room = room.saturating_sub(whole);
    }
}

/// Whether a path has the same file name as `path`, and was as executable by its name.
fn same_name(path: &str) -> impl Fn(&str) -> bool {
    move |from| {
        from.rsplit('/').next() == path.rsplit('/').next() && content::is_named_like_program(from)
    }
}

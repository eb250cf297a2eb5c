//! What a person is shown of a change to files, and how risky it is.

use std::path::Path;

use neuron_files::limits::MAX_UNDO_BYTES;
use neuron_files::{Action, Change, ChangeKind, Gap, Group, LineCounts, Preview, Summary};
use neuron_policy::{Language, Risk};

use super::display::{Block, BlockKind, Display, Line, Section, SectionKind, Tone};
use super::words::Words;

/// A change is of high risk from this many deleted files,
const MANY_DELETED: usize = 20;
/// this many overwritten files,
const MANY_OVERWRITTEN: usize = 100;
/// or this many bytes lost in either way.
const MANY_BYTES: u64 = 100 << 20;
/// The most of a path that a line of the summary shows.
const MAX_PATH_CHARS: usize = 60;

/// Risk follows from what would be lost, or could run later.
pub(super) fn risk(summary: &Summary) -> Risk {
    let of_group = |group: &Group| match group.kind {
        ChangeKind::Deleted if group.count >= MANY_DELETED => Risk::High,
        ChangeKind::Overwritten if group.count >= MANY_OVERWRITTEN => Risk::High,
        _ if lost_bytes(summary) >= MANY_BYTES => Risk::High,
        kind if kind <= ChangeKind::Attributes => Risk::Medium,
        _ => Risk::Low,
    };
    summary.groups.iter().map(of_group).max().unwrap_or(Risk::Low)
}

fn lost_bytes(summary: &Summary) -> u64 {
    summary.groups.iter().map(|group| group.lost_bytes).fold(0, u64::saturating_add)
}

impl Display {
    /// The display of what a dry run would change.
    pub fn of_changes(preview: &Preview, language: Language) -> Self {
        let mut display = Self::default();
        display.add_changes(preview, Words(language));
        display
    }

    pub(super) fn add_changes(&mut self, preview: &Preview, words: Words) {
        if let Some(summary) = &preview.summary {
            self.summary.push(Tone::Plain.line(match summary.groups.is_empty() {
                true => words.say("changes.none"),
                false => words.fill("changes.root", &[("folder", &summary.root)]),
            }));
            let groups = summary.groups.iter();
            self.summary.extend(groups.map(|group| count_line(group, &summary.root, words)));
            if lost_bytes(summary) > MAX_UNDO_BYTES {
                self.summary.push(Tone::Bad.line(words.say("undo.brief")));
            }
        }
        if preview.omitted > 0 {
            self.summary.push(Tone::Plain.line(words.count("changes.omitted", preview.omitted)));
        }
        let mut changes = Vec::from_iter(&preview.changes);
        changes.sort_by_key(|change| change.weight());
        self.sections.extend(changes.into_iter().map(|change| section(change, words)));
    }
}

/// What a yes would write although the preview does not show it.
pub(super) fn hidden(preview: &Preview, words: Words) -> Vec<String> {
    let hiding = preview.changes.iter().filter(|change| change.hides_content());
    let (unreadable, cut): (Vec<_>, Vec<_>) =
        hiding.partition(|change| change.gap == Some(Gap::Unreadable));
    let mut hidden = Vec::new();
    for (key, changes) in [("hidden.unreadable", unreadable), ("hidden.cut", cut)] {
        let paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
        hidden.extend((!paths.is_empty()).then(|| words.list(key, &paths)));
    }
    let omitted = preview.omitted_writes;
    hidden.extend((omitted > 0).then(|| words.count("hidden.omitted", omitted)));
    hidden
}

/// Whether wider limits could show more.
pub(super) fn has_more(preview: &Preview) -> bool {
    let is_limited = |gap| matches!(gap, Gap::Cut | Gap::TooLarge | Gap::OldContent);
    preview.omitted > 0 || preview.changes.iter().any(|change| change.gap.is_some_and(is_limited))
}

fn tone(kind: ChangeKind) -> Tone {
    match kind {
        ChangeKind::Deleted => Tone::Bad,
        kind if kind <= ChangeKind::Attributes => Tone::Warn,
        _ => Tone::Plain,
    }
}

/// Such as "Deleted: 200 (1.2 MiB), in logs (150), cache (50)".
fn count_line(group: &Group, root: &str, words: Words) -> Line {
    let short = |path: &str| {
        let within = Path::new(path).strip_prefix(root).map_or(path.into(), Path::to_string_lossy);
        // The end of a path says more than its start.
        match within.char_indices().rev().nth(MAX_PATH_CHARS) {
            Some((at, _)) => format!("…{}", &within[at..]),
            None if within.is_empty() => words.say("changes.here"),
            None => within.into_owned(),
        }
    };
    let folders = group.folders.iter().map(|(folder, count)| match *count == group.count {
        true => short(folder),
        false => format!("{} ({})", short(folder), words.number(*count)),
    });
    let mut folders = folders.collect::<Vec<_>>().join(", ");
    if group.other_folders > 0 {
        let count = words.number(group.other_folders);
        folders = words.fill("changes.more_folders", &[("folders", &folders), ("count", &count)]);
    }
    let place = match &group.from {
        _ if !group.paths.is_empty() => {
            group.paths.iter().map(|path| short(path)).collect::<Vec<_>>().join(", ")
        }
        Some(from) => {
            words.fill("changes.between", &[("from", &short(from)), ("folders", &folders)])
        }
        None => words.fill("changes.in", &[("folders", &folders)]),
    };
    let mut text = words.number(group.count);
    text.extend((group.lost_bytes > 0).then(|| format!(" ({})", words.bytes(group.lost_bytes))));
    let label = Some(words.say(&format!("kind.{}", group.kind)));
    Line { tone: tone(group.kind), label, text: format!("{text} · {place}") }
}

pub(super) fn section(change: &Change, words: Words) -> Section {
    let action = match change.action {
        Action::Create => "action.create",
        Action::Modify => "action.modify",
        Action::Append => "action.append",
        Action::Move => "action.move",
        Action::Remove => "action.remove",
        Action::Mkdir => "action.mkdir",
        Action::Link => "action.link",
        Action::Attributes => "action.attributes",
    };
    let mut labels = vec![tone(change.kind()).line(words.say(action))];
    labels.extend(change.executable.then(|| Tone::Warn.line(words.say("kind.executable"))));
    let sizes = [change.old_size, change.new_size].into_iter().flatten();
    let mut amounts = sizes.map(|size| words.bytes(size)).collect::<Vec<_>>().join(" → ");
    if let Some(LineCounts { added, removed }) = change.lines.filter(|_| change.diff.is_some()) {
        amounts += &format!(", +{} −{}", words.number(added), words.number(removed));
    }
    Section {
        labels,
        from: change.from.clone(),
        amounts,
        notes: notes(change, words),
        blocks: blocks(change.diff.as_deref().unwrap_or_default(), words),
        images: change.images,
        ..Section::new(SectionKind::Change, &change.path)
    }
}

fn notes(change: &Change, words: Words) -> Vec<Line> {
    let mode = change.new_mode.map(|new| match change.old_mode {
        Some(old) => format!("{old:03o} -> {new:03o}"),
        None => format!("{new:03o}"),
    });
    let details = [
        ("detail.link", "target", &change.link_target),
        ("detail.mode", "mode", &mode),
        ("detail.modified", "time", &change.modified),
        ("detail.accessed", "time", &change.accessed),
    ];
    let mut notes = Vec::from_iter(details.into_iter().filter_map(|(key, slot, value)| {
        Some(Tone::Plain.line(words.fill(key, &[(slot, value.as_deref()?)])))
    }));
    notes.extend(change.warning.as_ref().map(|_| Tone::Warn.line(words.say("detail.hard_links"))));
    if change.lines == Some(LineCounts::default()) {
        notes.push(Tone::Plain.line(words.say("detail.same")));
    }
    // A cut is marked where the diff ends.
    if let Some(gap) = change.gap.filter(|gap| *gap != Gap::Cut) {
        let tone = if change.hides_content() { Tone::Warn } else { Tone::Plain };
        notes.push(tone.line(words.say(&format!("gap.{gap}"))));
    }
    notes
}

/// The lines of a unified diff, without the two that name its file.
fn blocks(diff: &str, words: Words) -> Vec<Block> {
    let (mut blocks, mut old, mut new) = (Vec::<Block>::new(), 0, 0);
    for line in lines(diff).skip_while(|line| !line.starts_with(['@', '\\'])) {
        let (kind, old_line, new_line) = match line.chars().next() {
            Some('+') => (BlockKind::Added, None, Some(new)),
            Some('-') => (BlockKind::Removed, Some(old), None),
            Some(' ') => (BlockKind::Same, Some(old), Some(new)),
            Some('@') => {
                let start = |sign| line.split(sign).nth(1)?.split([',', ' ']).next()?.parse().ok();
                (old, new) = (start('-').unwrap_or(0_usize), start('+').unwrap_or(0_usize));
                blocks.push(Block::new(BlockKind::Remark, line.to_owned()));
                continue;
            }
            _ => {
                blocks.push(match line.starts_with("\\ No newline") {
                    true => Block::new(BlockKind::Remark, words.say("diff.no_newline")),
                    false => Block::new(BlockKind::Cut, words.say("gap.cut")),
                });
                continue;
            }
        };
        old += usize::from(old_line.is_some());
        new += usize::from(new_line.is_some());
        match blocks.last_mut().filter(|last| last.kind == kind) {
            Some(last) => last.text.extend(["\n", line]),
            None => blocks.push(Block { kind, old_line, new_line, text: line.to_owned() }),
        }
    }
    blocks
}

/// Lines without their line feeds. A lone carriage return ends one too, as it does for a diff and
/// for Python, and stays at its end.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let end = match rest.find(['\r', '\n']) {
            Some(at) if rest[at..].starts_with("\r\n") => at + 2,
            Some(at) => at + 1,
            None => rest.len(),
        };
        let line;
        (line, rest) = rest.split_at(end);
        (!line.is_empty()).then(|| line.strip_suffix('\n').unwrap_or(line))
    })
}

//! A display as plain text, for a terminal, an MCP client or a chat.

use std::borrow::Cow;

use neuron_core::text::{excerpt, visible, visible_lines};
use neuron_policy::Language;

use super::display::{Block, BlockKind, Display, Line, Section, SectionKind, Tone};
use super::words::Words;

/// Starts each line that a neuron or an agent wrote, so that none can pass for the host's words.
const QUOTE: &str = "│ ";
/// The width at which a line is taken to wrap.
const COLUMNS: usize = 80;
/// Details of up to this many rows are shown whole.
const MAX_UNFOLDED_ROWS: usize = 32;
/// Of longer details, this many rows are shown.
const SAMPLE_ROWS: usize = 12;

/// How much of a display is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The summary alone.
    Summary,
    /// The summary with short details, or with a sample of long ones.
    Screen,
    /// Everything.
    All,
}

impl Display {
    /// Gives `write` each line, with nothing invisible in it. True if any line was folded away.
    pub fn write_lines(
        &self,
        extent: Extent,
        language: Language,
        mut write: impl FnMut(Tone, &str),
    ) -> bool {
        if !self.title.is_empty() {
            write(Tone::Plain, &visible(&self.title));
        }
        if let Some(tone) = self.stakes.iter().map(|line| line.tone).max() {
            let stakes: Vec<_> = self.stakes.iter().map(|line| &*line.text).collect();
            write(tone, &stakes.join(" · "));
        }
        for Line { tone, label, text } in &self.summary {
            let label = label.as_ref().map(|label| format!("  {label}: ")).unwrap_or_default();
            write(*tone, &visible(&(label + text)));
        }
        let all = || self.sections.iter().flat_map(|section| section.lines(|_| true));
        let rows = all().take(MAX_UNFOLDED_ROWS + 1).map(|(_, line)| line.len() / COLUMNS + 1);
        let is_short = rows.sum::<usize>() <= MAX_UNFOLDED_ROWS;
        if extent == Extent::All
            || self.sections.is_empty()
            || (extent == Extent::Screen && is_short)
        {
            all().enumerate().for_each(|(index, (tone, line))| {
                if index == 0 {
                    write(Tone::Plain, "");
                }
                write(tone, &visible_lines(&line));
            });
            return false;
        }
        let samples = if extent == Extent::Screen { self.samples() } else { Vec::new() };
        let mut shown = 0;
        for section in &samples {
            for (tone, line) in section.lines(is_new).take(SAMPLE_ROWS / samples.len()) {
                let start = excerpt(&line, 2 * COLUMNS);
                shown += usize::from(start.len() == line.len());
                write(tone, &visible_lines(&start));
            }
        }
        write(Tone::Warn, &Words(language).count("folded", all().count() - shown));
        true
    }

    /// As [`Display::write_lines`], without the tones.
    pub fn text(&self, extent: Extent, language: Language) -> String {
        let mut text = String::new();
        self.write_lines(extent, language, |_, line| text.extend([line, "\n"]));
        text
    }

    /// The first few sections that have new content, so that a long one hides no other.
    fn samples(&self) -> Vec<&Section> {
        let first = |(kind, count)| {
            let of_kind = self.sections.iter().filter(move |section| section.kind == kind);
            of_kind.filter(|section| section.blocks.iter().any(is_new)).take(count)
        };
        // Once there is a change, its code has run, and what matters is the change.
        let shares = match self.sections.iter().any(|it| it.kind == SectionKind::Change) {
            true => vec![(SectionKind::Change, 3)],
            false => vec![(SectionKind::Source, 2), (SectionKind::Input, 1)],
        };
        shares.into_iter().flat_map(first).collect()
    }
}

fn is_new(block: &Block) -> bool {
    matches!(block.kind, BlockKind::Text | BlockKind::Added)
}

impl Section {
    /// Its heading, its notes, and the lines of those blocks that are `wanted`.
    fn lines(&self, wanted: fn(&Block) -> bool) -> impl Iterator<Item = (Tone, Cow<'_, str>)> {
        let labels: Vec<_> = self.labels.iter().map(|label| &*label.text).collect();
        let mut heading = if labels.is_empty() { String::new() } else { labels.join(", ") + ": " };
        heading.extend(self.from.as_ref().map(|from| format!("{from} → ")));
        heading += &self.name;
        if !self.amounts.is_empty() {
            heading += &format!(" ({})", self.amounts);
        } else if !self.notes.is_empty() || !self.blocks.is_empty() {
            heading += ":";
        }
        let heading = (Tone::Plain, Cow::Owned(visible(&heading).into_owned()));
        let notes =
            self.notes.iter().map(|note| (note.tone, format!("  {}", visible(&note.text)).into()));
        let content = self.blocks.iter().filter(move |block| wanted(block)).flat_map(|block| {
            let (tone, start) = match block.kind {
                BlockKind::Text | BlockKind::Same => (Tone::Plain, QUOTE),
                BlockKind::Added => (Tone::Good, QUOTE),
                BlockKind::Removed => (Tone::Bad, QUOTE),
                BlockKind::Remark => (Tone::Plain, "  "),
                BlockKind::Cut => (Tone::Warn, "  "),
            };
            block.text.split('\n').map(move |line| (tone, [start, line].concat().into()))
        });
        [heading].into_iter().chain(notes).chain(content)
    }
}

//! What a person is shown, as data that every channel draws in its own way.

use neuron_files::Images;
use serde::Serialize;

/// A proposal or a dry run in a person's language: one screen of summary, then the details.
///
/// Names and content are as they were written, so whoever draws them must escape them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Display {
    /// Who wants what.
    pub title: String,
    /// The risk, and what can be undone.
    pub stakes: Vec<Line>,
    /// The rest of the first screen, the weightiest first.
    pub summary: Vec<Line>,
    /// The details, the weightiest first.
    pub sections: Vec<Section>,
}

/// Something that the host says.
#[derive(Clone, Debug, Serialize)]
pub struct Line {
    /// How it should stand out.
    pub tone: Tone,
    /// What it is about, if it is one of a table of counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The words.
    pub text: String,
}

neuron_core::words! {
    /// How a line should stand out.
    Tone, "tone" {
        /// Not at all.
        Plain = "plain",
        /// Nothing is lost, or a line is added.
        Good = "good",
        /// It deserves a look.
        Warn = "warn",
        /// Something is lost, or cannot be taken back.
        Bad = "bad",
    }
}

/// One changed path, source file, input or list.
#[derive(Clone, Debug, Serialize)]
pub struct Section {
    /// Which of those it is.
    pub kind: SectionKind,
    /// What happens to it, such as "Deleted".
    pub labels: Vec<Line>,
    /// Its path or name.
    pub name: String,
    /// Its path before a move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Its sizes, and the lines that it gains and loses.
    pub amounts: String,
    /// What else changes, and what is masked or not shown.
    pub notes: Vec<Line>,
    /// Its content.
    pub blocks: Vec<Block>,
    /// The sides that [`Caller::review_image`](crate::Caller::review_image) gives for its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images: Option<Images>,
}

neuron_core::words! {
    /// What a section holds.
    SectionKind, "kind of section" {
        /// A change to one of the person's files.
        Change = "change",
        /// A file of a neuron or a script.
        Source = "source",
        /// A call's input.
        Input = "input",
        /// A list that is too long for the summary.
        List = "list",
    }
}

/// Consecutive lines of one kind.
#[derive(Clone, Debug, Serialize)]
pub struct Block {
    /// What they are.
    pub kind: BlockKind,
    /// The number of the first in the old file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_line: Option<usize>,
    /// The number of the first in the new file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_line: Option<usize>,
    /// The lines, with a line feed between each two. Those of a diff start with their sign.
    pub text: String,
}

neuron_core::words! {
    /// What the lines of a block are.
    BlockKind, "kind of block" {
        /// Lines of a source, an input or a list.
        Text = "text",
        /// Lines that a diff keeps.
        Same = "same",
        /// Lines that a diff adds.
        Added = "added",
        /// Lines that a diff removes.
        Removed = "removed",
        /// The host's remark between lines, such as where a hunk starts.
        Remark = "remark",
        /// The host's mark where a diff is cut.
        Cut = "cut",
    }
}

impl Tone {
    pub(super) fn line(self, text: impl Into<String>) -> Line {
        Line { tone: self, label: None, text: text.into() }
    }
}

impl Section {
    pub(super) fn new(kind: SectionKind, name: impl Into<String>) -> Self {
        let (labels, from, amounts, notes, blocks, images) = Default::default();
        Self { kind, name: name.into(), labels, from, amounts, notes, blocks, images }
    }

    pub(super) fn with_text(mut self, text: String, first_line: Option<usize>) -> Self {
        self.blocks.push(Block { new_line: first_line, ..Block::new(BlockKind::Text, text) });
        self
    }
}

impl Block {
    pub(super) fn new(kind: BlockKind, text: String) -> Self {
        Self { kind, old_line: None, new_line: None, text }
    }
}

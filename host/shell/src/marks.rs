//! Text that is only partly known.
//!
//! Expanded words, variables and the output of commands are plain strings in which Unicode
//! noncharacters mark what is special, such as a "hole" that is known only at run time. So a mark
//! survives pipes, `eval` and nested shells unaided.

/// Text that is known only at run time.
pub(crate) const HOLE: char = '\u{FDD0}';
/// A hole that the network fills.
pub(crate) const DOWNLOAD: char = '\u{FDD1}';
/// An unquoted `*`.
pub(crate) const STAR: char = '\u{FDD2}';
/// An unquoted `?`.
pub(crate) const ANY: char = '\u{FDD3}';
/// An unquoted `[` that opens a class.
pub(crate) const CLASS: char = '\u{FDD4}';
/// Separates the elements of an array.
pub(crate) const NEXT: char = '\u{FDD5}';

/// `$NEURON_WORKSPACE`: a hole, but one whose meaning is known.
pub(crate) const WORKSPACE: &str = "\u{FDD0}workspace";

pub(crate) const HOLES: [char; 2] = [HOLE, DOWNLOAD];
pub(crate) const GLOBS: [char; 3] = [STAR, ANY, CLASS];

pub(crate) fn is_mark(c: char) -> bool {
    (HOLE..=NEXT).contains(&c)
}

/// What becomes of `text` in a transformation that is not followed.
pub(crate) fn hole_for(text: &str) -> String {
    if text.contains(DOWNLOAD) { DOWNLOAD } else { HOLE }.to_string()
}

/// Makes the wildcards of unquoted text active.
pub(crate) fn globbed(c: char) -> char {
    match c {
        '*' => STAR,
        '?' => ANY,
        '[' => CLASS,
        c => c,
    }
}

/// The text for people and rules, with `…` for each hole.
pub(crate) fn plain(text: &str) -> String {
    let plain = |c| match c {
        HOLE | DOWNLOAD => '…',
        STAR => '*',
        ANY => '?',
        CLASS => '[',
        NEXT => ' ',
        c => c,
    };
    text.chars().map(plain).collect()
}

/// Whether `word` is in a space-separated `list`.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

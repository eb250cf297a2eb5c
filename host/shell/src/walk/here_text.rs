//! `"$(cat <<'EOF' … EOF)"`, which is how coding agents write an argument of several lines.

use crate::syntax::{Node, Redirect, RedirectKind, Simple, bare};

/// Whether `commands` are one bare `cat` of a here-document, and so print exactly `printed`.
///
/// Whatever is unknown inside the document, and any `cat` other than the system's, makes the
/// command as a whole not literal by itself.
pub(super) fn is_certain(commands: &Node, printed: &str) -> bool {
    match commands {
        Node::Sequence(nodes) => matches!(&nodes[..], [only] if is_certain(only, printed)),
        Node::Chain(first, links) => links.is_empty() && is_certain(first, printed),
        Node::Pipeline(stages) => matches!(&stages[..], [only] if is_certain(only, printed)),
        Node::Simple(Simple { assignments, words, redirects }) => {
            assignments.is_empty()
                && matches!(&words[..], [program] if bare(program) == Some("cat"))
                && matches!(
                    &redirects[..],
                    [Redirect { kind: RedirectKind::Text, is_standard: true, .. }]
                )
                && !escapes_in_old_bash(printed)
        }
        _ => false,
    }
}

/// bash 3.2, which macOS ships, ends a substitution at the first unmatched `)`, even inside a
/// here-document. What follows is then inside the outer quotes, where it could leave or expand.
fn escapes_in_old_bash(text: &str) -> bool {
    let (mut depth, mut quote, mut in_comment) = (0_usize, None, false);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None | Some('"' | '`'), '\\') => _ = chars.next(),
            (Some(open), _) => quote = Some(open).filter(|open| *open != c),
            (None, '#') => in_comment = true,
            (None, '\n') => in_comment = false,
            (None, '\'' | '"' | '`') if !in_comment => quote = Some(c),
            (None, '(') if !in_comment => depth += 1,
            (None, ')') if depth > 0 => depth -= 1,
            (None, ')') => return chars.as_str().contains(['"', '$', '`']),
            _ => {}
        }
    }
    false
}

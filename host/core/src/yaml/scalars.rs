//! Makes the parser read untyped numbers as YAML 1.2 does.
//!
//! Left alone, it takes `010` for the float 10.0 and `2027_01` for 202701. Its options for these
//! would also refuse `fuel: 1_000_000`, where a number is expected. So the few scalars that it
//! would misread are respelled before it sees them.

use std::borrow::Cow;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::MAX_DEPTH;

/// A list or a map that has been opened.
struct Level {
    is_map: bool,
    /// Keys and values so far.
    nodes: usize,
    is_untyped: bool,
    /// Whether the last key opened untyped data.
    key_is_untyped: bool,
}

/// The source, with the values beneath any of `untyped_keys` respelled. Lines keep their numbers.
pub(super) fn respell<'a>(source: &'a str, untyped_keys: &[&str]) -> Cow<'a, str> {
    let mut words = source.split(|c: char| c.is_whitespace() || ",:[]{}".contains(c));
    if untyped_keys.is_empty() || words.all(|word| spelling(word).is_none()) {
        return source.into();
    }
    let (mut respelled, mut copied) = (String::new(), 0);
    let mut levels: Vec<Level> = Vec::new();
    // The real parse reports a syntax error, or nesting that is too deep.
    for (event, span) in Parser::new_from_str(source).map_while(Result::ok) {
        let parent = levels.last();
        let is_key = parent.is_some_and(|level| level.is_map && level.nodes % 2 == 0);
        let is_untyped = parent.is_some_and(|level| level.is_untyped || level.key_is_untyped);
        match &event {
            Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                if levels.len() > MAX_DEPTH {
                    break;
                }
                let is_map = matches!(event, Event::MappingStart { .. });
                levels.push(Level { is_map, nodes: 0, is_untyped, key_is_untyped: false });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => drop(levels.pop()),
            Event::Scalar { value, .. } if is_key => {
                if let Some(level) = levels.last_mut() {
                    level.key_is_untyped = untyped_keys.contains(&value.as_ref());
                }
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag: None, .. }
                if is_untyped =>
            {
                if let (Some(spelling), Some(range)) = (spelling(value), span.byte_range())
                    && source.get(range.clone()) == Some(value.as_ref())
                {
                    respelled.extend([&source[copied..range.start], &spelling]);
                    copied = range.end;
                }
            }
            Event::Scalar { .. } | Event::Alias { .. } => {}
            _ => continue,
        }
        if let Some(level) = levels.last_mut() {
            level.nodes += 1;
        }
    }
    (respelled + &source[copied..]).into()
}

/// How to write `word` so that the parser reads what YAML 1.2 says, if it would not.
fn spelling(word: &str) -> Option<String> {
    let digits = word.strip_prefix(['+', '-']).unwrap_or(word);
    let sign = &word[..word.len() - digits.len()];
    let is_number_like = digits.starts_with(|c: char| c.is_ascii_digit())
        && digits.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
    if !is_number_like {
        return None;
    }
    if digits.len() > 1 && digits.starts_with('0') && digits.bytes().all(|c| c.is_ascii_digit()) {
        let significant = digits.trim_start_matches('0');
        return Some(format!("{sign}{significant:0>1}"));
    }
    let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| digits.starts_with(prefix));
    let is_text = digits.contains('_')
        || has_prefix(&["0b", "0B", "0X", "0O"])
        || (!sign.is_empty() && has_prefix(&["0x", "0o"]));
    is_text.then(|| format!("'{word}'"))
}

//! Globs, checked when the policy is read and compiled only when first needed.

use std::path::Path;
use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobMatcher};
use neuron_core::{Error, ForbiddenPaths, Result};

/// The longest glob, in bytes.
pub const MAX_GLOB_BYTES: usize = 4096;
/// Keeps a glob within the nesting that its regular expression may have.
const MAX_BRACES: usize = 32;
const SPECIAL: [char; 6] = ['*', '?', '[', '{', '}', '\\'];

/// A glob in which `*` matches any text, `/` included.
#[derive(Debug)]
pub(crate) enum Pattern {
    Exact(String),
    Prefix(String),
    Glob(Box<Glob>, Box<Matchers>),
}

#[derive(Debug, Default)]
pub(crate) struct Matchers {
    as_written: OnceLock<GlobMatcher>,
    /// None if folding the case of a range such as `[Z-a]` left no valid glob.
    folded: OnceLock<Option<Pattern>>,
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Result<Self> {
        if text.len() > MAX_GLOB_BYTES || text.matches('{').count() > MAX_BRACES {
            return Err(Error::usage(format!(
                "a glob may hold {MAX_GLOB_BYTES} bytes and {MAX_BRACES} `{{…}}` groups"
            )));
        }
        let prefix = literal_prefix(text);
        Ok(match &text[prefix.len()..] {
            "" => Self::Exact(prefix.to_owned()),
            "*" => Self::Prefix(prefix.to_owned()),
            _ => {
                let glob =
                    GlobBuilder::new(text).backslash_escape(true).empty_alternates(true).build();
                let glob = glob.map_err(|error| {
                    Error::usage(format!("bad glob `{text}`: {}", error.kind()))
                        .hint("put a backslash before a character that is meant literally")
                })?;
                Self::Glob(Box::new(glob), Box::default())
            }
        })
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        match self {
            Self::Exact(exact) => text == exact,
            Self::Prefix(prefix) => text.starts_with(prefix),
            Self::Glob(glob, matchers) => {
                matchers.as_written.get_or_init(|| glob.compile_matcher()).is_match(text)
            }
        }
    }

    /// Whether it matches `folded` once its own letter case is folded too.
    pub(super) fn matches_folded(&self, folded: &str) -> bool {
        let fold = ForbiddenPaths::fold_case;
        match self {
            Self::Exact(exact) => folded == fold(exact),
            Self::Prefix(prefix) => folded.starts_with(&fold(prefix)),
            Self::Glob(glob, matchers) => {
                let pattern = matchers.folded.get_or_init(|| Self::new(&fold(glob.glob())).ok());
                pattern.as_ref().is_none_or(|pattern| pattern.matches(folded))
            }
        }
    }

    /// How every match begins.
    pub(crate) fn prefix(&self) -> &str {
        match self {
            Self::Exact(text) | Self::Prefix(text) => text,
            Self::Glob(glob, _) => literal_prefix(glob.glob()),
        }
    }

    /// The longest text that every match holds somewhere, as far as is plain to see.
    pub(crate) fn longest_literal(&self) -> &str {
        let Self::Glob(glob, _) = self else { return self.prefix() };
        // Only what lies before the first group or escape, or after the last, is sure to be literal.
        let mut outside = glob.glob().split(['[', ']', '{', '}', '\\']);
        let ends = outside.next().into_iter().chain(outside.next_back());
        // `**/` may match nothing at all, its slash included.
        ends.flat_map(|end| end.split(['*', '?', '/'])).max_by_key(|run| run.len()).unwrap_or("")
    }
}

/// The text before a glob's first special character.
pub(crate) fn literal_prefix(glob: &str) -> &str {
    glob.split(SPECIAL).next().unwrap_or(glob)
}

/// A glob that matches exactly `text`.
pub(crate) fn escape(text: &str) -> String {
    text.chars().flat_map(|c| SPECIAL.contains(&c).then_some('\\').into_iter().chain([c])).collect()
}

pub(crate) fn any_matches(patterns: &[Pattern], text: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(text))
}

/// Whether a pattern matches `path`, in any letter case if the file system there ignores case.
pub(crate) fn any_names(
    patterns: &[Pattern],
    path: &Path,
    ignores_case: impl FnOnce() -> bool,
) -> bool {
    let text = path.to_string_lossy();
    any_matches(patterns, &text) || {
        let folded = ForbiddenPaths::fold_case(&text);
        patterns.iter().any(|pattern| pattern.matches_folded(&folded)) && ignores_case()
    }
}

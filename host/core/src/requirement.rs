//! One entry of `dependencies`.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result, serde_as_text, text};

/// The most entries in `dependencies`.
pub(crate) const MAX_REQUIREMENTS: usize = 64;
const MAX_BYTES: usize = 256;
const MAX_NAME_BYTES: usize = 100;
/// An installer takes a name with one of these endings for a file's.
const FILE_ENDINGS: [&str; 13] = [
    ".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".tbz", ".xz", ".txz", ".lz", ".tlz", ".lzma",
    ".zst",
];

/// A package on an index, with optional extras, versions and marker (PEP 508).
///
/// The resolver parses it in full. This type only rules out all that could make it a URL, a path,
/// an option, a variable or a second line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Requirement(String);

impl Requirement {
    /// The package's name, normalised.
    pub fn name(&self) -> String {
        normalized_name(split_name(&self.0).0)
    }

    /// Whether it rules out versions from some point on.
    pub fn has_upper_bound(&self) -> bool {
        let versions = self.0.split(';').next().unwrap_or_default();
        ["<", "==", "~="].iter().any(|operator| versions.contains(operator))
    }
}

/// The spelling under which an index knows a package (PEP 503).
pub fn normalized_name(name: &str) -> String {
    let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-").to_ascii_lowercase()
}

fn split_name(text: &str) -> (&str, &str) {
    let is_of_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    text.split_at(text.find(|c| !is_of_name(c)).unwrap_or(text.len()))
}

impl FromStr for Requirement {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let written = written.trim();
        let (name, rest) = split_name(written);
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " -_.,;*+!<>=~()[]'\"".contains(c);
        let is_valid = written.len() <= MAX_BYTES
            && name.len() <= MAX_NAME_BYTES
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.ends_with(|c: char| c.is_ascii_alphanumeric())
            && !FILE_ENDINGS.iter().any(|ending| name.to_ascii_lowercase().ends_with(ending))
            && rest.trim_start().chars().next().is_none_or(|c| "[(<>=!~;".contains(c))
            && rest.chars().all(is_plain)
            && !rest.contains(" -");
        if is_valid {
            return Ok(Self(written.to_owned()));
        }
        let shown = text::excerpt(written, 80);
        Err(Error::manifest(format!("`{}` is not a package on an index", text::visible(&shown)))
            .hint("write a name and versions, such as `pypdf>=5`, and no URL, path or option"))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

serde_as_text!(Requirement);

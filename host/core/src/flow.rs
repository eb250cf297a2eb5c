//! Private data: where it came from, and where a call could send it.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Effect, Error, Result};

/// Past this many paths, [`Sources`] names a folder in place of its files.
const MAX_PATHS: usize = 32;

/// Private data that could reach a host or a tool.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Flow {
    /// The read of a path, or the tool, that gave the data.
    pub source: Effect,
    /// The requests, the tool or the lookup of a package that could carry it away.
    pub destination: Effect,
}

impl Flow {
    /// The pair as an effect.
    pub fn effect(source: Effect, destination: Effect) -> Effect {
        Effect::Flow(Box::new(Self { source, destination }))
    }

    /// Reads `SOURCE -> DESTINATION`. A path may hold an arrow, so the last one divides them.
    pub(crate) fn parse(pair: &str) -> Result<Effect> {
        let invalid = || {
            Error::usage(format!("`flow:{pair}` is not a source and a destination"))
                .hint("write it like `flow:fs-read:~/notes -> http:example.com`")
        };
        let (source, destination) = pair.rsplit_once(" -> ").ok_or_else(invalid)?;
        let is_one_of = |side: &str, kinds: &[&str]| kinds.iter().any(|it| side.starts_with(it));
        if !is_one_of(source, &["fs-read:", "tool:"])
            || !is_one_of(destination, &["http:", "http-write:", "tool:", "package:"])
        {
            return Err(invalid());
        }
        Ok(Self::effect(source.parse()?, destination.parse()?))
    }
}

impl fmt::Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {}", self.source, self.destination)
    }
}

/// Where some private data came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// The read of a path, or the tool, that gave the data.
    pub effect: Effect,
    /// The operator's `--allow` named it, so an `--allow` of a destination completes the pair.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_allowed: bool,
}

impl Source {
    /// Whether every pair that is asked about for `other` is also asked about for this.
    fn covers(&self, other: &Self) -> bool {
        self.effect.covers(&other.effect) && (other.was_allowed || !self.was_allowed)
    }
}

impl From<Effect> for Source {
    fn from(effect: Effect) -> Self {
        Self { effect, was_allowed: false }
    }
}

/// A short list of sources. It stays short by growing less exact, and never by forgetting one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sources(Vec<Source>);

impl Sources {
    /// Whether adding `source` would change nothing.
    pub fn covers(&self, source: &Source) -> bool {
        self.0.iter().any(|held| held.covers(source))
    }

    fn add(&mut self, source: Source) {
        if self.covers(&source) {
            return;
        }
        self.0.retain(|held| !source.covers(held));
        self.0.push(source);
        if let Some(folder) = self.folder_to_merge() {
            let mut inside = self.0.iter().filter(|held| folder.covers(&held.effect));
            let was_allowed = inside.all(|held| held.was_allowed);
            self.0.retain(|held| !folder.covers(&held.effect));
            self.0.push(Source { effect: folder, was_allowed });
        }
    }

    /// If there are too many paths: the deepest folder that holds two of them.
    fn folder_to_merge(&self) -> Option<Effect> {
        let mut paths: Vec<_> = self.0.iter().filter_map(|held| held.effect.path()).collect();
        if paths.len() <= MAX_PATHS {
            return None;
        }
        paths.sort_unstable();
        let shared = paths
            .windows(2)
            .filter_map(|pair| pair[0].ancestors().find(|above| pair[1].starts_with(above)));
        shared
            .max_by_key(|folder| folder.components().count())
            .map(PathBuf::from)
            .map(Effect::FsRead)
    }
}

impl std::ops::Deref for Sources {
    type Target = [Source];

    fn deref(&self) -> &[Source] {
        &self.0
    }
}

impl Extend<Source> for Sources {
    fn extend<I: IntoIterator<Item = Source>>(&mut self, sources: I) {
        sources.into_iter().for_each(|source| self.add(source));
    }
}

impl FromIterator<Source> for Sources {
    fn from_iter<I: IntoIterator<Item = Source>>(sources: I) -> Self {
        let mut all = Self::default();
        all.extend(sources);
        all
    }
}

//! Naming effects, in `green`, `--allow` and the never-list.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use neuron_core::{Effect, EffectClass, Error, ForbiddenPaths, HostPattern, Result};
use serde::{Serialize, Serializer};

use crate::{IgnoresCase, Resolve};

/// A whole class of effects, such as `http`, or one effect and all beneath it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// Every effect of the class.
    Class(EffectClass),
    /// What this effect covers.
    Effect(Effect),
}

impl Selector {
    /// Reads a class, a capability, `tool:NAME` or `install:NAME`.
    pub fn parse(text: &str, resolve: Resolve<'_>) -> Result<Self> {
        // A stray space would otherwise make a path or a name that matches nothing.
        let Some((kind, target)) = text.split_once(':') else {
            return text.trim().parse().map(Self::Class);
        };
        let text = &format!("{}:{}", kind.trim(), target.trim());
        let real = |spelling: &str| {
            let spelling = spelling.trim();
            if spelling.starts_with('$') {
                return Err(Error::usage(format!("`{text}` names an input field"))
                    .hint("write the path itself"));
            }
            // A path covers all beneath it, which is what `/*` and `/**` mean.
            let whole = spelling
                .strip_suffix("**")
                .or(spelling.strip_suffix('*'))
                .filter(|whole| whole.ends_with('/'))
                .unwrap_or(spelling);
            if whole.contains('*') {
                return Err(Error::usage(format!("`{text}` is a glob"))
                    .hint("name a file or a directory; all beneath a directory is covered too"));
            }
            resolve(whole)
        };
        text.parse::<Effect>()?.resolved(real).map(Self::Effect)
    }

    /// Whether all of `effect` is selected, as permitting it requires.
    pub fn covers(&self, effect: &Effect) -> bool {
        match self {
            Self::Class(class) => *class == effect.class(),
            Self::Effect(selected) => selected.covers(effect),
        }
    }

    /// Whether any part of `effect` is selected, which is enough to refuse it.
    pub fn overlaps(&self, effect: &Effect) -> bool {
        match (self, effect) {
            (Self::Class(_), _) => self.names_class(&effect.class()),
            // Refusing to send data to a host leaves fetching from it alone.
            (Self::Effect(Effect::HttpWrite(_)), Effect::Http(_)) => false,
            (
                Self::Effect(Effect::Http(refused) | Effect::HttpWrite(refused)),
                Effect::Http(host) | Effect::HttpWrite(host),
            ) => share_a_host(refused, host),
            (Self::Effect(Effect::Flow(refused)), Effect::Flow(flow)) => {
                // A GET carries data as well as a POST does.
                let hosts = refused.destination.host().zip(flow.destination.host());
                Self::Effect(refused.source.clone()).overlaps(&flow.source)
                    && (refused.destination == flow.destination
                        || hosts.is_some_and(|(refused, host)| share_a_host(refused, host)))
            }
            (Self::Effect(selected), _) => selected.covers(effect) || effect.covers(selected),
        }
    }

    /// As [`Selector::overlaps`], and also for a path in another letter case where that is the same.
    pub(crate) fn refuses(&self, effect: &Effect, ignores_case: IgnoresCase) -> bool {
        let is_respelled = || match (self, effect) {
            (Self::Effect(Effect::FsRead(refused)), Effect::FsRead(path))
            | (Self::Effect(Effect::FsWrite(refused)), Effect::FsWrite(path)) => {
                (ForbiddenPaths::may_cover(refused, path)
                    || ForbiddenPaths::may_cover(path, refused))
                    && (ignores_case(refused) || ignores_case(path))
            }
            _ => false,
        };
        self.overlaps(effect) || is_respelled()
    }

    /// `http` names `http-write` too, which can do all that `http` can.
    pub(crate) fn names_class(&self, class: &EffectClass) -> bool {
        matches!(self, Self::Class(own) if own == class || (*own == EffectClass::Http && *class == EffectClass::HttpWrite))
    }

    pub(crate) fn names_tool(&self, name: &str) -> bool {
        matches!(self, Self::Class(EffectClass::Tool(own)) | Self::Effect(Effect::Tool(own)) if own == name)
    }
}

/// A pattern without a port meets every port, so that `:443` is no way round a refusal.
fn share_a_host(a: &HostPattern, b: &HostPattern) -> bool {
    let lies_beneath = |inner: &HostPattern, outer: &HostPattern| {
        outer.is_wildcard()
            && inner.host().strip_suffix(outer.host()).is_some_and(|labels| labels.ends_with('.'))
    };
    let is_same = a.host() == b.host() && a.is_wildcard() == b.is_wildcard();
    a.port().zip(b.port()).is_none_or(|(a, b)| a == b)
        && (is_same || lies_beneath(a, b) || lies_beneath(b, a))
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Class(class) => class.fmt(f),
            Self::Effect(effect) => effect.fmt(f),
        }
    }
}

impl Serialize for Selector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Effects arranged so that thousands of paths are checked against thousands in linear time.
#[derive(Default)]
pub(crate) struct EffectSet<'a> {
    reads: HashSet<&'a Path>,
    writes: HashSet<&'a Path>,
    others: Vec<&'a Effect>,
}

impl EffectSet<'_> {
    pub(crate) fn covers(&self, effect: &Effect) -> bool {
        match effect {
            Effect::FsRead(path) => path.ancestors().any(|above| self.reads.contains(above)),
            Effect::FsWrite(path) => path.ancestors().any(|above| self.writes.contains(above)),
            _ => self.others.iter().any(|held| held.covers(effect)),
        }
    }
}

impl<'a> FromIterator<&'a Effect> for EffectSet<'a> {
    fn from_iter<I: IntoIterator<Item = &'a Effect>>(effects: I) -> Self {
        let mut set = Self::default();
        for effect in effects {
            match effect {
                Effect::FsRead(path) => set.reads.extend([path.as_path()]),
                Effect::FsWrite(path) => set.writes.extend([path.as_path()]),
                _ => set.others.push(effect),
            }
        }
        set
    }
}

//! Sorts effects into zones by how much is at stake, and gives each autonomy level's verdict on
//! them.

use std::path::Path;

use neuron_core::{Effect, EffectClass};

use crate::{Autonomy, Reversibility, ToolTraits, Verdict};

/// From the lightest to the weightiest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Zone {
    /// Computation and kv.
    Pure,
    /// A read in `files/`.
    GreenRead,
    /// A write in `files/`.
    GreenWrite,
    /// Any other read.
    Read,
    /// Any other write, and fetching.
    Change,
    /// What cannot be taken back.
    Grave,
}

impl Zone {
    pub(super) fn verdict(self, autonomy: Autonomy) -> Verdict {
        match (self, autonomy) {
            (Self::Pure | Self::GreenRead, _) | (Self::Read | Self::Change, Autonomy::Full) => {
                Verdict::Allow
            }
            (Self::GreenWrite | Self::Change | Self::Grave, Autonomy::ReadOnly) => Verdict::Deny,
            (Self::GreenWrite, _) => Verdict::Allow,
            (Self::Read | Self::Change | Self::Grave, _) => Verdict::Ask,
        }
    }
}

pub(super) fn of_effect(effect: &Effect, files: &Path) -> Zone {
    match effect {
        Effect::Flow(_) => Zone::Grave,
        Effect::Kv => Zone::Pure,
        Effect::FsRead(path) if path.starts_with(files) => Zone::GreenRead,
        Effect::FsWrite(path) if path.starts_with(files) => Zone::GreenWrite,
        Effect::FsRead(_) => Zone::Read,
        Effect::FsWrite(_) | Effect::Http(_) | Effect::Package(_) => Zone::Change,
        Effect::HttpWrite(_) | Effect::Secret(_) | Effect::Install(_) | Effect::Tool(_) => {
            Zone::Grave
        }
    }
}

/// The weightier of what a tool's class and its reversibility suggest.
pub(super) fn of_tool(tool: &ToolTraits) -> Zone {
    let by_class = match tool.class {
        None | Some(EffectClass::Kv | EffectClass::Tool(_)) => Zone::Pure,
        Some(EffectClass::Flow) => Zone::Grave,
        Some(EffectClass::FsRead) => Zone::Read,
        Some(EffectClass::FsWrite | EffectClass::Http | EffectClass::Package) => Zone::Change,
        Some(EffectClass::HttpWrite | EffectClass::Secret | EffectClass::Install) => Zone::Grave,
    };
    by_class.max(match tool.reversibility {
        Reversibility::Reversible => Zone::Pure,
        Reversibility::ReversibleWithCost => Zone::Change,
        Reversibility::Irreversible => Zone::Grave,
    })
}

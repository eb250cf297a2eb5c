//! What the index is told of a neuron.

use neuron_core::Manifest;
use neuron_store::index::IndexedNeuron;
use serde::{Deserialize, Serialize};

use super::{Files, Life};

/// The part of a manifest that is indexed. A store may keep it, to spare reading the files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    tags: Vec<String>,
    purpose: String,
    callees: Vec<String>,
}

impl Summary {
    /// That of this manifest.
    pub fn of(manifest: &Manifest) -> Self {
        let Manifest { tags, purpose, may_call, .. } = manifest;
        Self { tags: tags.clone(), purpose: purpose.clone(), callees: may_call.clone() }
    }

    /// That of these files, if their manifest could be read.
    pub fn of_files(files: &Files) -> Option<Self> {
        files.manifest.as_deref().map(Self::of)
    }

    /// The entry of a neuron whose files have not been read, so that `life` alone tells whether
    /// they verify. `lives` are those of all its versions.
    pub fn entry(
        summary: Option<Self>,
        name: &str,
        life: &Life,
        lives: impl IntoIterator<Item = Life>,
    ) -> IndexedNeuron {
        let is_broken = summary.is_none() || life.signature_invalid;
        Self::entry_of_checked(summary, is_broken, name, life, lives)
    }

    pub(crate) fn entry_of_checked(
        summary: Option<Self>,
        is_broken: bool,
        name: &str,
        life: &Life,
        lives: impl IntoIterator<Item = Life>,
    ) -> IndexedNeuron {
        let is_callable = summary.is_some() && !is_broken && life.state.is_callable();
        let Self { tags, purpose, callees } = summary.unwrap_or_default();
        let unasked = lives.into_iter().filter_map(|life| life.unasked);
        IndexedNeuron {
            name: name.to_owned(),
            files_stamp: String::new(),
            is_broken,
            is_offered: !is_broken && life.state.is_offered(),
            since: life.since,
            text: is_callable.then(|| (format!("{name} {}", tags.join(" ")), purpose)),
            callees,
            unasked: unasked.map(|it| (it.sender, it.bytes)).collect(),
        }
    }
}

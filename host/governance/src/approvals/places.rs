//! The folders and hosts that an answer can allow beyond the call that asked.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use neuron_core::{Digest, Effect, Flow, Result};
use neuron_policy::Call;
use serde::{Deserialize, Serialize};

use crate::Governance;

/// A person cannot weigh more folders and hosts than this in one answer, so none is offered.
const MAX_PLACES: usize = 12;

/// What [`Answer::Allow`](crate::Answer::Allow) would grant. It is settled when the proposal is made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grantable {
    pub(super) session: Option<String>,
    pub(super) digests: Vec<Digest>,
    places: Vec<Effect>,
}

impl Grantable {
    /// Whether the call may change a folder.
    pub(super) fn writes(&self) -> bool {
        self.places.iter().any(|place| matches!(place, Effect::FsWrite(_)))
    }

    /// The effects to grant. With `changes`, a call that only reads also gets writes to its
    /// folders.
    pub(super) fn effects(&self, changes: bool) -> Vec<Effect> {
        let mut effects = self.places.clone();
        if !changes {
            effects.retain(|place| !matches!(place, Effect::FsWrite(_)));
        } else if !self.writes() {
            let folders = self.places.iter().filter_map(Effect::path);
            let writes: Vec<_> = folders.map(|folder| Effect::FsWrite(folder.into())).collect();
            if writes.is_empty() {
                return writes;
            }
            effects.extend(writes);
        }
        effects
    }
}

impl Governance {
    /// The places outside `files/` that `call` reaches, and the pairs among `asks`.
    pub(super) async fn grantable(&self, call: &Call<'_>, asks: &[Effect]) -> Result<Grantable> {
        let in_force = self.in_force().await?;
        let needs = || call.reach().flat_map(|party| party.needs).map(|need| &need.effect);
        let only_fetches = !needs().any(|effect| matches!(effect, Effect::HttpWrite(_)));
        let reached = needs().filter(|effect| match effect {
            Effect::FsRead(path) | Effect::FsWrite(path) => {
                !path.starts_with(in_force.policy.files())
            }
            Effect::Secret(_) => only_fetches,
            other => matches!(other, Effect::Http(_)),
        });
        let pairs = asks.iter().filter(|effect| matches!(effect, Effect::Flow(flow) if !matches!(flow.destination, Effect::Package(_))));
        let exact: Vec<_> = reached.chain(pairs).cloned().collect();
        let places = self.blocking(move |setup| {
            Ok(exact.into_iter().map(|effect| widened(effect, &setup.home)).collect())
        });
        Ok(Grantable {
            session: call.session.map(str::to_owned),
            digests: call.digests().collect(),
            places: outermost(places.await?),
        })
    }
}

fn widened(effect: Effect, home: &Path) -> Effect {
    match effect {
        Effect::FsRead(path) => Effect::FsRead(folder_of(path, home)),
        Effect::FsWrite(path) => Effect::FsWrite(folder_of(path, home)),
        Effect::Flow(flow) => Flow::effect(widened(flow.source, home), flow.destination),
        other => other,
    }
}

/// The folder of a file, unless that is the home or a folder such as `/tmp`, which holds too much.
fn folder_of(path: PathBuf, home: &Path) -> PathBuf {
    let is_modest = |folder: &&Path| !home.starts_with(folder) && folder.components().count() > 2;
    match path.parent().filter(is_modest) {
        Some(folder) if path.is_file() => folder.to_owned(),
        _ => path,
    }
}

/// The places that no other place covers, or none if there are too many.
fn outermost(places: BTreeSet<Effect>) -> Vec<Effect> {
    let mut kept = Vec::<Effect>::new();
    // A folder sorts before all that is beneath it.
    for place in places {
        if !kept.iter().any(|outer| outer.covers(&place)) {
            kept.push(place);
        }
        if kept.iter().filter(|place| !matches!(place, Effect::Flow(_))).count() > MAX_PLACES {
            return Vec::new();
        }
    }
    kept
}

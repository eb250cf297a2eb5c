//! Which node a proposal belongs to.

use std::path::Path;

use neuron_governance::Continuation;
use neuron_policy::{Call, Stage};
use serde_json::Value;

use crate::Host;

/// In a proposal's payload: those of its node's [bases](Host::bases) that its paths lie under.
const BASES: &str = "bases";

impl Host {
    /// Notes where a proposal is to be answered, unless that makes no difference.
    pub(crate) async fn note_owner(&self, question: &Call<'_>, proposal: &mut Continuation) {
        let Some(cluster) = &self.0.cluster else { return };
        let needs = question.reach().flat_map(|reached| reached.needs);
        let paths = Vec::from_iter(needs.filter_map(|need| need.effect.path()));
        if proposal.id.is_some() {
            proposal.process = Some(cluster.process.clone());
            self.listen().await;
        } else if matches!(question.stage, Stage::Commit(_) | Stage::Undo(_)) || !paths.is_empty() {
            let is_used = |base: &&Path| paths.iter().any(|path| path.starts_with(base));
            let used = self.bases().into_iter().filter(is_used);
            proposal.payload[BASES] = used.map(Path::to_string_lossy).collect();
            self.listen_for_node().await;
        } else {
            return;
        }
        proposal.node = Some(cluster.node.clone());
    }

    /// Whether the paths of another node's proposal mean the same here.
    ///
    /// This spares an approval that would be wasted. What keeps a call from acting on other paths
    /// than were shown is the approval's binding, which is checked when the call goes on.
    pub(crate) fn has_same_paths(&self, payload: &Value) -> bool {
        let is_ours =
            |base: &Value| self.bases().iter().any(|ours| *base == *ours.to_string_lossy());
        payload[BASES].as_array().is_some_and(|bases| bases.iter().all(is_ours))
    }

    /// What a relative path and `~` stand for, which may differ between nodes.
    fn bases(&self) -> [&Path; 2] {
        [self.0.workspace.files(), self.0.workspace.home()]
    }
}

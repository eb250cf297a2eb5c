//! A copy of a [`Call`] that another thread can judge. The input is shared, not copied.

use std::path::PathBuf;

use neuron_core::{Capability, Digest, Effect, Json, Quotas, Source};
use neuron_policy::{Autonomy, Call, Kind, Need, Provenance, Reached, Selector, Stage, ToolTraits};

pub(crate) struct OwnedCall {
    stage: OwnedStage,
    sender: String,
    claimed_sender: Option<String>,
    autonomy: Option<Autonomy>,
    trace: Option<String>,
    provenance: Provenance,
    target: Party,
    callees: Vec<Party>,
    input: Json,
    allow: Vec<Selector>,
    approved: Vec<Effect>,
    struck_in: Option<String>,
    unreviewed_quotas: Option<Quotas>,
    session: Option<String>,
    sources: Vec<Source>,
    reviewed: Vec<Digest>,
    may_have_no_undo: bool,
}

impl OwnedCall {
    pub(crate) fn of(call: &Call<'_>) -> Self {
        Self {
            stage: OwnedStage::of(call.stage),
            sender: call.sender.to_owned(),
            claimed_sender: call.claimed_sender.map(str::to_owned),
            autonomy: call.autonomy,
            trace: call.trace.map(str::to_owned),
            provenance: call.provenance,
            target: Party::of(&call.target),
            callees: call.callees.iter().map(Party::of).collect(),
            input: call.input.clone(),
            allow: call.allow.to_vec(),
            approved: call.approved.to_vec(),
            struck_in: call.struck_in.map(str::to_owned),
            unreviewed_quotas: call.unreviewed_quotas.copied(),
            session: call.session.map(str::to_owned),
            sources: call.sources.to_vec(),
            reviewed: call.reviewed.to_vec(),
            may_have_no_undo: call.may_have_no_undo,
        }
    }

    pub(crate) fn lend<T>(&self, borrower: impl FnOnce(&Call<'_>) -> T) -> T {
        let callees: Vec<_> = self.callees.iter().map(Party::borrowed).collect();
        borrower(&Call {
            stage: self.stage.borrowed(),
            sender: &self.sender,
            claimed_sender: self.claimed_sender.as_deref(),
            autonomy: self.autonomy,
            trace: self.trace.as_deref(),
            provenance: self.provenance,
            target: self.target.borrowed(),
            callees: &callees,
            input: &self.input,
            allow: &self.allow,
            approved: &self.approved,
            struck_in: self.struck_in.as_deref(),
            unreviewed_quotas: self.unreviewed_quotas.as_ref(),
            session: self.session.as_deref(),
            sources: &self.sources,
            reviewed: &self.reviewed,
            may_have_no_undo: self.may_have_no_undo,
        })
    }
}

enum OwnedStage {
    Run,
    Nested,
    Commit(Vec<PathBuf>),
    Undo(Vec<PathBuf>),
    Install {
        capabilities: Vec<Capability>,
        may_call: Vec<String>,
        name_is_new: bool,
        quotas: Quotas,
        within_disk_share: bool,
    },
}

impl OwnedStage {
    fn of(stage: Stage<'_>) -> Self {
        match stage {
            Stage::Run => Self::Run,
            Stage::Nested => Self::Nested,
            Stage::Commit(paths) => Self::Commit(paths.to_vec()),
            Stage::Undo(paths) => Self::Undo(paths.to_vec()),
            Stage::Install { capabilities, may_call, name_is_new, quotas, within_disk_share } => {
                let (capabilities, may_call) = (capabilities.to_vec(), may_call.to_vec());
                Self::Install {
                    capabilities,
                    may_call,
                    name_is_new,
                    quotas: *quotas,
                    within_disk_share,
                }
            }
        }
    }

    fn borrowed(&self) -> Stage<'_> {
        match self {
            Self::Run => Stage::Run,
            Self::Nested => Stage::Nested,
            Self::Commit(paths) => Stage::Commit(paths),
            Self::Undo(paths) => Stage::Undo(paths),
            Self::Install { capabilities, may_call, name_is_new, quotas, within_disk_share } => {
                let (name_is_new, within_disk_share) = (*name_is_new, *within_disk_share);
                Stage::Install { capabilities, may_call, name_is_new, quotas, within_disk_share }
            }
        }
    }
}

struct Party {
    name: String,
    digest: Option<Digest>,
    tool: Option<ToolTraits>,
    needs: Vec<Need>,
}

impl Party {
    fn of(reached: &Reached<'_>) -> Self {
        let (name, needs) = (reached.name.to_owned(), reached.needs.to_vec());
        Self { name, digest: reached.digest(), tool: reached.tool().cloned(), needs }
    }

    fn borrowed(&self) -> Reached<'_> {
        let kind = self.digest.map(Kind::Neuron).or(self.tool.as_ref().map(Kind::Tool));
        Reached { name: &self.name, kind: kind.unwrap_or(Kind::BuiltIn), needs: &self.needs }
    }
}

//! Proposals that running code waits for.

use neuron_core::Result;
use neuron_policy::Call;
use neuron_store::ProposalStatus;

use super::{Approval, Progress, ProposalKind};
use crate::{Governance, random};

impl Progress {
    /// Whether nothing more will become of the proposal.
    pub fn is_over(&self) -> bool {
        match (self.proposal.kind, self.proposal.status) {
            (_, ProposalStatus::Pending) => false,
            // Code that waits goes on after a no as well.
            (ProposalKind::Use, _) | (_, ProposalStatus::Approved) => self.outcome.is_some(),
            _ => true,
        }
    }
}

impl Governance {
    /// A value for [`Continuation::id`](crate::Continuation::id).
    pub fn new_proposal_id(&self) -> Result<String> {
        random::id()
    }

    /// The yes to the proposal `id` about `call`, or else where that proposal stands.
    ///
    /// It is for the one task that made the proposal and waits, which must use the yes only once.
    pub async fn approval_of_use(
        &self,
        id: &str,
        call: &Call<'_>,
    ) -> Result<Result<Approval, ProposalStatus>> {
        let proposal = self.proposal(id, Some(call.sender)).await?;
        if (proposal.kind, proposal.status) != (ProposalKind::Use, ProposalStatus::Approved) {
            return Ok(Err(proposal.status));
        }
        let binding = self.binding_of(call).await?;
        Ok(Ok(Approval { proposal, payload: Default::default(), binding }))
    }

    /// Lets a proposal expire now, because no code waits for it any more.
    pub async fn withdraw(&self, id: &str) -> Result<()> {
        self.store().withdraw(id, self.now()).await
    }
}

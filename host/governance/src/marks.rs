//! Remembering what holds private data, so that the policy can ask before that data leaves.

use jiff::Timestamp;
use neuron_core::{Actor, Result, Sources};
use neuron_store::{Change, Holder, Mark};
use serde_json::json;

use crate::Governance;

/// An audit entry names this many of the holders whose marks ended.
const MAX_AUDITED: usize = 20;

impl Governance {
    /// Where the private data in these holders came from.
    pub async fn sources_in(&self, holders: Vec<Holder>) -> Result<Sources> {
        if holders.is_empty() || !self.standing().await?.has_marks {
            return Ok(Sources::default());
        }
        self.store().sources(holders).await
    }

    /// The same, but it may lack what another node has marked a moment ago. That is enough for the
    /// start of a call, whose admission finds out about such a change.
    pub async fn known_sources_in(&self, holders: Vec<Holder>) -> Result<Sources> {
        if holders.is_empty() || !self.standing().await?.has_marks {
            return Ok(Sources::default());
        }
        self.store().known_sources(holders).await
    }

    /// Marks one holder durably. It writes nothing if the holder has these sources already.
    pub async fn remember(
        &self,
        holder: Holder,
        sources: Sources,
        expires_at: Option<Timestamp>,
    ) -> Result<()> {
        if sources.is_empty() {
            return Ok(());
        }
        let held = self.store().known_sources(vec![holder.clone()]).await?;
        if sources.iter().all(|source| held.covers(source)) {
            return Ok(());
        }
        self.mark(vec![Mark { holder, sources, expires_at }]).await
    }

    /// Adds these marks durably, all or none.
    pub async fn mark(&self, marks: Vec<Mark>) -> Result<()> {
        if marks.is_empty() { Ok(()) } else { self.store().mark(marks, self.now()).await }
    }

    /// The marks of `sender`, or everyone's together with those of files.
    pub async fn marks(&self, sender: Option<&str>) -> Result<Vec<Mark>> {
        self.store().marks(sender).await
    }

    /// Ends the marks of these holders, and says whether there were any.
    pub async fn forget(&self, holders: Vec<Holder>, by: &Actor) -> Result<bool> {
        let detail = json!({ "holders": holders[..holders.len().min(MAX_AUDITED)] });
        let entry = self.act("approval.marks.ended", by).detail(detail);
        self.store().change(Change::RemoveMarks(holders), entry).await
    }
}

//! Seeing and ending the marks on what holds private data, and ending a session.

use std::path::Path;

use neuron_core::{Result, Role};
use neuron_store::{HolderKind, Mark};

use super::Caller;

impl Caller {
    /// Approver: what holds private data. The operator may list one sender's, or all with the files.
    pub async fn marks(&self, sender: Option<&str>) -> Result<Vec<Mark>> {
        self.authorize(Role::Approver).await?;
        self.host.0.governance.marks(self.scope(sender)?).await
    }

    /// Approver: says that this sender's conversations are over, and so know nothing private.
    /// With `stored`, its kv and stored failures no longer count as private either.
    ///
    /// Returns whether anything was marked.
    pub async fn forget_reads(&self, stored: bool) -> Result<bool> {
        let holders = self.marks(Some(self.sender())).await?.into_iter().map(|mark| mark.holder);
        let ended = holders.filter(|holder| stored || holder.kind == HolderKind::Session);
        self.host.0.governance.forget(ended.collect(), self.actor()).await
    }

    /// Operator: says that what calls wrote at or beneath a path is not private.
    ///
    /// Returns whether anything was marked.
    pub async fn forget_files(&self, path: &Path) -> Result<bool> {
        self.authorize(Role::Operator).await?;
        let here = crate::CallOptions::default().absolute_cwd()?;
        let real = self.host.0.anchors.with_cwd(&here).resolve_given(&path.to_string_lossy())?;
        self.host.0.governance.forget(vec![self.host.holder_at(&real)], self.actor()).await
    }

    /// Anyone: ends this session's grants and kept variables, once its connection has closed.
    /// What its agent has read stays marked. A token's session never ends in this way.
    pub async fn end_session(&self) -> Result<()> {
        let (session, governance) = (self.session(), &self.host.0.governance);
        if !session.can_end() {
            return Ok(());
        }
        self.forget_variables();
        let grants = governance.grants(None).await?.into_iter();
        let own = grants.filter(|grant| grant.session.as_deref() == Some(session.id()));
        let ids = own.map(|grant| grant.id).collect();
        governance.end_grants(ids, "its session ended", self.actor()).await
    }
}

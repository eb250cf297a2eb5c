//! The audit log and the record of decisions, for async callers.

use async_trait::async_trait;
use jiff::SignedDuration;
use neuron_core::{Context, Result};

use super::database::on_blocking_thread;
use super::{SqliteStore, decisions};
use crate::rules::decisions::shortened;
use crate::{
    Audit, AuditEntry, AuditEvent, AuditFilter, AuditReport, DecisionFilter, DecisionRecord,
    RecordStore, db,
};

#[async_trait]
impl RecordStore for SqliteStore {
    async fn record(&self, event: AuditEvent) -> Result<()> {
        self.write_audit(move |audit| audit.record(event)).await
    }

    async fn record_once(&self, event: AuditEvent) -> Result<()> {
        self.write_audit(move |audit| audit.record_once(event)).await
    }

    async fn audit_entries(&self, filter: AuditFilter) -> Result<Vec<AuditEntry>> {
        self.read_audit(move |audit| audit.entries(&filter)).await
    }

    async fn verify_audit(&self) -> Result<AuditReport> {
        self.read_audit(Audit::verify).await
    }

    async fn record_decision(
        &self,
        record: DecisionRecord,
        strike_window: Option<SignedDuration>,
    ) -> Result<u64> {
        let record = shortened(record);
        self.decisions
            .write(move |connection| decisions::add(connection, &record, strike_window))
            .await
    }

    async fn decisions(&self, filter: DecisionFilter) -> Result<Vec<DecisionRecord>> {
        self.decisions.read(move |connection| decisions::list(connection, &filter)).await
    }
}

impl SqliteStore {
    /// The write is a task of its own, so that a caller who gives up loses no entry.
    pub(super) async fn write_audit(
        &self,
        write: impl FnOnce(&Audit) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (audit, queue) = (self.audit.clone(), self.audit_queue.clone());
        let written = tokio::spawn(async move {
            let turn = tokio::time::timeout(db::BUSY_TIMEOUT, queue.lock()).await;
            let _turn = turn.map_err(|_| db::locked(audit.head_path()))?;
            on_blocking_thread(move || write(&audit)).await
        });
        written.await.host_context(|| "cannot write the audit log")?
    }

    async fn read_audit<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Audit) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        for database in [&self.approvals, &self.usage] {
            // The log must stay readable when another file is damaged.
            if let Err(error) = self.deliver(database).await {
                tracing::warn!("the latest acts may be missing from the audit log: {error:#}");
            }
        }
        let audit = self.audit.clone();
        on_blocking_thread(move || read(&audit)).await
    }
}

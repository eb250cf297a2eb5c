//! Makes an act and its audit entry one step, although they live in two files.
//!
//! The act's transaction leaves the entry in a table of its own database. It is then moved to the
//! audit log, by this process or, after a crash, by the next that acts or reads the log.

use neuron_core::Result;
use rusqlite::Connection;

use super::SqliteStore;
use super::database::Database;
use super::handle::Access;
use crate::AuditEvent;

impl SqliteStore {
    /// Runs `act` in one transaction with `entry`, which is left out if `act` gives none or refuses.
    pub(super) async fn audited<T: Send + 'static>(
        &self,
        database: &Database,
        entry: AuditEvent,
        act: impl Fn(&Connection) -> rusqlite::Result<Result<Option<T>>> + Send + 'static,
    ) -> Result<Option<T>> {
        let audit = self.audit.clone();
        let sealed = super::database::on_blocking_thread(move || Ok(audit.seal(&entry))).await?;
        let done = database.blocking(move |handle| {
            let done = handle.transact(Access::Write, |connection| {
                let done = act(connection)?;
                if matches!(done, Ok(Some(_))) {
                    connection.execute("INSERT INTO outbox (entry) VALUES (?)", [&sealed])?;
                }
                Ok(done)
            })?;
            handle.scrub();
            done
        });
        let done = done.await?;
        if let Err(error) = self.deliver(database).await {
            tracing::error!("an audit entry is kept until the log can take it: {error:#}");
        }
        Ok(done)
    }

    /// Appends the entries that a crash left on their way to the audit log.
    pub async fn deliver_audit(&self) -> Result<()> {
        self.deliver(&self.approvals).await?;
        self.deliver(&self.usage).await
    }

    /// Moves the entries in the outbox of `database` to the audit log.
    pub(super) async fn deliver(&self, database: &Database) -> Result<()> {
        let waiting = database.read(|connection| {
            let mut select = connection.prepare("SELECT id, entry FROM outbox ORDER BY id")?;
            select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
        });
        let waiting: Vec<(i64, Vec<u8>)> = waiting.await?;
        for (id, sealed) in waiting {
            self.write_audit(move |audit| audit.record_sealed(&sealed)).await?;
            let forget = move |connection: &Connection| {
                connection.execute("DELETE FROM outbox WHERE id = ?", [id])
            };
            database
                .blocking(move |handle| {
                    handle.transact(Access::Write, forget).map(|_| handle.scrub())
                })
                .await?;
        }
        Ok(())
    }
}

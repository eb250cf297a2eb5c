//! The fingerprints of the keys that every node must have.

use deadpool_postgres::GenericClient;
use neuron_core::{Error, Result};
use neuron_workspace::{Fingerprints, SigningKeys, Workspace};
use tokio_postgres::Row;

use super::{PostgresCatalogue, Value};
use crate::{Database, Fault};

pub(super) const SIGNING_FINGERPRINT: &str =
    "SELECT fingerprint FROM key_fingerprints WHERE file = 'neuron.key'";

impl Database {
    /// Those of the store's keys. None until a first node has recorded its own.
    pub fn key_fingerprints(&self) -> Result<Option<Fingerprints>> {
        let recorded = self.wait(|client| async move { read(&*client).await })?;
        Ok(Some(recorded).filter(|recorded| !recorded.is_empty()))
    }

    /// Makes this workspace's keys the store's. It fails if another node's became that first.
    pub fn record_keys(&self, workspace: &Workspace) -> Result<()> {
        let own = workspace.fingerprints()?;
        let recorded = self.wait(|client| async move { record_if_first(&*client, &own).await })?;
        Workspace::check_has_keys(workspace.config(), &recorded)
    }
}

impl PostgresCatalogue {
    /// The rows of a statement, if any, and the key that their column `fingerprint` names.
    ///
    /// Only that key counts, also while this node has its successor too.
    pub(super) fn query_with_keys<const N: usize>(
        &self,
        sql: &'static str,
        values: impl Fn() -> [Value; N],
    ) -> Result<Option<(Vec<Row>, SigningKeys)>> {
        let mut lacked = None;
        loop {
            let rows = self.query(sql, values())?;
            let Some(first) = rows.first() else { return Ok(None) };
            let fingerprint: Option<String> = first.try_get("fingerprint").map_err(Fault::from)?;
            let fingerprint = fingerprint.ok_or_else(unrecorded)?;
            match self.workspace.signing_key_with(&fingerprint) {
                Ok(current) => return Ok(Some((rows, SigningKeys { current, next: None }))),
                Err(error) if lacked.as_ref() == Some(&fingerprint) => return Err(error),
                // A rotation on this machine may have destroyed that key a moment ago.
                Err(_) => lacked = Some(fingerprint),
            }
        }
    }
}

pub(super) fn unrecorded() -> Error {
    Error::host("the database no longer says which key signs its neurons")
        .hint("restore the table `neuron_host.key_fingerprints` from a backup")
}

/// Gives the fingerprints that are recorded afterwards.
pub(super) async fn record_if_first(
    client: &impl GenericClient,
    own: &Fingerprints,
) -> Result<Fingerprints, Fault> {
    let record = "INSERT INTO key_fingerprints SELECT * FROM unnest($1::text[], $2::text[])
        ON CONFLICT DO NOTHING";
    let (files, fingerprints): (Vec<_>, Vec<_>) = own.iter().unzip();
    client.execute(record, &[&files, &fingerprints]).await?;
    read(client).await
}

async fn read(client: &impl GenericClient) -> Result<Fingerprints, Fault> {
    let read = client.prepare_cached("SELECT file, fingerprint FROM key_fingerprints").await?;
    let rows = client.query(&read, &[]).await?;
    rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
}

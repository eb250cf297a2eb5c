//! A neuron's rows, and what they hold.

use std::collections::BTreeMap;

use deadpool_postgres::Transaction;
use jiff::Timestamp;
use neuron_core::{Bundle, Context, Error, README, Result};
use neuron_registry::catalogue::{Files, Home, Life, Place, Summary};
use neuron_workspace::SigningKeys;
use tokio_postgres::Row;

use crate::Fault;

// Each statement that reads a signature also reads the fingerprint of the key that made it. So a
// node that lacks that key finds out, and never takes a rotation for tampering.

/// The current versions of the neurons `$1` that have at most `$2` bytes.
pub(super) const CURRENT: &str = "
    SELECT name, neurons.id, neurons.shelf, kv_id, neuron_names.number,
        version.id AS version, paths, contents, signature, state,
        (SELECT fingerprint FROM key_fingerprints WHERE file = 'neuron.key')
    FROM neurons LEFT JOIN neuron_names USING (name)
    LEFT JOIN neuron_versions version ON neuron = neurons.id AND version.shelf = 'current'
    WHERE name = ANY($1) AND neurons.shelf <> 'removed' AND coalesce(bytes, 0) <= $2";

/// The latest `$2` earlier versions of the neuron `$1`.
pub(super) const EARLIER: &str = "
    SELECT version.id AS version, paths, contents, signature, state,
        (SELECT fingerprint FROM key_fingerprints WHERE file = 'neuron.key')
    FROM neurons JOIN neuron_versions version ON neuron = neurons.id AND version.shelf = 'earlier'
    WHERE name = $1 AND neurons.shelf <> 'removed' ORDER BY version.shelved DESC LIMIT $2";

const INSERT: &str = "
    INSERT INTO neuron_versions (neuron, shelf, paths, contents, bytes, signature, state, summary)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id";

/// Reads the columns `name`, `id`, `shelf` and `kv_id` of a neuron.
pub(super) fn place(row: &Row) -> Result<(String, Place), Fault> {
    let location = neuron_location(row.try_get("id")?);
    let home = Home::Database { location, kv_id: row.try_get("kv_id")? };
    let archived = row.try_get::<_, &str>("shelf")? == "archived";
    Ok((row.try_get("name")?, Place { archived, home }))
}

pub(super) fn neuron_location(id: i64) -> String {
    format!("neuron_host.neurons, id {id}")
}

pub(super) fn version_location(id: i64) -> String {
    format!("neuron_host.neuron_versions, id {id}")
}

/// A row of [`CURRENT`].
pub(super) struct CurrentRow {
    pub name: String,
    pub place: Place,
    /// The number of the revision that last changed it.
    pub revision: i64,
    pub version: VersionRow,
}

impl CurrentRow {
    pub fn read(row: &Row) -> Result<Self, Fault> {
        let (name, place) = place(row)?;
        let revision = row.try_get::<_, Option<i64>>("number")?.unwrap_or_default();
        Ok(Self { name, place, revision, version: VersionRow::read(row)? })
    }
}

/// A version as it was found. Any part may have been edited by hand, or deleted.
pub(super) struct VersionRow {
    pub id: i64,
    /// None if the two arrays do not make a set of files.
    files: Option<BTreeMap<String, Vec<u8>>>,
    pub signature: Option<Vec<u8>>,
    state: String,
}

impl VersionRow {
    pub fn read(row: &Row) -> Result<Self, Fault> {
        let paths = row.try_get::<_, Vec<String>>("paths").ok();
        let contents = row.try_get::<_, Vec<Vec<u8>>>("contents").ok();
        let files = paths.zip(contents).filter(|(paths, contents)| paths.len() == contents.len());
        Ok(Self {
            id: row.try_get::<_, Option<i64>>("version")?.unwrap_or_default(),
            files: files.map(|(paths, contents)| paths.into_iter().zip(contents).collect()),
            signature: row.try_get("signature")?,
            state: row.try_get::<_, Option<String>>("state")?.unwrap_or_default(),
        })
    }

    pub fn location(&self) -> String {
        version_location(self.id)
    }

    pub fn life(&self, now: Timestamp) -> Result<Life> {
        Life::decode(self.state.as_bytes(), self.location(), now)
    }

    /// Its files, not verified.
    pub fn into_bundle(self) -> Result<Bundle> {
        Bundle::from_files(self.files.ok_or_else(|| Error::manifest("its row is damaged"))?)
    }

    pub fn into_files(mut self, name: &str, keys: &SigningKeys) -> Result<Files> {
        let signature = self.signature.take();
        Files::judge(name, keys, signature.as_deref(), |_| self.into_bundle())
    }
}

/// A version that is to be stored.
pub(super) struct NewRow {
    paths: Vec<String>,
    contents: Vec<Vec<u8>>,
    signature: Option<Vec<u8>>,
    state: String,
    summary: Option<String>,
}

impl NewRow {
    pub fn new(
        bundle: Option<&Bundle>,
        signature: Option<Vec<u8>>,
        life: &Life,
        summary: Option<Summary>,
    ) -> Result<Self> {
        let files = bundle.into_iter().flat_map(|bundle| bundle.files().clone());
        let readme = bundle.and_then(Bundle::readme).map(|it| (README.to_owned(), it.to_vec()));
        let (paths, contents) = files.chain(readme).unzip();
        let summary = summary.as_ref().map(serde_json::to_string).transpose();
        let summary = summary.host_context(|| "cannot encode a summary")?;
        Ok(Self { paths, contents, signature, state: life.encode()?, summary })
    }

    /// Gives the new row's id.
    pub async fn insert(
        &self,
        transaction: &Transaction<'_>,
        neuron: Option<i64>,
        shelf: &str,
    ) -> Result<i64, Fault> {
        let Self { paths, contents, signature, state, summary } = self;
        let bytes = contents.iter().map(Vec::len).sum::<usize>() as i64;
        let insert = transaction.prepare_cached(INSERT).await?;
        let inserted = transaction
            .query_one(
                &insert,
                &[&neuron, &shelf, paths, contents, &bytes, signature, state, summary],
            )
            .await?;
        Ok(inserted.try_get(0)?)
    }
}

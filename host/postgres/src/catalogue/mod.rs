//! The installed neurons, in tables that every node reads and verifies for itself.

mod changes;
mod import;
mod index;
mod keys;
mod rotation;
mod rows;
mod writer;

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use neuron_core::{Actor, Clock, ErrorClass, Result};
use neuron_registry::catalogue::{
    Catalogue, Earlier, Home, IndexNews, Place, Rotation, Stored, Wait, Writer,
};
use neuron_registry::parallel;
use neuron_store::AuditEvent;
use neuron_store::index::Index;
use neuron_workspace::{SigningKeys, Workspace};
use parking_lot::RwLock;
use tokio_postgres::Row;
use tokio_postgres::types::{FromSqlOwned, ToSql};

use self::changes::Changes;
pub(crate) use self::import::import;
use self::rows::{CurrentRow, VersionRow};
use self::writer::PostgresWriter;
use crate::values::fetch;
use crate::{Auditor, Database, Fault, Topic};

/// Larger versions are read one by one, which bounds the memory that a listing takes.
const SMALL_VERSION_BYTES: i64 = 128 << 10;
const RUN_NAMES: &str = "neuron_host.run_names";

/// The catalogue of a cluster.
pub struct PostgresCatalogue {
    database: Database,
    auditor: Auditor,
    workspace: Arc<Workspace>,
    clock: Clock,
    changes: Arc<Changes>,
    /// This node's own copy of what searches need.
    index: Index,
    /// The run names that are known to be stored, so that a run need not ask.
    known_runs: RwLock<HashSet<String>>,
}

impl PostgresCatalogue {
    /// The catalogue in `database`, verified with the keys of `workspace`.
    pub fn new(database: Database, workspace: Arc<Workspace>, clock: Clock) -> Result<Self> {
        Ok(Self {
            auditor: Auditor::new(database.clone(), workspace.audit_key()?),
            changes: Arc::new(Changes::from_now(database.clone())?),
            index: Index::in_directory(workspace.state()),
            known_runs: RwLock::default(),
            database,
            workspace,
            clock,
        })
    }

    /// The current version of each of these neurons that has at most `max_bytes`.
    fn read_current(&self, names: &[&str], max_bytes: i64) -> Result<Vec<(String, Stored)>> {
        let epoch = self.changes.epoch();
        let names = Vec::from_iter(names.iter().map(|name| name.to_string()));
        let values = || [Box::new(names.clone()) as Value, Box::new(max_bytes)];
        let Some((rows, keys)) = self.query_with_keys(rows::CURRENT, values)? else {
            return Ok(Vec::new());
        };
        let read = |row: &Row| {
            let CurrentRow { name, place, revision, version } = CurrentRow::read(row)?;
            let life = version.life(self.clock.now())?.extinct_if(place.archived);
            let stamp = Some(self.changes.stamp(&name, revision, epoch));
            let files = version.into_files(&name, &keys)?;
            Ok((name, Stored { place, life, files, stamp }))
        };
        parallel::map(&rows, read).into_iter().collect()
    }

    /// The rows of one statement.
    fn query<const N: usize>(&self, sql: &'static str, values: [Value; N]) -> Result<Vec<Row>> {
        fetch(&self.database, sql, values.into())
    }

    /// The first column of [`Self::query`].
    fn column<T: FromSqlOwned, const N: usize>(
        &self,
        sql: &'static str,
        values: [Value; N],
    ) -> Result<Vec<T>> {
        let read = |row: &Row| Ok(row.try_get(0).map_err(Fault::from)?);
        self.query(sql, values)?.iter().map(read).collect()
    }
}

/// A statement's parameter.
type Value = Box<dyn ToSql + Send + Sync>;

fn text(value: &str) -> Value {
    Box::new(value.to_owned())
}

fn run_place() -> Place {
    let home = Home::Database { location: RUN_NAMES.to_owned(), kv_id: String::new() };
    Place { archived: false, home }
}

impl Catalogue for PostgresCatalogue {
    fn signing_keys(&self) -> Result<SigningKeys> {
        let found = self.query_with_keys(keys::SIGNING_FINGERPRINT, || [])?;
        found.map(|(_, keys)| keys).ok_or_else(keys::unrecorded)
    }

    fn places(&self) -> Result<Vec<(String, Place)>> {
        let all =
            "SELECT name, id, shelf, kv_id FROM neurons WHERE shelf <> 'removed' ORDER BY name";
        self.query(all, [])?.iter().map(|row| Ok(rows::place(row)?)).collect()
    }

    fn living_names(&self) -> Result<Vec<String>> {
        self.column("SELECT name FROM neurons WHERE shelf = 'installed' ORDER BY name", [])
    }

    fn find(&self, name: &str) -> Result<Option<Place>> {
        let one =
            "SELECT name, id, shelf, kv_id FROM neurons WHERE name = $1 AND shelf <> 'removed'";
        self.query(one, [text(name)])?.first().map(|row| Ok(rows::place(row)?.1)).transpose()
    }

    fn read(&self, name: &str) -> Result<Option<Stored>> {
        Ok(self.read_current(&[name], i64::MAX)?.pop().map(|(_, stored)| stored))
    }

    fn read_together(&self, names: &[&str]) -> Result<Vec<(String, Stored)>> {
        if names.len() < 2 {
            return Ok(Vec::new());
        }
        // One neuron that cannot be read must not hide the others, which are then read singly.
        self.read_current(names, SMALL_VERSION_BYTES).or_else(|error| match error.class {
            ErrorClass::Unavailable => Err(error),
            _ => Ok(Vec::new()),
        })
    }

    fn earlier(&self, name: &str, limit: usize) -> Result<Vec<Earlier>> {
        let values = || [text(name), Box::new(i64::try_from(limit).unwrap_or(i64::MAX))];
        let Some((rows, keys)) = self.query_with_keys(rows::EARLIER, values)? else {
            return Ok(Vec::new());
        };
        let read = |row: Row| {
            let version = VersionRow::read(&row)?;
            let (location, life) = (version.location(), version.life(self.clock.now()).map(Some));
            Ok(Earlier { location, life, files: version.into_files(name, &keys)? })
        };
        rows.into_iter().map(read).collect()
    }

    fn was_used(&self, name: &str) -> Result<bool> {
        Ok(!self.query("SELECT FROM neuron_names WHERE name = $1", [text(name)])?.is_empty())
    }

    fn writer<'a>(&'a self, name: &'a str, wait: Wait) -> Result<Option<Box<dyn Writer + 'a>>> {
        Ok(Some(Box::new(PostgresWriter::begin(self, name, wait)?)))
    }

    fn audit(&self, event: AuditEvent) -> Result<()> {
        self.auditor.record_blocking(event)
    }

    fn rotate_key(&self, by: &Actor) -> Result<Rotation> {
        self.rotate(by)
    }

    fn catch_up(&self) -> Result<()> {
        self.database.confirm_blocking().map(drop)
    }

    fn generation(&self) -> Result<u64> {
        let revision = self.database.revision_blocking(Topic::Catalogue)?;
        let mut hasher = DefaultHasher::new();
        (revision.number, revision.nonce).hash(&mut hasher);
        Ok(hasher.finish())
    }

    fn index(&self) -> &Index {
        &self.index
    }

    /// Triggers see every change, so there is nothing more that a thorough update could find.
    fn update_index(&self, index: &Index, _thorough: bool) -> Result<IndexNews> {
        Ok(IndexNews { entered: self.follow_changes(index)?, suspects: Vec::new() })
    }

    fn reindex(&self, _name: &str, index: &Index) -> Result<()> {
        self.follow_changes(index).map(drop)
    }

    fn run_names(&self) -> Result<Vec<String>> {
        self.column("SELECT name FROM run_names ORDER BY name", [])
    }

    fn find_run(&self, name: &str) -> Result<Option<Place>> {
        if !self.known_runs.read().contains(name) {
            if self.query("SELECT FROM run_names WHERE name = $1", [text(name)])?.is_empty() {
                return Ok(None);
            }
            self.known_runs.write().insert(name.to_owned());
        }
        Ok(Some(run_place()))
    }

    fn add_run(&self, name: &str) -> Result<Place> {
        self.query("INSERT INTO run_names VALUES ($1) ON CONFLICT DO NOTHING", [text(name)])?;
        self.known_runs.write().insert(name.to_owned());
        Ok(run_place())
    }

    fn runs_location(&self) -> String {
        RUN_NAMES.to_owned()
    }

    fn import_note(&self, key: &str) -> Result<Option<String>> {
        Ok(self.column("SELECT note FROM import_notes WHERE key = $1", [text(key)])?.pop())
    }

    fn save_import_note(&self, key: &str, note: &str) -> Result<()> {
        let save =
            "INSERT INTO import_notes VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET note = $2";
        self.query(save, [text(key), text(note)]).map(drop)
    }
}

//! What a test does to the tables behind the registry's back.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use neuron_artifacts::postgres::{drop_database, new_database};
use neuron_core::{Clock, Result};
use neuron_postgres::{Auditor, Database, PostgresCatalogue, PostgresJournals};
use neuron_registry::{Locations, Registry, Workspace};
use neuron_store::{AuditEntry, AuditFilter};

use super::support::Site;
use crate::connect;

/// A database of its own.
pub struct Store {
    pub url: String,
    pub database: Database,
}

impl Store {
    pub fn new() -> Self {
        let url = new_database();
        Self { database: connect(&url), url }
    }

    /// Such registries share their connections, so each learns of the others' changes at once.
    pub fn open(&self, locations: Locations, clock: &Clock) -> Registry {
        open(&self.database, locations, clock).unwrap()
    }

    pub fn execute(&self, sql: impl Into<String>) {
        let sql = sql.into();
        let execute =
            |client: neuron_postgres::Client| async move { Ok(client.batch_execute(&sql).await?) };
        self.database.change_blocking(execute).unwrap();
    }

    /// The one value that a query gives.
    pub fn value(&self, sql: &str) -> String {
        let sql = format!("SELECT ({sql})::text");
        self.database
            .wait(|client| async move { Ok(client.query_one(&sql, &[]).await?.get(0)) })
            .unwrap()
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        drop_database(&self.url);
    }
}

pub fn open(database: &Database, locations: Locations, clock: &Clock) -> Result<Registry> {
    let workspace = match database.key_fingerprints()? {
        Some(keys) => Workspace::open_with_keys(locations, &keys)?,
        None => Workspace::open(locations)?,
    };
    database.record_keys(&workspace)?;
    workspace.join_store(database.id())?;
    let journals = Arc::new(PostgresJournals::new(database.clone(), &workspace.node_id()?));
    let catalogue = PostgresCatalogue::new(database.clone(), workspace.clone(), clock.clone())?;
    Ok(Registry::with_catalogue(workspace, clock.clone(), catalogue)
        .with_journal_database(journals))
}

pub fn copy_keys(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for name in ["neuron.key", "audit.key", "secrets.key", "input.key"] {
        fs::copy(from.join(name), to.join(name)).unwrap();
    }
}

/// Picks the row of a neuron's current version.
pub fn current(name: &str) -> String {
    format!("shelf = 'current' AND neuron = (SELECT id FROM neurons WHERE name = '{name}')")
}

impl Site {
    /// Another machine, with a copy of the keys and connections of its own to `url`.
    pub fn node(&self, name: &str, url: &str) -> Registry {
        let locations = Locations::under(self.dir.path().join(name));
        copy_keys(self.registry.workspace().config(), &locations.config);
        open(&connect(url), locations, &self.clock).unwrap()
    }

    /// Changes what would be this file beneath `neurons/`. `versions/1` is the oldest earlier one.
    pub fn edit(&self, relative: &str, content: impl AsRef<[u8]>) {
        let (name, file) = relative.split_once('/').unwrap();
        let (row, file) = match file.strip_prefix("versions/1/") {
            Some(file) => {
                let earlier = current(name).replace("current", "earlier");
                (format!("id = (SELECT min(id) FROM neuron_versions WHERE {earlier})"), file)
            }
            None => (current(name), file),
        };
        let bytes = format!("'\\x{}'", hex::encode(content));
        let change = match file {
            "state.json" => format!("state = convert_from({bytes}, 'UTF8')"),
            _ => format!("contents[array_position(paths, '{file}')] = {bytes}"),
        };
        self.store.execute(format!("UPDATE neuron_versions SET {change} WHERE {row}"));
    }

    pub fn stored_state(&self, name: &str) -> String {
        self.store.value(&format!("SELECT state FROM neuron_versions WHERE {}", current(name)))
    }

    /// How many removed neurons are kept.
    pub fn kept_aside(&self) -> usize {
        self.store.value("SELECT count(*) FROM neurons WHERE shelf = 'removed'").parse().unwrap()
    }

    pub fn audit_entries(&self, filter: &AuditFilter) -> Vec<AuditEntry> {
        let key = self.registry.workspace().audit_key().unwrap();
        let auditor = Auditor::new(self.store.database.clone(), key);
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(auditor.entries(filter.clone())).unwrap()
    }
}

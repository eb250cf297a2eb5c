//! What calls leave behind: journals, kv and recordings.

mod commits;
mod journal;
mod journal_limits;
mod kv;
mod moving;
mod recordings;

use std::fs;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use neuron_artifacts::postgres::new_database;
use neuron_core::{Clock, Digest};
use neuron_postgres::{Database, PostgresJournals};
use neuron_registry::Registry;
use neuron_store::journal::{InvocationId, Journal, JournalDatabase, Record};
use neuron_store::kv::{ID_FILE, id_in};
use neuron_workspace::{Locations, Workspace};
use tempfile::TempDir;

/// A workspace with the neurons `one` and `two`, as far as journals and kv need to know of them.
struct Site {
    workspace: Arc<Workspace>,
    registry: Registry,
    database: Option<Database>,
    _dir: TempDir,
}

fn on_both_stores(test: impl Fn(&Site)) {
    for database in [None, Some(crate::connect(&new_database()))] {
        println!("on {}", if database.is_some() { "PostgreSQL" } else { "SQLite" });
        test(&Site::new(database));
    }
}

impl Site {
    fn new(database: Option<Database>) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let [workspace, config, cache, home] =
            ["workspace", "config", "cache", "home"].map(|it| dir.path().join(it));
        let workspace = Workspace::open(Locations { workspace, config, cache, home }).unwrap();
        let mut registry = Registry::new(workspace.clone(), Clock::system());
        if let Some(database) = &database {
            registry = registry
                .with_journal_database(Arc::new(PostgresJournals::new(database.clone(), "node")));
        }
        let site = Self { workspace, registry, database, _dir: dir };
        ["one", "two"].iter().for_each(|name| site.install(name));
        site
    }

    fn install(&self, name: &str) {
        let dir = self.workspace.neurons().join(name);
        fs::create_dir_all(&dir).unwrap();
        fs::write(dir.join(ID_FILE), fastrand::u64(..).to_string()).unwrap();
    }

    /// Removes a neuron, whose `state` is then `removed` or `purged`.
    fn remove(&self, name: &str, state: &str) {
        if let Some(database) = &self.database {
            sql(
                database,
                &format!("SELECT mark_store('{name}', '{}', '{state}')", self.kv_id(name)),
            );
        }
        let shelf = self.workspace.state().join("removed").join(name);
        fs::create_dir_all(&shelf).unwrap();
        fs::rename(self.workspace.neurons().join(name), shelf.join("1")).unwrap();
        if state == "purged" {
            fs::remove_dir_all(shelf).unwrap();
        }
    }

    fn kv_id(&self, name: &str) -> String {
        id_in(&self.workspace.neurons().join(name)).unwrap()
    }

    fn journal(&self, name: &str) -> Journal {
        match &self.database {
            Some(database) => {
                PostgresJournals::new(database.clone(), "node").journal(name, &self.kv_id(name))
            }
            None => self.registry.journal(name).unwrap(),
        }
    }
}

fn sql(database: &Database, statements: &str) {
    let statements = statements.to_owned();
    database.wait(|client| async move { Ok(client.batch_execute(&statements).await?) }).unwrap();
}

fn count(database: &Database, rows: &str) -> i64 {
    let query = format!("SELECT count(*) FROM {rows}");
    database.wait(|client| async move { Ok(client.query_one(&query, &[]).await?.get(0)) }).unwrap()
}

fn at(second: i64) -> Timestamp {
    "2030-01-01T00:00:00.000123Z".parse::<Timestamp>().unwrap() + SignedDuration::from_secs(second)
}

fn call(started_at: Timestamp) -> Record {
    let id = InvocationId::new(started_at);
    Record::new(id, "trace".into(), "owner".into(), "1.0.0".into(), Digest([7; 32]))
}

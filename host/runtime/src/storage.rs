//! Chooses where the shared state is: in the workspace's own files, or in PostgreSQL.

use std::sync::Arc;

use neuron_core::{Clock, Error, Result};
use neuron_files::{Attachments, Ledger};
use neuron_governance::PolicyFile;
use neuron_net::{SecretStore, Secrets, SecretsFile};
use neuron_postgres::{
    Auditor, Database, PostgresCatalogue, PostgresJournals, PostgresKv, PostgresPolicy,
    PostgresRecordings, PostgresSecrets, PostgresStore,
};
use neuron_registry::Registry;
use neuron_store::recordings::{RecordingFiles, RecordingStore};
use neuron_store::{
    AuditEvent, Kv, KvStore, KvTransaction, PolicyStore, RecordStore, SqliteStore, Store,
};
use neuron_workspace::{InUse, Workspace};

use crate::HostOptions;

/// Gives each part of the host the store's implementation of its trait.
pub(crate) struct Storage {
    pub workspace: Arc<Workspace>,
    /// None for the embedded store.
    pub database: Option<Database>,
    pub clock: Clock,
    /// Keeps the workspace from being moved to PostgreSQL while it is open. A host that went on
    /// with the embedded store would miss every later change.
    _in_use: InUse,
}

impl Storage {
    pub fn open(options: &HostOptions) -> Result<Self> {
        let database = options.store.as_ref().map(Database::connect).transpose()?;
        let keys = database.as_ref().map(Database::key_fingerprints).transpose()?.flatten();
        let workspace = match &keys {
            Some(keys) => Workspace::open_with_keys(options.locations.clone(), keys)?,
            None => Workspace::open(options.locations.clone())?,
        };
        let clock = match &database {
            Some(database) if options.clock.is_system() => database.clock(),
            _ => options.clock.clone(),
        };
        let storage = Self { _in_use: workspace.use_shared()?, workspace, database, clock };
        storage.join()?;
        if let (Some(database), None) = (&storage.database, keys) {
            database.record_keys(&storage.workspace)?;
        }
        if let Some(database) = &storage.database {
            database.claim_node(&storage.workspace)?;
        }
        Ok(storage)
    }

    pub fn state(&self) -> Result<Arc<dyn Store>> {
        let Self { workspace, database, .. } = self;
        let Some(database) = database else {
            return Ok(Arc::new(SqliteStore::new(workspace.state(), workspace.audit()?)));
        };
        let auditor = self.auditor(database)?;
        Ok(Arc::new(PostgresStore::new(database.clone(), auditor, &workspace.node_id()?)))
    }

    /// An edit of `policy.yaml` is audited in `records`.
    pub fn policy(&self, records: Arc<dyn RecordStore>) -> Result<Arc<dyn PolicyStore>> {
        let Self { workspace, database, .. } = self;
        let Some(database) = database else {
            return Ok(Arc::new(PolicyFile::new(
                workspace.policy_file(),
                workspace.state(),
                records,
            )));
        };
        let auditor = self.auditor(database)?;
        Ok(Arc::new(PostgresPolicy::new(database.clone(), auditor, workspace.input_key()?)))
    }

    pub fn secrets(&self) -> Arc<dyn SecretStore> {
        match &self.database {
            Some(database) => Arc::new(PostgresSecrets::new(database.clone())),
            None => Arc::new(SecretsFile::new(self.workspace.state().join(SecretsFile::NAME))),
        }
    }

    /// The secrets, if the store can change them and audit that as `entry` in one transaction.
    pub fn audited_secrets(&self, entry: &AuditEvent) -> Result<Option<Secrets>> {
        let Self { workspace, database: Some(database), .. } = self else { return Ok(None) };
        let auditor = self.auditor(database)?;
        let store = PostgresSecrets::new(database.clone()).audited(auditor, entry.clone());
        Ok(Some(Secrets::in_store(Arc::new(store), workspace.secrets_key()?)))
    }

    pub fn registry(&self) -> Result<Registry> {
        let (workspace, clock) = (self.workspace.clone(), self.clock.clone());
        let Some(database) = &self.database else { return Ok(Registry::new(workspace, clock)) };
        let journals = PostgresJournals::new(database.clone(), &workspace.node_id()?);
        let catalogue = PostgresCatalogue::new(database.clone(), workspace.clone(), clock.clone())?;
        let registry = Registry::with_catalogue(workspace, clock, catalogue);
        Ok(registry.with_journal_database(Arc::new(journals)))
    }

    /// The kv stores, and the ledger that commits their writes together with the files.
    pub fn kv_and_ledger(&self) -> Result<(Arc<dyn KvStore>, Ledger)> {
        let (state, clock) = (self.workspace.state(), self.clock.clone());
        let Some(database) = &self.database else {
            let kv = Arc::new(Kv::new(self.workspace.neurons()));
            return Ok((kv.clone(), Ledger::new(state, clock, Arc::new(KvWrites(kv)))));
        };
        let kv = Arc::new(PostgresKv::new(database.clone(), &self.workspace.node_id()?));
        Ok((kv.clone(), Ledger::sharing(state, clock, kv)))
    }

    pub fn recordings(&self) -> Box<dyn RecordingStore> {
        match &self.database {
            Some(database) => Box::new(PostgresRecordings(database.clone())),
            None => Box::new(RecordingFiles::new(self.workspace.state())),
        }
    }

    fn auditor(&self, database: &Database) -> Result<Auditor> {
        Ok(Auditor::new(database.clone(), self.workspace.audit_key()?))
    }

    /// Holds a workspace to one store, since its state would be missing or stale in any other.
    fn join(&self) -> Result<()> {
        let root = self.workspace.root().display();
        if self.workspace.moving_to()?.is_some() {
            return Err(Error::usage(format!("a move of the workspace `{root}` was interrupted"))
                .hint("run `neuron store move` again, with the same database"));
        }
        match (self.workspace.store_id()?, &self.database) {
            (None, None) => Ok(()),
            (Some(id), Some(database)) if id == database.id() => Ok(()),
            (Some(_), None) => {
                Err(Error::usage(format!("the workspace `{root}` keeps its state in PostgreSQL"))
                    .hint("give the database's address with `--store` or NEURON_STORE"))
            }
            (Some(_), Some(database)) => Err(Error::usage(format!(
                "the workspace `{root}` is a node of another store than {}",
                database.address()
            ))
            .hint("check the address, or name a new directory with `--workspace`")),
            (None, Some(_)) if self.workspace.has_embedded_state()? => Err(Error::usage(format!(
                "the workspace `{root}` has state of its own, which the database lacks"
            ))
            .hint("move it with `neuron store move`, or name a new directory with `--workspace`")),
            (None, Some(database)) => self.workspace.join_store(database.id()),
        }
    }
}

/// Stores kv writes in the ledger, so that they commit, recover and undo together with the files.
struct KvWrites(Arc<Kv>);

impl Attachments for KvWrites {
    fn check(&self, data: &str) -> Result<String> {
        Ok(self.0.check(&KvTransaction::decode(data)?)?.encode())
    }

    fn apply(&self, data: &str) -> Result<()> {
        self.0.apply(&KvTransaction::decode(data)?)
    }

    fn is_atomic(&self, data: &str) -> bool {
        KvTransaction::decode(data).is_ok_and(|writes| writes.is_atomic())
    }
}

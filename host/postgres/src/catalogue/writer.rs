//! Changing one neuron, in one short transaction.
//!
//! No lock is held while a node reads and decides. Its commit is refused if the name has changed
//! meanwhile, and the registry then decides again.

use deadpool_postgres::Transaction;
use neuron_core::{Error, ErrorClass, Result};
use neuron_registry::catalogue::{
    Catalogue, Edit, Fate, KEPT_REMOVALS, KEPT_VERSIONS, Record, Refusal, Removal, Stored, Summary,
    Wait, Writer,
};
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;

use super::rows::NewRow;
use super::{PostgresCatalogue, text};
use crate::statements::query;
use crate::{Auditor, Client, Fault, columns};

const BASIS: &str = "
    SELECT (SELECT number FROM neuron_names WHERE name = $1),
        (SELECT id FROM neurons WHERE name = $1 AND shelf <> 'removed'),
        (SELECT fingerprint FROM key_fingerprints WHERE file = 'neuron.key')";

/// If the row of the current version was deleted by hand, an empty one holds the state.
const SET_STATE: &str = "
    INSERT INTO neuron_versions (neuron, state) VALUES ($1, $2)
    ON CONFLICT (neuron) WHERE shelf = 'current' DO UPDATE SET state = $2";
const SHELVE_NEURON: &str = "
    UPDATE neurons SET shelf = $2, removed_by = $3, shelved = nextval('shelf_order') WHERE id = $1";
const DROP_OLD_REMOVALS: &str = "
    DELETE FROM neurons WHERE id IN (
        SELECT id FROM neurons WHERE shelf = 'removed' AND removed_by = $1
        ORDER BY shelved DESC OFFSET $2)";
const SHELVE_VERSION: &str = "
    UPDATE neuron_versions SET shelf = $2, shelved = nextval('shelf_order')
    WHERE neuron = $1 AND shelf = 'current'";
const DROP_OLD_VERSIONS: &str = "
    DELETE FROM neuron_versions WHERE id IN (
        SELECT id FROM neuron_versions WHERE neuron = $1 AND shelf = $2
        ORDER BY shelved DESC OFFSET $3)";
const BRING_BACK: &str = "
    UPDATE neuron_versions SET shelf = 'current', state = $2 WHERE id = (
        SELECT id FROM neuron_versions WHERE neuron = $1 AND shelf = 'earlier'
        ORDER BY shelved DESC LIMIT 1)";
pub(super) const MARK_USED: &str = "
    INSERT INTO neuron_names SELECT name, number, nonce FROM change_catalogue(), unnest($1::text[]) name
    ON CONFLICT DO NOTHING";

pub(super) struct PostgresWriter<'a> {
    catalogue: &'a PostgresCatalogue,
    name: &'a str,
    wait: Wait,
    basis: Basis,
    refusal: Option<Refusal>,
}

/// What a decision rests on, and so must be the same at its commit.
#[derive(Clone, PartialEq)]
struct Basis {
    revision: Option<i64>,
    neuron: Option<i64>,
    signing_key: Option<String>,
}

impl Basis {
    fn read(rows: &[Row]) -> Result<Self, Fault> {
        let row = &rows[0];
        Ok(Self {
            revision: row.try_get(0)?,
            neuron: row.try_get(1)?,
            signing_key: row.try_get(2)?,
        })
    }
}

impl<'a> PostgresWriter<'a> {
    pub fn begin(catalogue: &'a PostgresCatalogue, name: &'a str, wait: Wait) -> Result<Self> {
        let basis = Basis::read(&catalogue.query(BASIS, [text(name)])?)?;
        Ok(Self { catalogue, name, wait, basis, refusal: None })
    }
}

impl Writer for PostgresWriter<'_> {
    fn read(&self) -> Result<Option<Stored>> {
        self.catalogue.read(self.name)
    }

    fn location_once_removed(&self) -> Result<Option<String>> {
        Ok(self.basis.neuron.map(super::rows::neuron_location))
    }

    fn commit(&mut self, edit: Edit<'_>, record: Record) -> Result<()> {
        let PostgresCatalogue { database, auditor, .. } = self.catalogue;
        let (name, basis, wait) = (self.name.to_owned(), self.basis.clone(), self.wait);
        let change = Change { name, basis, wait, step: Step::of(edit)?, record };
        let (is_purge, auditor) = (matches!(change.step, Step::Purge), auditor.clone());
        let work = |client| async move {
            match change.commit(client, &auditor).await {
                Err(fault) if is_lock_timeout(&fault) => Ok(Err(Refusal::Busy)),
                committed => committed.map(|basis| basis.ok_or(Refusal::Overtaken)),
            }
        };
        let committed = match is_purge {
            // Deleting a journal takes as long as the journal is large.
            true => database.wait_long(work).inspect(|_| drop(database.confirm_blocking()))?,
            false => database.change_blocking(work)?,
        };
        self.refusal = committed.as_ref().err().copied();
        self.basis = committed.map_err(refused)?;
        Ok(())
    }

    fn refusal(&self) -> Option<Refusal> {
        self.refusal
    }
}

pub(super) fn is_lock_timeout(fault: &Fault) -> bool {
    matches!(fault, Fault::Database(cause) if cause.code() == Some(&SqlState::LOCK_NOT_AVAILABLE))
}

pub(super) fn refused(refusal: Refusal) -> Error {
    let message = match refusal {
        Refusal::Overtaken => "other nodes keep changing the same neuron",
        Refusal::Busy => "another node is changing the neurons, and did not finish in time",
    };
    Error::new(ErrorClass::Overloaded, message).hint("nothing was done; try again")
}

/// Locks the catalogue until the transaction ends.
///
/// The server ends that if its node falls silent, and sooner than others give up waiting.
pub(super) async fn lock(transaction: &Transaction<'_>, wait: Wait) -> Result<(), Fault> {
    let patience = if wait == Wait::Patiently { "10s" } else { "500ms" };
    let lock = format!(
        "SET LOCAL idle_in_transaction_session_timeout = '5s';
         SET LOCAL lock_timeout = '{patience}';
         SELECT change_catalogue()"
    );
    Ok(transaction.batch_execute(&lock).await?)
}

/// An [`Edit`] that owns its data, for the database's thread.
enum Step {
    SetState { state: String, shelf: Option<&'static str> },
    Install { row: NewRow, callees: Vec<String>, replaced: Option<Fate> },
    Rollback { state: String },
    Remove { by: Option<String> },
    Purge,
}

impl Step {
    fn of(edit: Edit<'_>) -> Result<Self> {
        Ok(match edit {
            Edit::Life(life) => Self::SetState { state: life.encode()?, shelf: None },
            Edit::Archive(life) => {
                Self::SetState { state: life.encode()?, shelf: Some("archived") }
            }
            Edit::Restore { life, .. } => {
                Self::SetState { state: life.encode()?, shelf: Some("installed") }
            }
            Edit::Install(new) => {
                let (signature, summary) =
                    (new.signature.clone().into(), Summary::of(new.manifest));
                let row = NewRow::new(Some(new.bundle), Some(signature), &new.life, Some(summary))?;
                let callees = new.callees.iter().map(|name| name.to_string()).collect();
                Self::Install { row, callees, replaced: new.replaced }
            }
            Edit::Rollback(life) => Self::Rollback { state: life.encode()? },
            Edit::Remove(Removal::Keep) => Self::Remove { by: None },
            Edit::Remove(Removal::KeepFor(by)) => Self::Remove { by: Some(columns::name(by)) },
            Edit::Remove(Removal::Purge) => Self::Purge,
        })
    }
}

struct Change {
    name: String,
    basis: Basis,
    wait: Wait,
    step: Step,
    record: Record,
}

impl Change {
    /// Gives the basis afterwards, or none if it had changed before.
    async fn commit(self, mut client: Client, auditor: &Auditor) -> Result<Option<Basis>, Fault> {
        let transaction = client.transaction().await?;
        let sent = match &self.step {
            Step::Install { row, .. } => Some(row.insert(&transaction, None, "current").await?),
            _ => None,
        };
        lock(&transaction, self.wait).await?;
        if Basis::read(&query(&transaction, BASIS, &[&self.name]).await?)? != self.basis {
            return Ok(None);
        }
        self.apply(&transaction, sent).await?;
        let basis = Basis::read(&query(&transaction, BASIS, &[&self.name]).await?)?;
        for event in Vec::from_iter(self.record.entries()) {
            auditor.append(&transaction, event).await?;
        }
        transaction.commit().await?;
        Ok(Some(basis))
    }

    /// `sent` is the id of the version that an install has sent ahead.
    async fn apply(&self, transaction: &Transaction<'_>, sent: Option<i64>) -> Result<(), Fault> {
        let (mut neuron, nobody) = (self.basis.neuron, None::<&str>);
        match &self.step {
            Step::SetState { state, shelf } => {
                query(transaction, SET_STATE, &[&neuron, state]).await?;
                if let Some(shelf) = shelf {
                    query(transaction, SHELVE_NEURON, &[&neuron, shelf, &nobody]).await?;
                }
            }
            Step::Install { callees, replaced, .. } => {
                if let Some(fate) = replaced {
                    replace_current(transaction, neuron, *fate).await?;
                } else {
                    let add = "INSERT INTO neurons (name) VALUES ($1) RETURNING id";
                    neuron = query(transaction, add, &[&self.name]).await?[0].try_get(0)?;
                }
                let attach = "UPDATE neuron_versions SET neuron = $1 WHERE id = $2";
                query(transaction, attach, &[&neuron, &sent]).await?;
                query(transaction, MARK_USED, &[callees]).await?;
            }
            Step::Rollback { state } => {
                replace_current(transaction, neuron, Fate::Withdrawn).await?;
                query(transaction, BRING_BACK, &[&neuron, state]).await?;
            }
            Step::Remove { by } => {
                query(transaction, SHELVE_NEURON, &[&neuron, &"removed", by]).await?;
                query(transaction, DROP_OLD_REMOVALS, &[by, &(KEPT_REMOVALS as i64)]).await?;
            }
            Step::Purge => {
                query(transaction, "DELETE FROM neurons WHERE id = $1", &[&neuron]).await?;
            }
        }
        Ok(())
    }
}

async fn replace_current(
    transaction: &Transaction<'_>,
    neuron: Option<i64>,
    fate: Fate,
) -> Result<(), Fault> {
    let shelf = match fate {
        Fate::Earlier => "earlier",
        Fate::Withdrawn => "withdrawn",
        Fate::Identical => {
            let delete = "DELETE FROM neuron_versions WHERE neuron = $1 AND shelf = 'current'";
            return query(transaction, delete, &[&neuron]).await.map(drop);
        }
    };
    query(transaction, SHELVE_VERSION, &[&neuron, &shelf]).await?;
    query(transaction, DROP_OLD_VERSIONS, &[&neuron, &shelf, &(KEPT_VERSIONS as i64)])
        .await
        .map(drop)
}

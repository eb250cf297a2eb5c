//! The kv stores in one table, and the transaction that decides a commit.

mod import;
mod statements;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use neuron_core::{Error, ErrorClass, Result};
use neuron_files::{SharedAttachments, Verdict};
use neuron_store::kv::{MAX_BYTES_PER_SENDER, rules};
use neuron_store::{KvStore, KvTransaction};

pub(crate) use self::import::import;
use crate::values::{fetch, values};
use crate::{Database, Fault};

/// How long a commit whose answer was lost keeps trying to find out its verdict.
const RESOLVE_FOR: Duration = Duration::from_secs(2);

const READ: &str = "SELECT
    (SELECT value FROM kv WHERE (storage, kv_id, sender, key) = ($1, $2, $3, $4)),
    EXISTS (SELECT FROM retired_stores WHERE (storage, kv_id) = ($1, $2))";

/// Waits for the commit's own transaction, if that is still open, since both insert the same key.
/// The update changes nothing, but returns the row that this statement's snapshot would not show.
const RESOLVE: &str = "
    INSERT INTO kv_commits VALUES ($1, $2, false)
    ON CONFLICT (node_id, commit_id) DO UPDATE SET is_applied = kv_commits.is_applied
    RETURNING is_applied, inverse";

/// The kv stores, as one node's ledger commits to them.
#[derive(Clone)]
pub struct PostgresKv {
    database: Database,
    node: Arc<str>,
    bytes_per_sender: u64,
}

impl PostgresKv {
    /// Only one ledger may commit under the name `node`.
    pub fn new(database: Database, node: &str) -> Self {
        Self { database, node: node.into(), bytes_per_sender: MAX_BYTES_PER_SENDER }
    }

    /// The same with another limit than [`MAX_BYTES_PER_SENDER`].
    #[must_use]
    pub fn with_bytes_per_sender(self, bytes_per_sender: u64) -> Self {
        Self { bytes_per_sender, ..self }
    }

    /// Runs the deciding transaction. `is_sent` is set when it can no longer be called off.
    fn try_commit(
        &self,
        id: &str,
        data: &str,
        expected: Option<&str>,
        is_sent: Arc<AtomicBool>,
    ) -> Result<Verdict> {
        let (this, id, call) = (self.clone(), id.to_owned(), KvTransaction::decode(data)?);
        let expected = expected.map(str::to_owned);
        self.database.wait(move |mut client| async move {
            let transaction = client.transaction().await?;
            statements::lock(&transaction, &call).await?;
            let checked = statements::check(&transaction, &call, this.bytes_per_sender).await?;
            let inverse = expected
                .and_then(|expected| Some(checked.inverse.encode()).filter(|it| *it != expected));
            let marking = statements::mark(&transaction, &this.node, &id, inverse.as_deref());
            futures_util::try_join!(marking, statements::write(&transaction, &call, &checked))?;
            is_sent.store(true, Ordering::SeqCst);
            transaction.commit().await?;
            Ok(Verdict::Applied { inverse })
        })
    }
}

impl KvStore for PostgresKv {
    fn read(&self, call: &KvTransaction, neuron: &str, key: &str) -> Result<Option<String>> {
        let kv_id = call.store_id(neuron).ok_or_else(|| rules::removed(neuron))?;
        let place = values![
            neuron.to_owned(),
            kv_id.to_owned(),
            call.sender().to_owned(),
            key.as_bytes().to_vec()
        ];
        let row = &fetch(&self.database, READ, place)?[0];
        match row.try_get(1).map_err(Fault::from)? {
            true => Err(rules::removed(neuron)),
            false => Ok(row.try_get(0).map_err(Fault::from)?),
        }
    }

    fn check(&self, call: &KvTransaction) -> Result<KvTransaction> {
        let (call, limit) = (call.clone(), self.bytes_per_sender);
        self.database.wait(move |client| async move {
            Ok(statements::check(&*client, &call, limit).await?.inverse)
        })
    }
}

impl SharedAttachments for PostgresKv {
    fn check(&self, data: &str) -> Result<String> {
        Ok(KvStore::check(self, &KvTransaction::decode(data)?)?.encode())
    }

    fn commit(&self, id: &str, data: &str, inverse: Option<&str>) -> Result<Verdict> {
        let is_sent = Arc::new(AtomicBool::new(false));
        match self.try_commit(id, data, inverse, is_sent.clone()) {
            Err(error) if !is_sent.load(Ordering::SeqCst) => return Ok(Verdict::Refused(error)),
            Err(error) => tracing::warn!(%error, "a kv commit got no answer"),
            applied => return applied,
        }
        let started = Instant::now();
        loop {
            match self.resolve(id) {
                Err(_) if started.elapsed() < RESOLVE_FOR => std::thread::sleep(RESOLVE_FOR / 40),
                resolved => return resolved,
            }
        }
    }

    fn resolve(&self, id: &str) -> Result<Verdict> {
        let row =
            &fetch(&self.database, RESOLVE, values![self.node.to_string(), id.to_owned()])?[0];
        Ok(match row.try_get(0).map_err(Fault::from)? {
            true => Verdict::Applied { inverse: row.try_get(1).map_err(Fault::from)? },
            false => Verdict::Refused(called_off()),
        })
    }
}

fn called_off() -> Error {
    let message = "the database did not confirm the commit; nothing was written";
    Error::new(ErrorClass::Unavailable, message).hint("call again")
}

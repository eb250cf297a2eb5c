//! The steps of a kv commit. Each is a statement for each neuron, however many keys there are.

use deadpool_postgres::{GenericClient, Transaction};
use neuron_core::Result;
use neuron_store::KvTransaction;
use neuron_store::kv::Section;
use neuron_store::kv::rules::{self, Found};
use tokio_postgres::Statement;

use crate::Fault;

/// A call with more keys has its statements planned afresh.
const FEW_KEYS: usize = 16;

/// Keys are private to a sender, and so are the limits, so one lock for the sender covers both.
/// The shared locks hold off the removal of the neurons. See `mark_store`.
const LOCK: &str = "
    SELECT pg_advisory_xact_lock(hashtext('neuron_host.kv'), hashtext($1)), (
        SELECT count(pg_advisory_xact_lock_shared(hashtext('neuron_host.store'), hashtext(name)))
        FROM unnest($2::text[]) AS name
    )";

/// `$4` are the keys that were read, of which a hash will do, and `$5` those that are written.
const FIND: &str = "SELECT
    ARRAY (
        SELECT (SELECT sha256(convert_to(value, 'UTF8')) FROM kv
            WHERE (storage, kv_id, sender, key) = ($1, $2, $3, wanted))
        FROM unnest($4::bytea[]) WITH ORDINALITY AS keys (wanted, place) ORDER BY place
    ) AS hashes,
    ARRAY (
        SELECT (SELECT value FROM kv WHERE (storage, kv_id, sender, key) = ($1, $2, $3, wanted))
        FROM unnest($5::bytea[]) WITH ORDINALITY AS keys (wanted, place) ORDER BY place
    ) AS old_values,
    coalesce((SELECT bytes FROM kv_totals WHERE (storage, kv_id, sender) = ($1, $2, $3)), 0) AS stored_bytes,
    (SELECT coalesce(sum(bytes), 0)::bigint FROM kv_totals AS own WHERE sender = $3 AND NOT EXISTS (
        SELECT FROM retired_stores WHERE (storage, kv_id) = (own.storage, own.kv_id)
    )) AS held_bytes,
    EXISTS (SELECT FROM retired_stores WHERE (storage, kv_id) = ($1, $2)) AS is_retired";

/// `$4` and `$5` are the keys and their values, of which a null deletes.
const WRITE: &str = "
    WITH writes AS (SELECT * FROM unnest($4::bytea[], $5::text[]) AS writes (key, value)),
    deleted AS (
        DELETE FROM kv WHERE (storage, kv_id, sender) = ($1, $2, $3)
            AND key = ANY (ARRAY (SELECT key FROM writes WHERE value IS NULL))
    ), stored AS (
        INSERT INTO kv SELECT $1, $2, $3, key, value FROM writes WHERE value IS NOT NULL
        ON CONFLICT (storage, kv_id, sender, key) DO UPDATE SET value = excluded.value
    )
    INSERT INTO kv_totals VALUES ($3, $1, $2, $6)
    ON CONFLICT (sender, storage, kv_id) DO UPDATE SET bytes = kv_totals.bytes + excluded.bytes";

/// The node has settled its earlier commits, so their marks go. A fence stays for much longer than
/// any transaction can.
const MARK: &str = "
    WITH settled AS (
        DELETE FROM kv_commits WHERE node_id = $1 AND commit_id <> $2
            AND (is_applied OR decided_at < now() - interval '1 day')
    )
    INSERT INTO kv_commits VALUES ($1, $2, true, $3) ON CONFLICT DO NOTHING";

/// A transaction that may be committed.
pub(super) struct Checked {
    pub inverse: KvTransaction,
    /// Of each section's store, in order.
    growth: Vec<i64>,
}

/// A statement of its own, so that the next one sees what the lock's last holder wrote.
pub(super) async fn lock(transaction: &Transaction<'_>, call: &KvTransaction) -> Result<(), Fault> {
    let neurons = Vec::from_iter(call.sections().map(|(neuron, _)| neuron));
    let lock = transaction.prepare_cached(LOCK).await?;
    transaction.execute(&lock, &[&call.sender(), &neurons]).await?;
    Ok(())
}

pub(super) async fn check(
    client: &impl GenericClient,
    call: &KvTransaction,
    bytes_per_sender: u64,
) -> Result<Checked, Fault> {
    let find = prepare(client, FIND, call).await?;
    let (mut inverse, mut growth, mut held) = (KvTransaction::new(call.sender()), Vec::new(), 0);
    for (neuron, section) in call.sections() {
        let read = Vec::from_iter(section.reads.keys().map(|key| key.as_bytes()));
        let (kv_id, written) = (kv_id(neuron, section)?, written_keys(section));
        let row =
            client.query_one(&find, &[&neuron, &kv_id, &call.sender(), &read, &written]).await?;
        if !written.is_empty() && row.try_get("is_retired")? {
            return Err(rules::removed(neuron).into());
        }
        let hashes: Vec<Option<&[u8]>> = row.try_get("hashes")?;
        let found = Found {
            fingerprints: hashes.into_iter().map(rules::fingerprint_of_hash).collect(),
            old_values: row.try_get("old_values")?,
            stored_bytes: row.try_get("stored_bytes")?,
        };
        growth.push(rules::judge(neuron, section, found, &mut inverse)?);
        held = row.try_get("held_bytes")?;
    }
    rules::check_room(held, growth.iter().sum(), bytes_per_sender)?;
    Ok(Checked { inverse, growth })
}

pub(super) async fn write(
    transaction: &Transaction<'_>,
    call: &KvTransaction,
    checked: &Checked,
) -> Result<(), Fault> {
    let write = prepare(transaction, WRITE, call).await?;
    let sections = Vec::from_iter(call.sections().zip(&checked.growth));
    for ((neuron, section), growth) in sections {
        if !section.writes.is_empty() {
            let values = Vec::from_iter(section.writes.values().map(Option::as_deref));
            let (kv_id, keys) = (kv_id(neuron, section)?, written_keys(section));
            transaction
                .execute(&write, &[&neuron, &kv_id, &call.sender(), &keys, &values, growth])
                .await?;
        }
    }
    Ok(())
}

/// Notes that the commit `id` stands, unless recovery has already said that it does not.
pub(super) async fn mark(
    transaction: &Transaction<'_>,
    node: &str,
    id: &str,
    inverse: Option<&str>,
) -> Result<(), Fault> {
    let mark = transaction.prepare_cached(MARK).await?;
    match transaction.execute(&mark, &[&node, &id, &inverse]).await? {
        0 => Err(super::called_off().into()),
        _ => Ok(()),
    }
}

/// A cached plan may date from when the table was small, and read it through for each key.
async fn prepare(
    client: &impl GenericClient,
    statement: &str,
    call: &KvTransaction,
) -> Result<Statement, Fault> {
    let keys: usize = call.sections().map(|(_, it)| it.reads.len() + it.writes.len()).sum();
    Ok(match keys {
        ..=FEW_KEYS => client.prepare_cached(statement).await?,
        _ => client.prepare(statement).await?,
    })
}

/// Writes that name no store could belong to a removed namesake.
fn kv_id<'a>(neuron: &str, section: &'a Section) -> Result<&'a str> {
    section.store_id.as_deref().ok_or_else(|| rules::removed(neuron))
}

fn written_keys(section: &Section) -> Vec<&[u8]> {
    section.writes.keys().map(|key| key.as_bytes()).collect()
}

//! Marks. A file's is found by its path on every node, since a doubt must count as private.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use deadpool_postgres::Transaction;
use jiff::Timestamp;
use neuron_core::{Result, Sources};
use neuron_store::{Holder, HolderKind, Mark, MarkStore};

use super::known_marks::Question;
use super::{PostgresStore, execute, json_text, moment, query, query_one, standing};
use crate::columns::{Text, json, name, text};
use crate::revisions::LEASE;
use crate::{Client, Fault, Topic};

/// The marks of files beneath any of the folders `$2`. `0` is the character after `/`.
const BENEATH: &str = "
    FROM unnest($2::text[]) AS folder, LATERAL (
        SELECT key, sources FROM marks
        WHERE kind = 'file' AND sender = ''
          AND left(lower(name), 256) BETWEEN left(folder || '/', 256) AND left(folder || '0', 256)
          AND lower(name) > folder || '/' AND lower(name) < folder || '0' OFFSET 0) AS beneath";
const UPSERT: &str = "
    INSERT INTO marks
    SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::bigint[])
    ON CONFLICT (key) DO UPDATE
    SET name = excluded.name, sources = excluded.sources, expires_at = excluded.expires_at";

#[async_trait]
impl MarkStore for PostgresStore {
    async fn sources(&self, holders: Vec<Holder>) -> Result<Sources> {
        let (mut keys, folders) = (Vec::new(), folders(&holders));
        for holder in &holders {
            match holder.kind {
                HolderKind::File => keys.extend(
                    Path::new(&holder.name).ancestors().map(|above| key(&Holder::file(above))),
                ),
                _ => keys.push(key(holder)),
            }
        }
        let read = self.database.run(move |client| async move {
            let select = format!(
                "SELECT sources FROM marks WHERE key = ANY ($1) UNION SELECT sources {BENEATH} ORDER BY 1"
            );
            let mut all = Sources::default();
            for row in query(&*client, &select, &[&keys, &folders]).await? {
                all.extend(json::<Sources>(&row, 0)?.iter().cloned());
            }
            Ok(all)
        });
        read.await
    }

    async fn known_sources(&self, holders: Vec<Holder>) -> Result<Sources> {
        let (revision, question) =
            (self.database.revision(Topic::Marks).await?, Question::about(&holders));
        if let Some(known) = self.known_marks.get(revision, question) {
            return Ok(known);
        }
        let sources = self.sources(holders).await?;
        self.known_marks.insert(revision, question, sources.clone());
        Ok(sources)
    }

    async fn mark(&self, marks: Vec<Mark>, now: Timestamp) -> Result<()> {
        let is_read_by_running_calls =
            marks.iter().any(|mark| matches!(mark.holder.kind, HolderKind::File | HolderKind::Kv));
        let age = self.database.change(move |client| write(client, marks, now)).await?;
        // A node that believes that nothing is marked does not look. A call that runs there now
        // must find these marks before it can read their data, so that belief has to run out.
        if is_read_by_running_calls && age < LEASE {
            tokio::time::sleep(LEASE - age).await;
        }
        Ok(())
    }

    async fn marks(&self, sender: Option<&str>) -> Result<Vec<Mark>> {
        let sender = sender.map(|sender| text(sender).into_owned());
        let read = self.database.run(move |client| async move {
            let select = "
                SELECT kind, sender, name, sources, expires_at FROM marks
                WHERE $1::text IS NULL OR sender = $1
                ORDER BY kind = 'file', sender, kind, lower(name)";
            let mut marks = Vec::new();
            for row in query(&*client, select, &[&sender]).await? {
                let kind: HolderKind = row.try_get::<_, &str>(0)?.parse()?;
                let (Text(sender), Text(name)) = (row.try_get(1)?, row.try_get(2)?);
                let expires_at = row.try_get::<_, Option<i64>>(4)?.map(moment).transpose()?;
                marks.push(Mark {
                    holder: Holder { kind, sender, name },
                    sources: json(&row, 3)?,
                    expires_at,
                });
            }
            Ok(marks)
        });
        read.await
    }
}

/// Returns for how long, at the least, something has been marked.
async fn write(mut client: Client, marks: Vec<Mark>, now: Timestamp) -> Result<Duration, Fault> {
    let transaction = client.transaction().await?;
    standing::lock(&transaction).await?;
    let first = "UPDATE first_mark SET committed_by = NULL WHERE NOT EXISTS (SELECT FROM marks)";
    if execute(&transaction, first, &[]).await? > 0 {
        standing::announce(&transaction).await?;
    }
    let added = add(&transaction, marks).await?;
    let expired =
        execute(&transaction, "DELETE FROM marks WHERE expires_at <= $1", &[&now.as_microsecond()])
            .await?;
    if added + expired > 0 {
        announce(&transaction).await?;
    }
    transaction.commit().await?;

    let age = "
        WITH noted AS (UPDATE first_mark SET committed_by = clock_timestamp() WHERE committed_by IS NULL)
        SELECT coalesce(extract(epoch FROM clock_timestamp() - committed_by), 0)::float8 FROM first_mark";
    Ok(Duration::try_from_secs_f64(query_one(&*client, age, &[]).await?.try_get(0)?)
        .unwrap_or_default())
}

/// Adds each mark's sources to those of its holder, and returns how many holders gained any. The
/// caller keeps other writers out.
pub(super) async fn add(transaction: &Transaction<'_>, marks: Vec<Mark>) -> Result<u64, Fault> {
    let keys: Vec<_> = marks.iter().map(|mark| key(&mark.holder)).collect();
    let mut held = HashMap::<String, Sources>::new();
    for row in
        query(transaction, "SELECT key, sources FROM marks WHERE key = ANY ($1)", &[&keys]).await?
    {
        held.insert(row.try_get(0)?, json(&row, 1)?);
    }
    let mut changed = HashMap::new();
    for (key, mark) in keys.iter().zip(&marks) {
        let sources = held.entry(key.clone()).or_default();
        if !mark.sources.iter().all(|source| sources.covers(source)) {
            sources.extend(mark.sources.iter().cloned());
            changed.insert(key, mark);
        }
    }
    let (keys, marks): (Vec<&String>, Vec<&Mark>) = changed.into_iter().unzip();
    let kinds: Vec<_> = marks.iter().map(|mark| mark.holder.kind.as_str()).collect();
    let senders: Vec<_> = marks.iter().map(|mark| text(&mark.holder.sender)).collect();
    let names: Vec<_> = marks.iter().map(|mark| text(&mark.holder.name)).collect();
    let sources = keys.iter().map(|key| json_text(&held[*key])).collect::<Result<Vec<_>>>()?;
    let ends: Vec<_> =
        marks.iter().map(|mark| mark.expires_at.map(Timestamp::as_microsecond)).collect();
    execute(transaction, UPSERT, &[&keys, &kinds, &senders, &names, &sources, &ends]).await
}

/// Removes the marks of these holders, and those beneath a folder. Returns how many there were.
pub(super) async fn remove(
    transaction: &Transaction<'_>,
    holders: &[Holder],
) -> Result<u64, Fault> {
    let keys: Vec<_> = holders.iter().map(key).collect();
    let delete =
        format!("DELETE FROM marks WHERE key = ANY ($1::text[] || ARRAY(SELECT key {BENEATH}))");
    let removed = execute(transaction, &delete, &[&keys, &folders(holders)]).await?;
    if removed > 0 {
        announce(transaction).await?;
    }
    Ok(removed)
}

/// Tells running hosts that their answers about marks are out of date.
pub(super) async fn announce(transaction: &Transaction<'_>) -> Result<(), Fault> {
    execute(transaction, "SELECT bump('marks')", &[]).await.map(drop)
}

fn key(holder: &Holder) -> String {
    let Holder { kind, sender, .. } = holder;
    name(&format!("{kind} {} {sender} {}", sender.len(), holder.name.to_ascii_lowercase()))
}

fn folders(holders: &[Holder]) -> Vec<String> {
    let files = holders.iter().filter(|holder| holder.kind == HolderKind::File);
    files.map(|file| text(file.name.trim_end_matches('/')).to_ascii_lowercase()).collect()
}

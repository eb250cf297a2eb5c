//! Messages between processes. One process takes each, or its sender withdraws it, never both.

use std::time::Duration;

use neuron_core::Result;
use tokio::sync::broadcast::{self, error::RecvError};

use crate::Database;

/// How many messages of one account may wait for one recipient to take them.
const MAX_UNTAKEN: i64 = 256;

const POST: &str = "
    WITH room AS (
        SELECT EXISTS (SELECT FROM present_processes WHERE id = $2 OR (node = $2 AND acts_for_node))
                   AS is_present,
               (SELECT count(*) FROM messages
                WHERE recipient = $2 AND account = $6 AND taken_by IS NULL AND take_by > now())
                   < $5 AS has_room),
    posted AS (
        INSERT INTO messages (id, recipient, body, take_by, account)
        SELECT $1, $2, $3, clock_timestamp() + make_interval(secs => $4), $6
        FROM room WHERE is_present AND has_room
        RETURNING signal('mail ' || recipient))
    SELECT is_present, has_room FROM room";

/// A program leaves its node's messages to a server there, which is less likely to end meanwhile.
/// A message that this process has taken, but does not run, was in an answer that got lost.
const TAKE: &str = "
    UPDATE messages SET taken_by = $1 WHERE id IN (
        SELECT id FROM messages
        WHERE reply IS NULL AND id != ALL ($2) AND (taken_by = $1 OR taken_by IS NULL
            AND take_by > now()
            AND (recipient = $1 OR recipient = (
                SELECT node FROM processes AS taker
                WHERE id = $1 AND acts_for_node AND (address IS NOT NULL OR NOT EXISTS (
                    SELECT FROM present_processes WHERE node = taker.node AND address IS NOT NULL)))))
        ORDER BY take_by LIMIT 8 FOR UPDATE SKIP LOCKED)
    RETURNING id, recipient, body";

const CHECK: &str = "
    SELECT reply, taken_by IS NOT NULL, take_by > now(), EXISTS (
        SELECT FROM present_processes AS present
        WHERE present.id = coalesce(taken_by, recipient)
           OR (taken_by IS NULL AND node = recipient AND acts_for_node))
    FROM messages WHERE id = $1";

/// What one process asks of another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// Unique.
    pub id: String,
    /// The id of a process, or of a node for any process there.
    pub recipient: String,
    /// The database neither reads it nor vouches for it.
    pub body: Vec<u8>,
}

/// Whether a message was stored.
#[derive(Debug, PartialEq, Eq)]
pub enum Posted {
    /// It was.
    Stored,
    /// No process is there to take it.
    NobodyPresent,
    /// Too many others of its account wait for its recipient.
    NoRoom,
}

/// Where a message stands.
#[derive(Debug, PartialEq, Eq)]
pub enum Delivery {
    /// It may yet be taken.
    Waiting,
    /// Its time is over or its recipient is gone, and it has not been taken.
    Overdue,
    /// A process that is present has taken it.
    Taken,
    /// Its reply.
    Replied(Vec<u8>),
    /// The process that took it is gone, or the message is.
    Lost,
}

/// The table of messages.
#[derive(Clone)]
pub struct Mailbox(Database);

/// Tells when a look at the table is worthwhile.
pub struct Wakeups {
    signals: broadcast::Receiver<String>,
    wanted: Vec<String>,
}

impl Wakeups {
    /// Waits for a signal, but no longer than `at_most`, since one may be missed.
    pub async fn next(&mut self, at_most: Duration) {
        let signalled = async {
            loop {
                match self.signals.recv().await {
                    Ok(signal) if !self.wanted.contains(&signal) => {}
                    Ok(_) | Err(RecvError::Lagged(_)) => return,
                    Err(RecvError::Closed) => std::future::pending().await,
                }
            }
        };
        let _ = tokio::time::timeout(at_most, signalled).await;
    }
}

impl Mailbox {
    /// The table in this database.
    pub fn new(database: Database) -> Self {
        Self(database)
    }

    /// For a process that waits for its own messages and its node's.
    pub fn on_mail(&self, process: &str, node: &str) -> Wakeups {
        let wanted = vec![format!("mail {process}"), format!("mail {node}")];
        Wakeups { signals: self.0.signals(), wanted }
    }

    /// For a sender that waits for a reply.
    pub fn on_reply(&self, id: &str) -> Wakeups {
        Wakeups { signals: self.0.signals(), wanted: vec![format!("reply {id}")] }
    }

    /// Stores a message, which can be taken only `within` this time. Each `account` has room of its
    /// own, so that a flood from one leaves room for the others.
    pub async fn post(&self, message: Message, account: &str, within: Duration) -> Result<Posted> {
        let account = account.to_owned();
        let post = self.0.run(move |client| async move {
            let (Message { id, recipient, body }, seconds) = (&message, within.as_secs_f64());
            let post = client.prepare_cached(POST).await?;
            let row = client
                .query_one(&post, &[id, recipient, body, &seconds, &MAX_UNTAKEN, &account])
                .await?;
            Ok(match (row.try_get(0)?, row.try_get(1)?) {
                (true, true) => Posted::Stored,
                (true, false) => Posted::NoRoom,
                (false, _) => Posted::NobodyPresent,
            })
        });
        post.await
    }

    /// Takes some of the messages for `process`, other than those that it is `running`.
    pub async fn take(&self, process: &str, running: Vec<String>) -> Result<Vec<Message>> {
        let process = process.to_owned();
        let take = self.0.run(move |client| async move {
            let take = client.prepare_cached(TAKE).await?;
            let rows = client.query(&take, &[&process, &running]).await?;
            let read = |row: &tokio_postgres::Row| {
                let (id, recipient) = (row.try_get(0)?, row.try_get(1)?);
                Ok(Message { id, recipient, body: row.try_get(2)? })
            };
            rows.iter().map(read).collect()
        });
        take.await
    }

    /// Those of these messages whose senders still wait, each with whether it is to stop.
    pub async fn awaited(&self, ids: Vec<String>) -> Result<Vec<(String, bool)>> {
        let read = self.0.run(move |client| async move {
            let select = "SELECT id, is_stopped FROM messages WHERE id = ANY ($1)";
            let rows = client.query(&client.prepare_cached(select).await?, &[&ids]).await?;
            rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
        });
        read.await
    }

    /// Stores a message's reply in place of its body, unless it has one.
    pub async fn reply(&self, id: &str, reply: Vec<u8>) -> Result<()> {
        let id = id.to_owned();
        let store = self.0.run(move |client| async move {
            let update = "UPDATE messages SET reply = $2, replied_at = now(), body = ''
                          WHERE id = $1 AND reply IS NULL RETURNING signal('reply ' || id)";
            Ok(client.execute(&client.prepare_cached(update).await?, &[&id, &reply]).await?)
        });
        store.await.map(drop)
    }

    /// Where a message stands.
    pub async fn check(&self, id: &str) -> Result<Delivery> {
        let id = id.to_owned();
        let check = self.0.run(move |client| async move {
            let row = client.query_opt(&client.prepare_cached(CHECK).await?, &[&id]).await?;
            let Some(row) = row else { return Ok(Delivery::Lost) };
            let (is_taken, is_in_time, is_present): (bool, bool, bool) =
                (row.try_get(1)?, row.try_get(2)?, row.try_get(3)?);
            Ok(match row.try_get(0)? {
                Some(reply) => Delivery::Replied(reply),
                None if is_taken && is_present => Delivery::Taken,
                None if is_taken => Delivery::Lost,
                None if is_in_time && is_present => Delivery::Waiting,
                None => Delivery::Overdue,
            })
        });
        check.await
    }

    /// Deletes a message unless it has been taken. True means that it will never run.
    pub async fn withdraw(&self, id: &str) -> Result<bool> {
        self.update("DELETE FROM messages WHERE id = $1 AND taken_by IS NULL", id).await
    }

    /// Asks the process that has taken a message to stop its work, and still to reply.
    pub async fn stop(&self, id: &str) -> Result<()> {
        let update = "UPDATE messages SET is_stopped = true WHERE id = $1
                      RETURNING signal('mail ' || coalesce(taken_by, recipient))";
        self.update(update, id).await.map(drop)
    }

    /// Deletes a message, whether or not the future is awaited. Work on it is given up.
    pub fn delete(&self, id: &str) -> impl Future<Output = Result<bool>> + Send + use<> {
        let delete = "WITH deleted AS (
                          DELETE FROM messages WHERE id = $1 RETURNING taken_by, replied_at)
                      SELECT signal('mail ' || taken_by) FROM deleted
                      WHERE taken_by IS NOT NULL AND replied_at IS NULL";
        self.update(delete, id)
    }

    fn update(
        &self,
        statement: &'static str,
        id: &str,
    ) -> impl Future<Output = Result<bool>> + Send + use<> {
        let id = id.to_owned();
        self.0.run(move |client| async move {
            Ok(client.execute(&client.prepare_cached(statement).await?, &[&id]).await? > 0)
        })
    }
}

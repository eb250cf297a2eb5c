//! The processes that share the database: which are there, and what each of them holds.

mod connections;
mod mailbox;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use neuron_core::Result;
use neuron_store::Holder;
use neuron_workspace::Workspace;
use serde::Serialize;
use tokio_postgres::Row;

pub use self::connections::Connections;
pub use self::mailbox::{Delivery, Mailbox, Message, Posted, Wakeups};
use crate::{Database, Fault};

/// Stands for a workspace's `neurons/` in the marks on neurons' code. All nodes have that code, and
/// each may have its workspace at another path.
const SHARED_NEURONS: &str = "/store/neurons";

/// The holder that all nodes use for `path`, if it lies in this workspace's `neurons/`.
pub fn shared_code(workspace: &Workspace, path: &Path) -> Option<Holder> {
    let code = path.strip_prefix(workspace.neurons()).ok()?;
    Some(Holder::file(&Path::new(SHARED_NEURONS).iter().chain(code).collect::<PathBuf>()))
}

const BEAT: &str = "
    INSERT INTO processes (id, node, host_name, address, version, acts_for_node, is_draining, running_calls)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
    ON CONFLICT (id) DO UPDATE SET last_seen_at = now(), is_draining = $7, running_calls = $8";

/// Every server that runs, and the last one of each node on which none does.
const LIST: &str = "
    WITH servers AS (
        SELECT *, NOT has_left AND last_seen_at > now() - interval '10 s' AS is_running
        FROM processes WHERE address IS NOT NULL)
    SELECT * FROM servers AS server
    WHERE is_running OR NOT EXISTS (
        SELECT FROM servers
        WHERE node = server.node AND (is_running OR last_seen_at > server.last_seen_at))
    ORDER BY host_name, address, started_at";

const CLAIM: &str = "
    INSERT INTO holders AS held (key, process) VALUES ($1, $2)
    ON CONFLICT (key) DO UPDATE SET claimed_at = now(), previous = held.process, process = CASE
        WHEN held.process IS DISTINCT FROM $3
             AND EXISTS (SELECT FROM present_processes WHERE id = held.process) THEN held.process
        ELSE $2 END
    RETURNING process, previous";

/// A message is left over when its sender died. Its taker may still need the row while it runs.
const PRUNE: &str = "
    DELETE FROM messages
    WHERE coalesce(replied_at, take_by) < now() - interval '1 minute'
      AND (replied_at IS NOT NULL OR NOT EXISTS (SELECT FROM present_processes WHERE id = taken_by));
    DELETE FROM processes
    WHERE last_seen_at < now() - CASE WHEN address IS NULL THEN interval '1 hour' ELSE interval '1 day' END;
    DELETE FROM holders WHERE claimed_at < now() - interval '1 day';
    DELETE FROM connections WHERE used_at < now() - interval '7 days';";

/// One `neuron serve`, as its last heartbeat described it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Node {
    /// Names its workspace directory, and outlasts a restart. Servers that share one have one id.
    pub id: String,
    /// The name of its machine.
    pub host_name: String,
    /// Where it listens.
    pub address: String,
    /// The release that it runs.
    pub version: String,
    /// When it began to serve.
    pub started_at: Timestamp,
    /// The time of its last heartbeat.
    pub last_seen_at: Timestamp,
    /// Whether it serves.
    pub status: NodeStatus,
    /// The root calls and installs that it runs.
    pub running_calls: u32,
    /// Whether it has the workspace directory of whoever asked.
    pub is_this_node: bool,
}

neuron_core::words! {
    /// Whether a node serves.
    NodeStatus, "node status" {
        /// It takes calls.
        Ready = "ready",
        /// It is finishing its calls, and will then stop.
        Draining = "draining",
        /// It has stopped in good order.
        Left = "left",
        /// Its heartbeat has been missing for ten seconds.
        Lost = "lost",
    }
}

/// What a process tells the others about itself, once a second.
#[derive(Clone, Debug)]
pub struct Heartbeat {
    /// New for each process.
    pub process: String,
    /// See [`Node::id`].
    pub node: String,
    /// The name of its machine.
    pub host_name: String,
    /// Where it listens, if it is a server.
    pub address: Option<String>,
    /// Whether it takes the messages for its node as well as its own.
    pub acts_for_node: bool,
    /// See [`NodeStatus::Draining`].
    pub is_draining: bool,
    /// See [`Node::running_calls`].
    pub running_calls: u32,
}

/// Who holds something after a claim.
#[derive(Debug, PartialEq, Eq)]
pub enum Claimed {
    /// The process that claimed it, and no other has held it since its last claim.
    Held,
    /// That process has taken it from another, whose part is lost.
    TakenOver,
    /// This other process keeps it.
    HeldBy(String),
}

/// The table of processes.
#[derive(Clone)]
pub struct Processes(Database);

impl Processes {
    /// The table in this database.
    pub fn new(database: Database) -> Self {
        Self(database)
    }

    /// Lists a process anew. A server replaces any earlier one of its node at its address.
    pub async fn join(&self, heartbeat: Heartbeat) -> Result<()> {
        let Heartbeat { process, node, address, .. } = heartbeat.clone();
        let replace = self.0.run(move |client| async move {
            let delete = "DELETE FROM processes WHERE id = $1 OR (node = $2 AND address = $3)";
            Ok(client.execute(delete, &[&process, &node, &address]).await?)
        });
        replace.await?;
        self.beat(heartbeat).await
    }

    /// Says that a process is still there. It does not bring back one that has left.
    pub async fn beat(&self, heartbeat: Heartbeat) -> Result<()> {
        let beat = self.0.run(move |client| async move {
            let Heartbeat { process, node, host_name, address, .. } = &heartbeat;
            let running_calls = i32::try_from(heartbeat.running_calls).unwrap_or(i32::MAX);
            let beat = client.prepare_cached(BEAT).await?;
            let values: [&(dyn tokio_postgres::types::ToSql + Sync); _] = [
                process,
                node,
                host_name,
                address,
                &env!("CARGO_PKG_VERSION"),
                &heartbeat.acts_for_node,
                &heartbeat.is_draining,
                &running_calls,
            ];
            Ok(client.execute(&beat, &values).await?)
        });
        beat.await.map(drop)
    }

    /// Says that a process takes no more messages.
    pub async fn leave(&self, process: &str) -> Result<()> {
        let process = process.to_owned();
        let leave = self.0.run(move |client| async move {
            let update = "UPDATE processes SET has_left = true, last_seen_at = now() WHERE id = $1";
            Ok(client.execute(update, &[&process]).await?)
        });
        leave.await.map(drop)
    }

    /// The servers, as `this_node` sees them. One that has stopped stays listed for a day.
    pub async fn list(&self, this_node: &str) -> Result<Vec<Node>> {
        let this_node = this_node.to_owned();
        let list = self.0.run(move |client| async move {
            let rows = client.query(&client.prepare_cached(LIST).await?, &[]).await?;
            rows.iter().map(|row| read_node(row, &this_node)).collect()
        });
        list.await
    }

    /// The processes of the servers that are present.
    pub async fn servers(&self) -> Result<Vec<String>> {
        let list = self.0.run(|client| async move {
            let select = "SELECT id FROM present_processes WHERE address IS NOT NULL";
            let rows = client.query(&client.prepare_cached(select).await?, &[]).await?;
            rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
        });
        list.await
    }

    /// What an operator would know a node, or the node of a process, by: its id, machine and address.
    pub async fn describe(&self, recipient: &str) -> String {
        let wanted = recipient.to_owned();
        let found = self.0.run(move |client| async move {
            let select = "SELECT format('`%s` (%s)', node, concat_ws(', ', host_name, address))
                          FROM processes WHERE $1 IN (id, node)
                          ORDER BY address IS NULL, last_seen_at DESC LIMIT 1";
            let row = client.query_opt(select, &[&wanted]).await?;
            Ok(row.map(|row| row.try_get::<_, String>(0)).transpose()?)
        });
        found.await.ok().flatten().unwrap_or_else(|| format!("`{recipient}`"))
    }

    /// Gives `key` to `process`, unless another that is present, and is not `silent`, holds it.
    pub async fn claim(
        &self,
        key: [u8; 32],
        process: &str,
        silent: Option<&str>,
    ) -> Result<Claimed> {
        let (process, silent) = (process.to_owned(), silent.map(str::to_owned));
        let claim = self.0.run(move |client| async move {
            let claim = client.prepare_cached(CLAIM).await?;
            let row = client.query_one(&claim, &[&key.as_slice(), &process, &silent]).await?;
            let (holder, previous): (String, Option<String>) = (row.try_get(0)?, row.try_get(1)?);
            Ok(match previous {
                _ if holder != process => Claimed::HeldBy(holder),
                Some(previous) if previous != process => Claimed::TakenOver,
                _ => Claimed::Held,
            })
        });
        claim.await
    }

    /// Deletes what processes that never came back have left in these tables.
    pub async fn prune(&self) -> Result<()> {
        self.0.run(|client| async move { Ok(client.batch_execute(PRUNE).await?) }).await
    }
}

fn read_node(row: &Row, this_node: &str) -> Result<Node, Fault> {
    let (id, is_running): (String, bool) = (row.try_get("node")?, row.try_get("is_running")?);
    let status = match is_running {
        true if row.try_get("is_draining")? => NodeStatus::Draining,
        true => NodeStatus::Ready,
        false if row.try_get("has_left")? => NodeStatus::Left,
        false => NodeStatus::Lost,
    };
    let running_calls: i32 = if is_running { row.try_get("running_calls")? } else { 0 };
    Ok(Node {
        is_this_node: id == this_node,
        id,
        host_name: row.try_get("host_name")?,
        address: row.try_get("address")?,
        version: row.try_get("version")?,
        started_at: row.try_get("started_at")?,
        last_seen_at: row.try_get("last_seen_at")?,
        status,
        running_calls: running_calls.unsigned_abs(),
    })
}

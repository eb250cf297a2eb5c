//! The state of clients' connections, kept so that any node can take one up.

use neuron_core::Result;

use crate::Database;

/// A credential's next connection takes the place of the one that was taken up least recently.
const MAX_PER_CREDENTIAL: i64 = 256;

const ADD: &str = "
    WITH dropped AS (
        DELETE FROM connections WHERE credential = $1 AND key IN (
            SELECT key FROM connections WHERE credential = $1 AND key != $2
            ORDER BY used_at DESC OFFSET $4::bigint - 1))
    INSERT INTO connections (credential, key, state) VALUES ($1, $2, $3)
    ON CONFLICT (credential, key) DO UPDATE SET state = $3, used_at = now()";

/// The connections of one credential. It and they are known here only by keyed hashes.
#[derive(Clone)]
pub struct Connections {
    database: Database,
    credential: [u8; 32],
}

impl Connections {
    /// Those of `credential` in this database.
    pub fn new(database: Database, credential: [u8; 32]) -> Self {
        Self { database, credential }
    }

    /// Keeps a connection's state for a week from when it was last read.
    pub async fn add(&self, key: [u8; 32], state: Vec<u8>) -> Result<()> {
        let credential = self.credential;
        let add = self.database.run(move |client| async move {
            let add = client.prepare_cached(ADD).await?;
            let (credential, key) = (credential.as_slice(), key.as_slice());
            Ok(client.execute(&add, &[&credential, &key, &state, &MAX_PER_CREDENTIAL]).await?)
        });
        add.await.map(drop)
    }

    /// A connection's state, unless it has ended.
    pub async fn get(&self, key: [u8; 32]) -> Result<Option<Vec<u8>>> {
        let credential = self.credential;
        let get = self.database.run(move |client| async move {
            let touch = "UPDATE connections SET used_at = now() WHERE credential = $1 AND key = $2
                         RETURNING state";
            let touch = client.prepare_cached(touch).await?;
            let row = client.query_opt(&touch, &[&credential.as_slice(), &key.as_slice()]).await?;
            Ok(row.map(|row| row.try_get(0)).transpose()?)
        });
        get.await
    }

    /// Ends a connection.
    pub async fn remove(&self, key: [u8; 32]) -> Result<()> {
        let credential = self.credential;
        let remove = self.database.run(move |client| async move {
            let delete = "DELETE FROM connections WHERE credential = $1 AND key = $2";
            let delete = client.prepare_cached(delete).await?;
            Ok(client.execute(&delete, &[&credential.as_slice(), &key.as_slice()]).await?)
        });
        remove.await.map(drop)
    }
}

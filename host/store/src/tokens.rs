//! Bearer tokens, of which only a hash is stored.

use std::path::PathBuf;

use neuron_core::Result;
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::db::Durability;
use crate::lazy::{AsJson, WatchedDb};

const MIGRATIONS: &[&str] = &["
    CREATE TABLE tokens (id TEXT PRIMARY KEY, hash BLOB NOT NULL UNIQUE, info TEXT NOT NULL) STRICT;
"];

/// What stands for a token in storage. Tokens are long and random, so a plain hash is enough.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TokenHash([u8; 32]);

impl TokenHash {
    /// The hash of a token's text.
    pub fn of(token: &str) -> Self {
        Self(Sha256::digest(token).into())
    }
}

/// A workspace's tokens, each with what it stands for.
pub struct Tokens(WatchedDb);

impl Tokens {
    /// Names the database, which is created with the first token.
    pub fn new(path: PathBuf) -> Self {
        Self(WatchedDb::new(path, MIGRATIONS, Durability::PowerLoss))
    }

    /// Changes whenever any process adds or removes a token. It runs no SQL.
    pub fn generation(&self) -> Result<u64> {
        self.0.generation()
    }

    /// Every token, oldest first.
    pub fn load<T: DeserializeOwned>(&self) -> Result<Vec<(TokenHash, T)>> {
        self.0.load(|transaction| {
            let mut select = transaction.prepare("SELECT hash, info FROM tokens ORDER BY rowid")?;
            let tokens = select
                .query_map([], |row| Ok((TokenHash(row.get(0)?), row.get::<_, AsJson<T>>(1)?.0)));
            tokens?.collect()
        })
    }

    /// Adds a token.
    pub fn add(&self, id: &str, hash: TokenHash, info: &impl Serialize) -> Result<()> {
        self.0.db.write(|transaction| {
            let values = params![id, hash.0, AsJson(info)];
            transaction.execute("INSERT INTO tokens VALUES (?, ?, ?)", values)?;
            self.0.announce()
        })
    }

    /// Removes a token, and returns what it stood for.
    pub fn remove<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        self.0.db.write(|transaction| {
            self.0.announce()?;
            let delete = "DELETE FROM tokens WHERE id = ? RETURNING info";
            transaction.query_row(delete, [id], |row| Ok(row.get::<_, AsJson<T>>(0)?.0)).optional()
        })
    }
}

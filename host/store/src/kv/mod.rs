//! JSON values that last between calls, in a store for each neuron, private to each sender.

mod export;
pub mod rules;
mod sqlite;
mod transaction;
mod usage;

use neuron_core::Result;

pub use self::export::{KvExport, KvRow};
pub use self::sqlite::{ID_FILE, Kv, id_in};
pub use self::transaction::{KvTransaction, Section};

/// The longest key.
pub const MAX_KEY_BYTES: usize = 1024;
/// The longest value, as JSON text.
pub const MAX_VALUE_BYTES: usize = 8 << 20;
/// The most that one neuron may store for one sender, keys included.
pub const MAX_STORED_BYTES: u64 = 256 << 20;
/// The most that one sender may store in all the neurons of a workspace.
pub const MAX_BYTES_PER_SENDER: u64 = 1 << 30;
/// The most keys that one call may read, and the most that it may write.
pub const MAX_KEYS_PER_CALL: usize = 100_000;
/// The most that one call may stage, and the most that the keys it reads may add up to.
pub const MAX_BYTES_PER_CALL: usize = 32 << 20;

/// The kv stores of all neurons. Its methods block. Writes are committed through the ledger.
pub trait KvStore: Send + Sync {
    /// The stored value. It fails with `conflict` if the neuron has been removed.
    fn read(&self, call: &KvTransaction, neuron: &str, key: &str) -> Result<Option<String>>;

    /// Fails with `conflict` if a key that was read has changed, and with `write` if the store
    /// would overflow. Otherwise returns the transaction that would undo this one.
    fn check(&self, call: &KvTransaction) -> Result<KvTransaction>;

    /// What the transaction has staged for `key`, or else the stored value, which it remembers.
    fn get(&self, call: &mut KvTransaction, neuron: &str, key: &str) -> Result<Option<String>> {
        transaction::check_key(key)?;
        if let Some(staged) = call.staged(neuron, key) {
            return Ok(staged.map(str::to_owned));
        }
        let value = self.read(call, neuron, key)?;
        call.remember(neuron, key, value.as_deref())?;
        Ok(value)
    }
}

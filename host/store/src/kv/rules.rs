//! When a transaction may be committed. A store looks the facts up, and asks here.

use neuron_core::{Error, ErrorClass, Result, text};
use sha2::{Digest, Sha256};

use super::{KvTransaction, MAX_STORED_BYTES, Section};

/// Stands for a stored value, or for its absence.
pub type Fingerprint = u128;

/// What one store holds of the keys in a [`Section`]. The default is an empty store.
#[derive(Default)]
pub struct Found {
    /// Of each key that was read, in order.
    pub fingerprints: Vec<Fingerprint>,
    /// Of each key that is written, in order.
    pub old_values: Vec<Option<String>>,
    /// How much the sender has in the store.
    pub stored_bytes: i64,
}

/// Checks one neuron's part of a transaction, and adds what undoes it to `inverse`. It returns by
/// how many bytes the store grows.
pub fn judge(
    neuron: &str,
    section: &Section,
    found: Found,
    inverse: &mut KvTransaction,
) -> Result<i64> {
    let mut fingerprints = found.fingerprints.into_iter();
    for (key, seen) in &section.reads {
        if fingerprints.next().unwrap_or(fingerprint(None)) != *seen {
            let key = text::excerpt(key, 100);
            let message =
                format!("kv key `{key}` of `{neuron}` has changed meanwhile; nothing was written");
            return Err(Error::new(ErrorClass::Conflict, message).hint("call again"));
        }
    }
    let mut undoing = Section { store_id: section.store_id.clone(), ..Section::default() };
    let (mut old_values, mut growth) = (found.old_values.into_iter(), 0);
    for (key, new) in &section.writes {
        let old = old_values.next().flatten();
        growth += weight(key, new.as_deref()) - weight(key, old.as_deref());
        undoing.reads.insert(key.clone(), fingerprint(new.as_deref()));
        undoing.writes.insert(key.clone(), old.map(Into::into));
    }
    if growth > 0 && found.stored_bytes + growth > MAX_STORED_BYTES as i64 {
        let limit = MAX_STORED_BYTES >> 20;
        return Err(full(format!("`{neuron}` may keep at most {limit} MiB in kv for one sender")));
    }
    inverse.insert(neuron, undoing);
    Ok(growth)
}

/// Refuses `growth` that takes a sender, who has `held` bytes in all stores, past `limit`.
pub fn check_room(held: i64, growth: i64, limit: u64) -> Result<()> {
    if growth <= 0 || held + growth <= limit as i64 {
        return Ok(());
    }
    let limit = limit >> 20;
    Err(full(format!("one sender may keep at most {limit} MiB in the kv of all neurons")))
}

/// The error for a store whose neuron is no longer installed.
pub fn removed(neuron: &str) -> Error {
    Error::new(
        ErrorClass::Conflict,
        format!("`{neuron}` was removed meanwhile; nothing was written"),
    )
}

/// What a key counts for against the limits.
pub fn weight(key: &str, value: Option<&str>) -> i64 {
    value.map_or(0, |value| (key.len() + value.len()) as i64)
}

/// The fingerprint of the value that has this SHA-256 hash, or of none.
pub fn fingerprint_of_hash(hash: Option<&[u8]>) -> Fingerprint {
    hash.unwrap_or_default().iter().take(16).fold(0, |number, byte| number << 8 | u128::from(*byte))
}

pub(super) fn fingerprint(value: Option<&str>) -> Fingerprint {
    fingerprint_of_hash(value.map(Sha256::digest).as_deref())
}

fn full(message: String) -> Error {
    Error::new(ErrorClass::Write, message).hint("delete keys, or use files")
}

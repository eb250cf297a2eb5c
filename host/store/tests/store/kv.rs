//! The kv store: privacy, staging, conflicts and limits.

use std::fs;

use neuron_core::{ErrorClass, Result};
use neuron_store::kv::{
    ID_FILE, MAX_BYTES_PER_CALL, MAX_KEY_BYTES, MAX_STORED_BYTES, MAX_VALUE_BYTES, id_in,
};
use neuron_store::{Kv, KvStore, KvTransaction};
use tempfile::TempDir;

fn store() -> (TempDir, Kv) {
    let dir = tempfile::tempdir().unwrap();
    for neuron in ["one", "two"] {
        fs::create_dir(dir.path().join(neuron)).unwrap();
    }
    let kv = Kv::new(dir.path());
    (dir, kv)
}

/// Commits through the encoded form, as a host does, and returns the inverse.
fn commit(kv: &Kv, call: &KvTransaction) -> Result<KvTransaction> {
    let call = KvTransaction::decode(&call.encode())?;
    let inverse = kv.check(&call)?;
    kv.apply(&call)?;
    Ok(inverse)
}

fn set(kv: &Kv, key: &str, json: &str) -> Result<KvTransaction> {
    let mut call = KvTransaction::new("ann");
    call.set("one", key, json)?;
    commit(kv, &call)
}

fn get(kv: &Kv, key: &str) -> Option<String> {
    kv.get(&mut KvTransaction::new("ann"), "one", key).unwrap()
}

#[test]
fn values_last_and_are_private_to_neuron_and_sender() {
    let (dir, kv) = store();
    assert_eq!(get(&kv, "k"), None);
    assert!(!dir.path().join("one/kv.sqlite").exists());
    set(&kv, "k\0ey", "[1.0]").unwrap();
    let later = Kv::new(dir.path());
    assert_eq!((get(&later, "k\0ey").as_deref(), get(&later, "k")), (Some("[1.0]"), None));
    assert_eq!(later.get(&mut KvTransaction::new("bob"), "one", "k\0ey").unwrap(), None);
    assert_eq!(later.get(&mut KvTransaction::new("ann"), "two", "k\0ey").unwrap(), None);
}

#[test]
fn writes_are_staged_and_a_callees_clone_is_its_own() {
    let (_dir, kv) = store();
    set(&kv, "old", "0").unwrap();
    let mut call = KvTransaction::new("ann");
    call.set("one", "k", "1").unwrap();
    call.delete("one", "old").unwrap();
    let mut callee = call.clone();
    callee.set("one", "k", "2").unwrap();
    callee.set("two", "k", "2").unwrap();
    assert!(call.is_atomic() && !callee.is_atomic());
    assert_eq!(kv.get(&mut call, "one", "k").unwrap().as_deref(), Some("1"));
    assert_eq!(kv.get(&mut call, "one", "old").unwrap(), None);
    assert_eq!((get(&kv, "k"), get(&kv, "old").as_deref()), (None, Some("0")));
    commit(&kv, &call).unwrap();
    assert_eq!((get(&kv, "k").as_deref(), get(&kv, "old")), (Some("1"), None));
}

#[test]
fn keys_values_and_calls_have_limits() {
    let mut call = KvTransaction::new("ann");
    let mut set = |key: &str, json: &str| call.set("one", key, json).map_err(|error| error.class);
    let largest = format!("\"{}\"", "v".repeat(MAX_VALUE_BYTES - 2));
    assert_eq!(set(&"k".repeat(MAX_KEY_BYTES + 1), "1"), Err(ErrorClass::Neuron));
    assert_eq!(set("k", "{"), Err(ErrorClass::Neuron));
    assert_eq!(set("k", &format!("{largest} ")), Err(ErrorClass::Neuron));
    let outcomes: Vec<_> =
        (0..MAX_BYTES_PER_CALL / MAX_VALUE_BYTES).map(|n| set(&n.to_string(), &largest)).collect();
    assert_eq!(outcomes, [Ok(()), Ok(()), Ok(()), Err(ErrorClass::Write)]);
    assert_eq!(set("0", &largest), Ok(()));
}

#[test]
fn a_full_store_may_shrink_but_not_grow_and_repeats_count_once() {
    let (dir, kv) = store();
    let mut call = KvTransaction::new("ann");
    call.set("one", "k", "123").unwrap();
    kv.apply(&call).unwrap();
    kv.apply(&call).unwrap();
    let db = rusqlite::Connection::open(dir.path().join("one/kv.sqlite")).unwrap();
    assert_eq!(db.query_row("SELECT bytes FROM totals", [], |row| row.get(0)), Ok(4));
    db.execute("UPDATE totals SET bytes = ?", [MAX_STORED_BYTES as i64]).unwrap();
    assert_eq!(set(&kv, "k", "1234").unwrap_err().class, ErrorClass::Write);
    set(&kv, "k", "1").unwrap();
}

#[test]
fn a_removed_neuron_is_not_revived_and_its_successor_starts_empty() {
    let (dir, kv) = store();
    set(&kv, "k", "1").unwrap();
    assert!(get(&kv, "k").is_some());
    fs::rename(dir.path().join("one"), dir.path().join("archived")).unwrap();
    assert_eq!(set(&kv, "k", "2").unwrap_err().class, ErrorClass::Conflict);
    fs::create_dir(dir.path().join("one")).unwrap();
    assert_eq!(get(&kv, "k"), None);
    assert_eq!(
        kv.get(&mut KvTransaction::new("ann"), "archived", "k").unwrap().as_deref(),
        Some("1")
    );
}

#[test]
fn a_successor_shares_nothing_with_a_neuron_that_wrote_only_once() {
    let (dir, kv) = store();
    set(&kv, "k", "1").unwrap();
    fs::rename(dir.path().join("one"), dir.path().join("archived")).unwrap();
    fs::create_dir(dir.path().join("one")).unwrap();
    set(&kv, "k", "2").unwrap();
    assert_eq!(get(&kv, "k").as_deref(), Some("2"));
    let archived = kv.get(&mut KvTransaction::new("ann"), "archived", "k").unwrap();
    assert_eq!(archived.as_deref(), Some("1"));
}

#[test]
fn a_bound_transaction_and_its_inverse_leave_a_successor_alone() {
    let (dir, kv) = store();
    let mut call = KvTransaction::new("ann");
    call.bind("one", &id_in(&dir.path().join("one")).unwrap());
    call.set("one", "k", "1").unwrap();
    let inverse = commit(&kv, &call).unwrap();
    fs::rename(dir.path().join("one"), dir.path().join("archived")).unwrap();
    fs::create_dir(dir.path().join("one")).unwrap();
    fs::write(dir.path().join("one").join(ID_FILE), "next").unwrap();
    set(&kv, "k", "1").unwrap();
    for late in [&call, &inverse] {
        assert_eq!(commit(&kv, late).unwrap_err().class, ErrorClass::Conflict);
        kv.apply(late).unwrap();
    }
    assert_eq!(get(&kv, "k").as_deref(), Some("1"));
}

#[test]
fn writes_that_were_staged_without_a_store_id_still_commit() {
    let (_dir, kv) = store();
    let staged =
        r#"{"format":1,"sender":"ann","sections":{"one":{"reads":{},"writes":{"k":"1"}}}}"#;
    commit(&kv, &KvTransaction::decode(staged).unwrap()).unwrap();
    assert_eq!(get(&kv, "k").as_deref(), Some("1"));
}

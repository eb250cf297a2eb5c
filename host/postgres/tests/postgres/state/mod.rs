//! The traits of the shared state. Each test runs on both stores, through two processes' handles.

mod audit;
mod keys;
mod marks;
mod moving;
mod proposals;
mod records;
mod standing;
mod usage;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use neuron_artifacts::postgres::new_database;
use neuron_core::Key;
use neuron_postgres::{Auditor, PostgresStore};
use neuron_store::{
    Audit, AuditEvent, AuditFilter, Charge, NewProposal, Periods, SqliteStore, Store, Take,
    Thresholds,
};
use serde_json::json;
use tempfile::TempDir;

use crate::connect;

/// 2027-01-15 08:00 UTC.
const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
/// Text that PostgreSQL cannot store as it is, and text that looks like its stored form.
const AWKWARD: [&str; 4] = ["a\0b", "a\u{1}0b", "a\u{1}b", "it's \\ \"é\" %_"];

type Handle = Arc<dyn Store>;

fn key() -> Key {
    Key::new([7; 32])
}

fn embedded(directory: &TempDir) -> Handle {
    let audit = Audit::new(directory.path().join("audit.sqlite"), key());
    Arc::new(SqliteStore::new(directory.path(), Arc::new(audit)))
}

fn node(url: &str, id: &str) -> Handle {
    let database = connect(url);
    Arc::new(PostgresStore::new(database.clone(), Auditor::new(database, key()), id))
}

/// Runs `test` with two handles on each store.
async fn on_both_stores(test: impl AsyncFn(Handle, Handle)) {
    let directory = TempDir::new().unwrap();
    println!("on SQLite");
    test(embedded(&directory), embedded(&directory)).await;
    let url = new_database();
    println!("on PostgreSQL");
    test(node(&url, "one"), node(&url, "one")).await;
}

/// Runs `count` attempts at once, shared between two handles.
async fn race<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
    stores: [&Handle; 2],
    count: usize,
    attempt: impl Fn(Handle, usize) -> F,
) -> Vec<T> {
    let tasks = (0..count).map(|at| tokio::spawn(attempt(stores[at % 2].clone(), at)));
    futures_util::future::try_join_all(tasks).await.unwrap()
}

fn after(seconds: i64) -> Timestamp {
    START + SignedDuration::from_secs(seconds)
}

fn periods(now: Timestamp) -> Periods {
    Periods { now, midnight: Timestamp::from_second(now.as_second() / 86_400 * 86_400).unwrap() }
}

fn event(name: &str) -> AuditEvent {
    AuditEvent::new(name, START)
}

/// Too long for an index, even when it is compressed.
fn long_text() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(|| random.lowercase()).take(20_000).collect()
}

/// The names of the entries in a sound audit log, oldest first.
async fn audited(store: &Handle) -> Vec<String> {
    let report = store.verify_audit().await.unwrap();
    assert!(report.ok, "{report:?}");
    let entries = store.audit_entries(AuditFilter { limit: 1000, ..Default::default() }).await;
    entries.unwrap().into_iter().rev().map(|entry| entry.event).collect()
}

/// A free call that counts against the rates, and has no limit.
fn call(sender: &str, tool: &str, now: Timestamp) -> Charge {
    let most = u64::MAX;
    Charge {
        sender: sender.into(),
        tool: tool.into(),
        trace: None,
        now,
        has_hourly_limit: false,
        periods: None,
        take: Take { rates: true, hourly: true, cost: 0 },
        fits: Box::new(|_| true),
        thresholds: Thresholds {
            sender_minute: most,
            tool_minute: most,
            tool_hour: most,
            trace: most,
        },
        approved_by: None,
        copies: None,
    }
}

/// One of `ada` that lasts ten minutes.
fn proposal(id: &str) -> NewProposal {
    NewProposal {
        id: id.into(),
        sender: "ada".into(),
        trace: None,
        neuron: "reader".into(),
        lifetime: SignedDuration::from_mins(10),
        staged: None,
        staged_bytes: 0,
        binding: [3; 32],
        shown: json!({ "id": id }),
        review: json!({ "input": AWKWARD }),
        payload: json!({ "z": 1.5, "a": u64::MAX }),
    }
}

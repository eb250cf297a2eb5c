//! The audit log shows any change to its past.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use neuron_core::Key;
use neuron_store::{Audit, AuditEvent, AuditFilter};
use rusqlite::Connection;
use serde_json::json;
use tempfile::TempDir;

struct Log(TempDir);

impl Log {
    /// Entries 1 to 8: the odd ones are acts, and the even ones routine.
    fn filled() -> Self {
        let log = Self(TempDir::new().unwrap());
        let audit = log.open();
        for id in 1..=8 {
            let event = match id % 2 {
                1 => AuditEvent::new("neuron.installed", at(id)).sender("owner"),
                _ => AuditEvent::new("policy.denied", at(id)).routine().sender("agent").trace("t"),
            };
            audit.record(event.neuron(format!("n{id}")).detail(json!({ "id": id }))).unwrap();
        }
        log
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("state/audit.sqlite")
    }

    fn head(&self) -> PathBuf {
        self.0.path().join("state/audit.sqlite.head")
    }

    fn open(&self) -> Audit {
        Audit::new(self.path(), Key::new([1; 32]))
    }

    fn edit(&self, sql: &str) {
        Connection::open(self.path()).unwrap().execute_batch(sql).unwrap();
    }

    fn assert_damage_shows_for_good(&self, damage: &str) {
        let audit = self.open();
        assert!(!audit.verify().unwrap().ok, "unnoticed: {damage}");
        audit.record(AuditEvent::new("later", at(20))).unwrap();
        audit.record(AuditEvent::new("later", at(21)).routine()).unwrap();
        assert!(!audit.verify().unwrap().ok, "healed by later entries: {damage}");
    }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

#[test]
fn an_untouched_log_verifies_under_its_key_alone() {
    let log = Log::filled();
    let report = log.open().verify().unwrap();
    assert_eq!((report.ok, report.entries), (true, 8));
    assert!(!Audit::new(log.path(), Key::new([2; 32])).verify().unwrap().ok);
    assert!(Log(TempDir::new().unwrap()).open().verify().unwrap().ok);
}

#[test]
fn edits_deletions_reordering_and_truncation_show() {
    for damage in [
        "UPDATE audit SET detail = '{}' WHERE id = 3",
        "UPDATE audit SET at = at + 1 WHERE id = 4",
        "UPDATE audit SET event = 'policy.asked' WHERE id = 8",
        "UPDATE audit SET sender = 'other' WHERE id = 1",
        "UPDATE audit SET neuron = NULL WHERE id = 1",
        "UPDATE audit SET trace = '' WHERE id = 1",
        "UPDATE audit SET chain = 7 WHERE id = 5",
        "UPDATE audit SET hash = x'00' WHERE id = 7",
        "DELETE FROM audit WHERE id = 1",
        "DELETE FROM audit WHERE id = 2",
        "DELETE FROM audit WHERE id = 5",
        "DELETE FROM audit WHERE id = 7",
        "DELETE FROM audit WHERE id = 8",
        "DELETE FROM audit",
        "UPDATE audit SET id = -id WHERE id IN (3, 4); UPDATE audit SET id = 7 + id WHERE id < 0",
        "INSERT INTO audit SELECT 9, chain, position, at, event, neuron, sender, trace, detail,
         previous, hash FROM audit WHERE id = 7",
    ] {
        let log = Log::filled();
        log.edit(damage);
        log.assert_damage_shows_for_good(damage);
    }
}

#[test]
fn a_problem_names_its_entry() {
    let log = Log::filled();
    log.edit("UPDATE audit SET detail = 'not json' WHERE id = 3");
    let ids: Vec<_> = log.open().verify().unwrap().problems.iter().map(|found| found.id).collect();
    assert_eq!(ids, [Some(3)]);
    assert_eq!(log.open().entries(&AuditFilter::default()).unwrap().len(), 8);
}

#[test]
fn removing_either_file_shows() {
    let log = Log::filled();
    log.edit("DELETE FROM audit WHERE id > 6");
    fs::remove_file(log.head()).unwrap();
    log.assert_damage_shows_for_good("truncated, and no head");

    let log = Log::filled();
    let head = fs::read(log.head()).unwrap();
    fs::remove_dir_all(log.0.path().join("state")).unwrap();
    fs::create_dir(log.0.path().join("state")).unwrap();
    fs::write(log.head(), head).unwrap();
    log.assert_damage_shows_for_good("no database");
}

#[test]
fn a_crash_between_an_entry_and_the_head_is_no_damage() {
    let log = Log::filled();
    let head = fs::read(log.head()).unwrap();
    log.open().record(AuditEvent::new("unheaded", at(9))).unwrap();
    fs::write(log.head(), head).unwrap();
    assert!(log.open().verify().unwrap().ok);
    log.open().record(AuditEvent::new("next", at(10))).unwrap();
    let report = log.open().verify().unwrap();
    assert_eq!((report.ok, report.entries), (true, 10));
}

#[test]
fn a_flood_displaces_only_routine_entries() {
    let log = Log(TempDir::new().unwrap());
    let audit = log.open().keeping(5);
    audit.record(AuditEvent::new("budget.raised", at(0))).unwrap();
    for second in 1..=30 {
        audit.record(AuditEvent::new("policy.denied", at(second)).routine()).unwrap();
    }
    let ids: Vec<_> =
        audit.entries(&AuditFilter::default()).unwrap().iter().map(|entry| entry.id).collect();
    assert_eq!(ids, [31, 30, 29, 28, 27, 1]);
    assert!(audit.verify().unwrap().ok);

    log.edit("DELETE FROM audit WHERE id = 27");
    assert!(!audit.verify().unwrap().ok, "deleting the oldest entry passed for pruning");
}

#[test]
fn writers_that_race_make_one_chain() {
    let log = Log(TempDir::new().unwrap());
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                let audit = log.open();
                for second in 0..10 {
                    assert!(audit.verify().unwrap().ok);
                    audit.record(AuditEvent::new("raced", at(second))).unwrap();
                }
            });
        }
    });
    let report = log.open().verify().unwrap();
    assert_eq!((report.ok, report.entries), (true, 60));
}

#[test]
fn entries_are_filtered_and_paged() {
    let log = Log::filled();
    let audit = log.open();
    let ids = |filter| -> Vec<_> {
        audit.entries(&filter).unwrap().iter().map(|entry| entry.id).collect()
    };
    let (all, text) = (AuditFilter::default, |text: &str| Some(text.to_owned()));
    assert_eq!(ids(AuditFilter { event: text("policy"), ..all() }), [8, 6, 4, 2]);
    assert_eq!(ids(AuditFilter { event: text("policy.denied"), limit: 1, ..all() }), [8]);
    assert!(ids(AuditFilter { event: text("pol"), ..all() }).is_empty());
    assert_eq!(ids(AuditFilter { neuron: text("n3"), ..all() }), [3]);
    assert_eq!(ids(AuditFilter { sender: text("owner"), before: Some(5), ..all() }), [3, 1]);
    let period = AuditFilter { since: Some(at(4)), until: Some(at(8)), ..all() };
    assert_eq!(ids(AuditFilter { trace: text("t"), ..period }), [6, 4]);
}

#[test]
fn an_oversized_entry_is_cut_short() {
    let log = Log(TempDir::new().unwrap());
    let long = "é".repeat(100_000);
    log.open().record(AuditEvent::new("long", at(0)).sender(&long).detail(json!([long]))).unwrap();
    let entries = log.open().entries(&AuditFilter::default()).unwrap();
    assert!(serde_json::to_string(&entries).unwrap().len() < 10_000);
}

#[test]
fn a_newer_format_is_refused() {
    let log = Log::filled();
    log.edit("PRAGMA user_version = 99");
    let error = log.open().record(AuditEvent::new("late", at(9))).unwrap_err();
    assert!(error.message.contains("format 99"), "{error}");
}

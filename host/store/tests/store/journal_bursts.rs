//! Rows in quick succession, between which a writer keeps its read lock.

use rusqlite::Connection;

use crate::journal::{at, call, open};

const BURST: i64 = 300;

fn rows(reader: &Connection) -> i64 {
    reader.query_row("SELECT count(*) FROM invocations", [], |row| row.get(0)).unwrap()
}

#[test]
fn each_row_of_a_burst_is_committed_and_other_writers_get_in() {
    let dir = tempfile::tempdir().unwrap();
    let (busy, other) = (open(dir.path()), open(dir.path()));
    other.record(&call(at(0))).unwrap();
    let reader = Connection::open(busy.path()).unwrap();
    for round in 1..=3 {
        for second in 1..BURST {
            busy.record(&call(at(round * BURST + second))).unwrap();
            assert_eq!(rows(&reader), (round - 1) * BURST + second + 1);
        }
        other.record(&call(at(round))).unwrap();
    }
}

#[test]
fn a_writer_that_has_gone_quiet_holds_up_no_checkpoint() {
    let dir = tempfile::tempdir().unwrap();
    let journal = open(dir.path());
    for round in 1..=3 {
        (0..BURST).for_each(|second| journal.record(&call(at(round * BURST + second))).unwrap());
        let other = Connection::open(journal.path()).unwrap();
        let blocked: bool =
            other.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).unwrap();
        assert!(!blocked);
        assert_eq!(rows(&other), round * BURST);
    }
}

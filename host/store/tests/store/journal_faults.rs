//! A journal under kills, contention, damage and numbers.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::pin::pin;
use std::process::{Command, Stdio};
use std::task::{Context, Waker};
use std::time::Duration;

use jiff::Timestamp;
use neuron_store::journal::{FILE_NAME, Filter, Journal};
use rusqlite::Connection;

use crate::journal::{Witness, at, call, open};

const CHILD_DIR: &str = "JOURNAL_TEST_DIR";

/// This test binary again, running one test as a child that works in `dir`.
fn child(test: &str, dir: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", &format!("journal_faults::{test}")]);
    command.env(CHILD_DIR, dir).stdout(Stdio::piped());
    command
}

fn log_bytes(dir: &Path) -> u64 {
    dir.join("journal.sqlite-wal").metadata().map_or(0, |log| log.len())
}

#[test]
fn a_recorded_call_survives_a_kill_and_a_move() {
    if let Some(dir) = std::env::var_os(CHILD_DIR) {
        let journal = open(Path::new(&dir));
        loop {
            let record = call(Timestamp::now());
            journal.record_blocking(&record).unwrap();
            println!("\nrecorded {}", record.id);
        }
    }
    let root = tempfile::tempdir().unwrap();
    let (dir, moved) = (root.path().join("here"), root.path().join("there"));
    fs::create_dir(&dir).unwrap();
    let mut returned = Vec::new();
    for calls in [1, 3100, 40] {
        let mut process =
            child("a_recorded_call_survives_a_kill_and_a_move", &dir).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let mut ids = lines.filter_map(|line| line.strip_prefix("recorded ").map(str::to_owned));
        returned.extend(ids.by_ref().take(calls));
        process.kill().unwrap();
        process.wait().unwrap();
        returned.extend(ids.filter(|id| id.len() == 36));
    }
    fs::rename(&dir, &moved).unwrap();
    let rows = open(&moved).query(&Filter::default()).unwrap();
    let stored: std::collections::HashSet<_> =
        rows.into_iter().map(|row| row.invocation_id).collect();
    assert!(returned.len() >= 3141 && returned.iter().all(|id| stored.contains(id)));
}

#[test]
fn many_journals_fit_in_few_descriptors() {
    use rustix::process::{Resource, Rlimit, setrlimit};
    let Some(root) = std::env::var_os(CHILD_DIR) else {
        let root = tempfile::tempdir().unwrap();
        assert!(
            child("many_journals_fit_in_few_descriptors", root.path())
                .output()
                .unwrap()
                .status
                .success()
        );
        return assert_eq!(open(&root.path().join("99")).totals().unwrap().calls, 2);
    };
    setrlimit(Resource::Nofile, Rlimit { current: Some(64), maximum: Some(64) }).unwrap();
    let create = |number: i32| {
        let dir = Path::new(&root).join(number.to_string());
        fs::create_dir(&dir).unwrap();
        Journal::create(&dir).unwrap();
        open(&dir)
    };
    let journals: Vec<_> = (0..100).map(create).collect();
    journals
        .iter()
        .chain(&journals)
        .try_for_each(|journal| journal.record_blocking(&call(at(0))))
        .unwrap();
}

#[test]
fn the_log_stays_short_whether_processes_close_or_just_end() {
    let dir = tempfile::tempdir().unwrap();
    for second in 0..200 {
        open(dir.path()).record_blocking(&call(at(second))).unwrap();
        assert!(log_bytes(dir.path()) <= 128 * 1024);
    }
    let journal = open(dir.path());
    (200..500).try_for_each(|second| journal.record_blocking(&call(at(second)))).unwrap();
    let abandoned = tempfile::tempdir().unwrap();
    assert!(
        Command::new("cp")
            .arg("-R")
            .arg(dir.path().join("."))
            .arg(abandoned.path())
            .status()
            .unwrap()
            .success()
    );
    let next = open(abandoned.path());
    next.record_blocking(&call(at(500))).unwrap();
    assert!(log_bytes(abandoned.path()) < 32 * 1024);
    assert_eq!(next.totals().unwrap().calls, 501);
}

#[test]
fn busy_writers_lose_nothing_and_their_log_starts_over() {
    const CALLS: u64 = 15_000;
    let dir = tempfile::tempdir().unwrap();
    let journals = [open(dir.path()), open(dir.path())];
    std::thread::scope(|scope| {
        for journal in [&journals[0], &journals[0], &journals[1]] {
            scope.spawn(|| {
                for record in (0..CALLS).map(|_| call(Timestamp::now())) {
                    journal.record_blocking(&record).unwrap();
                }
            });
        }
    });
    // Each row logs a page of 2 KiB at least.
    assert!(log_bytes(dir.path()) < 2 * CALLS * 2048, "{}", log_bytes(dir.path()));
    assert_eq!(journals[0].totals().unwrap().calls, 3 * CALLS);
}

#[tokio::test]
async fn a_row_that_must_wait_leaves_the_async_worker_and_outlives_its_future() {
    let dir = tempfile::tempdir().unwrap();
    let journal = open(dir.path());
    journal.record(&call(at(0))).await.unwrap();
    let mut context = Context::from_waker(Waker::noop());
    assert!(pin!(journal.record(&call(at(1)))).poll(&mut context).is_ready());

    let other = Connection::open(dir.path().join(FILE_NAME)).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(pin!(journal.record(&call(at(2)))).poll(&mut context).is_pending());
    other.execute_batch("COMMIT").unwrap();
    let recorded = async {
        while journal.totals().unwrap().calls != 3 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), recorded).await.unwrap();
}

#[test]
fn a_failed_statement_sets_no_journal_aside() {
    let dir = tempfile::tempdir().unwrap();
    let witness = Witness::default();
    let journal = Journal::new(dir.path(), witness.clone());
    journal.record_blocking(&call(at(0))).unwrap();
    let client = Connection::open(dir.path().join(FILE_NAME)).unwrap();

    client.execute_batch("ALTER TABLE invocations RENAME TO renamed").unwrap();
    assert!(journal.query(&Filter::default()).unwrap_err().hint.unwrap().contains("its tables"));
    assert!(journal.record_blocking(&call(at(1))).unwrap_err().message.contains("journal.sqlite"));

    let repair = "ALTER TABLE renamed RENAME TO invocations; ALTER TABLE invocations ADD note TEXT";
    client.execute_batch(repair).unwrap();
    journal.record_blocking(&call(at(2))).unwrap();
    let rows = journal.query(&Filter::default()).unwrap();
    assert!(rows.iter().map(|row| row.started_at).eq([at(2), at(0)]));
    assert!(witness.0.lock().unwrap().is_empty());
}

#[test]
fn a_damaged_journal_is_set_aside_whole_and_calls_go_on() {
    let dir = tempfile::tempdir().unwrap();
    let witness = Witness::default();
    let journal = Journal::new(dir.path(), witness.clone());
    let damages: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes[..100].fill(b'x'),
        |bytes| bytes[4096..].fill(0xff),
        |bytes| bytes.truncate(9000),
        // The header's schema format.
        |bytes| bytes[47] = 9,
    ];
    for (round, damage) in damages.into_iter().enumerate() {
        (0..50).try_for_each(|second| journal.record_blocking(&call(at(second)))).unwrap();
        journal.close();
        let mut bytes = fs::read(dir.path().join(FILE_NAME)).unwrap();
        damage(&mut bytes);
        fs::write(dir.path().join(FILE_NAME), &bytes).unwrap();

        journal.record_blocking(&call(at(99))).unwrap();
        assert_eq!(journal.totals().unwrap().calls, 1);
        assert_eq!(fs::read(&witness.0.lock().unwrap()[round]).unwrap(), bytes);
    }
}

#[test]
fn an_open_journal_survives_the_loss_of_the_file_that_sqlite_maps() {
    let dir = tempfile::tempdir().unwrap();
    let journal = open(dir.path());
    // Another process does the damage, since closing the file here would drop SQLite's locks.
    let losses = [": > $0", "rm $0", "cp $0 copy && mv copy $0"];
    for (round, loss) in (1..).zip(losses) {
        (0..100).try_for_each(|second| journal.record_blocking(&call(at(second)))).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", loss, "journal.sqlite-shm"]).current_dir(dir.path());
        assert!(shell.status().unwrap().success());
        journal.record_blocking(&call(at(100))).unwrap();
        assert_eq!(journal.totals().unwrap().calls, round * 101);
    }
}

#[test]
fn the_log_of_an_emptied_journal_is_kept() {
    let dir = tempfile::tempdir().unwrap();
    open(dir.path()).record_blocking(&call(at(0))).unwrap();
    let log = fs::read(dir.path().join("journal.sqlite-wal")).unwrap();
    fs::write(dir.path().join("journal.sqlite"), "").unwrap();
    open(dir.path()).record_blocking(&call(at(1))).unwrap();
    assert_eq!(fs::read(dir.path().join("journal.damaged-1.sqlite-wal")).unwrap(), log);
}

#[test]
fn a_newer_journal_is_refused_and_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    Journal::create(dir.path()).unwrap();
    let witness = Witness::default();
    let journal = Journal::new(dir.path(), witness.clone());
    Connection::open(dir.path().join(FILE_NAME))
        .unwrap()
        .execute_batch("PRAGMA user_version = 99")
        .unwrap();
    assert!(journal.record_blocking(&call(at(0))).unwrap_err().message.contains("format 99"));
    assert!(witness.0.lock().unwrap().is_empty());
}

//! Opening databases, and their locks.

use neuron_store::db::{self, Durability};

const FIRST: &str = "CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('kept')";
const SECOND: &str = "ALTER TABLE notes ADD COLUMN author TEXT";

#[test]
fn racing_opens_migrate_once_and_a_newer_file_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("new/notes.sqlite");
    for migrations in [&[FIRST][..], &[FIRST, SECOND]] {
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| db::open(&path, migrations, Durability::Crash).unwrap());
            }
        });
    }
    let connection = db::open(&path, &[FIRST, SECOND], Durability::PowerLoss).unwrap();
    let notes = "SELECT group_concat(text) FROM notes WHERE author IS NULL";
    assert_eq!(connection.query_row(notes, [], |row| row.get::<_, String>(0)).unwrap(), "kept");
    assert!(db::open(&path, &[FIRST], Durability::Crash).unwrap_err().message.contains("format 2"));
}
#[test]
fn a_flush_reaches_the_drive_on_macos() {
    let dir = tempfile::tempdir().unwrap();
    let connection =
        db::open(&dir.path().join("notes.sqlite"), &[FIRST], Durability::PowerLoss).unwrap();
    assert_eq!(connection.query_row("PRAGMA fullfsync", [], |row| row.get(0)), Ok(true));
}

#[test]
#[cfg(target_os = "linux")]
fn other_users_of_a_file_in_this_process_do_not_drop_its_locks() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("notes.sqlite");
    let ours = db::open(&path, &[FIRST], Durability::Crash).unwrap();

    // Closing any descriptor ends all POSIX locks that this process has on the file.
    for name in ["notes.sqlite", "notes.sqlite-shm"] {
        std::fs::read(dir.path().join(name)).unwrap();
    }
    // This one knows nothing of ours, as Python's would not. Were it alone, it would delete the log.
    let count = || {
        let theirs = rusqlite::Connection::open(&path).unwrap();
        theirs.query_row("SELECT count(*) FROM notes", [], |row| row.get::<_, i64>(0)).unwrap()
    };
    assert_eq!(count(), 1);
    let other_process = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('SELECT * FROM notes').fetchall(); c.close()";
    let mut python = std::process::Command::new("python3");
    assert!(python.args(["-c", other_process]).arg(&path).status().unwrap().success());

    assert!(dir.path().join("notes.sqlite-wal").exists());
    ours.execute("INSERT INTO notes VALUES ('later')", []).unwrap();
    assert_eq!(count(), 2);
}

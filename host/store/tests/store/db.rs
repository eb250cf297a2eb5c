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

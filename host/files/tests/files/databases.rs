//! SQLite files, with the real SQLite on both sides of the view.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use neuron_core::ErrorClass;
use neuron_files::{ErrorCode, File, OpenMode, TEMP_DIR, View};
use rusqlite::Connection;

use crate::support::*;

/// Tells a copy of this test binary to run the statements that it reads on a database.
const DATABASE: &str = "NEURON_FILES_TEST_DATABASE";
const TABLE: &str = "CREATE TABLE t (x);";
const ROWS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 500) \
                    INSERT INTO t SELECT randomblob(200) FROM n;";
const WAL: &str = "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;";
/// Leaves a transaction open, with some of its pages written out.
const SPILL: &str = "PRAGMA cache_size = 5; BEGIN; DELETE FROM t WHERE rowid % 2;";

/// Another process with a connection. Dropping it is a crash.
struct Program(Child);

impl Program {
    fn start(world: &World, statements: &[&str]) -> Self {
        Self::start_at(world, "db", statements)
    }

    fn start_at(world: &World, path: &str, statements: &[&str]) -> Self {
        let child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "databases::rows_that_are_still_in_the_wal_are_read"])
            .env(DATABASE, world.path(path))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn();
        let mut program = Self(child.unwrap());
        program.run(&statements.concat());
        program
    }

    fn run(&mut self, statements: &str) {
        writeln!(self.0.stdin.as_ref().unwrap(), "{statements}").unwrap();
        let reply = BufReader::new(self.0.stderr.as_mut().unwrap()).lines().next();
        assert_eq!(reply.unwrap().unwrap(), "done");
    }

    fn close(mut self) {
        assert!(self.0.wait().unwrap().success());
    }

    fn serve(database: &str) {
        let connection = Connection::open(database).unwrap();
        for statements in std::io::stdin().lines() {
            connection.execute_batch(&statements.unwrap()).unwrap();
            std::io::stderr().write_all(b"done\n").unwrap();
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn connect(view: &View, path: &str, mode: OpenMode) -> File {
    view.attach_database(path).unwrap();
    finish(|| view.open(path, mode)).unwrap()
}

fn bytes(file: &mut File) -> Vec<u8> {
    let mut bytes = Vec::new();
    while (bytes.len() as u64) < file.metadata().unwrap().size {
        bytes.extend(file.read_at(bytes.len() as u64, 1 << 20).unwrap());
    }
    bytes
}

/// Runs statements as a guest's SQLite would, on nothing but the handle, and counts the rows.
fn query(file: &mut File, statements: &str) -> i64 {
    let (dir, old) = (tempfile::tempdir().unwrap(), bytes(file));
    assert_eq!(old[18..20], [1, 1], "a guest cannot open a database in WAL mode");
    fs::write(dir.path().join("db"), &old).unwrap();
    let connection = Connection::open(dir.path().join("db")).unwrap();
    connection.execute_batch(statements).unwrap();
    let new = fs::read(dir.path().join("db")).unwrap();
    for (n, page) in
        new.chunks(4096).enumerate().filter(|(n, page)| old.chunks(4096).nth(*n) != Some(page))
    {
        finish(|| file.write_at(Some(n as u64 * 4096), page)).unwrap();
    }
    count(&connection)
}

fn count(connection: &Connection) -> i64 {
    let verdict: String =
        connection.query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok");
    connection.query_row("SELECT count(*) FROM t", [], |row| row.get(0)).unwrap()
}

#[track_caller]
fn assert_conflict(world: &World, view: View, why: &str) {
    let before = world.snapshot();
    let error = world.commit(view).unwrap_err();
    assert!(error.class == ErrorClass::Conflict && error.message.contains(why), "{error}");
    assert!(world.snapshot() == before);
}

/// This test is also the other program of all the others.
#[test]
fn rows_that_are_still_in_the_wal_are_read() {
    if let Ok(database) = std::env::var(DATABASE) {
        return Program::serve(&database);
    }
    let world = World::new();
    let mut program = Program::start(&world, &[WAL, TABLE, ROWS]);
    for (statements, rows) in [
        (ROWS, 1000),
        ("PRAGMA wal_checkpoint(RESTART); DELETE FROM t WHERE rowid > 990;", 990),
        ("DELETE FROM t WHERE rowid > 300; VACUUM;", 300),
        (SPILL, 300),
    ] {
        program.run(statements);
        let view = world.view(&["r:db"]).in_steps();
        let mut plain = view.open("db", OpenMode::READ).unwrap();
        assert!(bytes(&mut plain) == fs::read(world.path("db")).unwrap());
        assert_eq!(query(&mut connect(&view, "db", OpenMode::READ), ""), rows, "{statements}");
        assert_eq!(class(read(&view, "db-wal")), ErrorClass::Capability);
    }
}

#[test]
fn a_copy_of_a_database_and_its_wal_can_be_read_and_changed() {
    let world = World::new();
    let _program = Program::start(&world, &[WAL, TABLE, ROWS]);
    let (view, copy) = (world.view(&["r:."]), format!("{TEMP_DIR}/db"));
    for name in ["db", "db-wal"] {
        let content = bytes(&mut view.open(name, OpenMode::READ).unwrap());
        view.open(&format!("{TEMP_DIR}/{name}"), OpenMode::WRITE).unwrap().write(&content).unwrap();
    }
    assert_eq!(query(&mut connect(&view, &copy, UPDATE), ROWS), 1000);
    assert_eq!(query(&mut connect(&view, &copy, UPDATE), ""), 1000);
}

#[test]
fn a_database_that_changes_under_a_reader_fails_the_read() {
    let world = World::new();
    let mut program = Program::start(&world, &[WAL, TABLE, ROWS]);
    let view = world.view(&["r:db"]);
    let mut file = connect(&view, "db", OpenMode::READ);
    program.run(ROWS);
    assert_eq!(query(&mut file, ""), 500);
    program.run("PRAGMA wal_checkpoint(TRUNCATE);");
    assert_eq!(class(file.read_at(0, 100)), ErrorClass::Conflict);
}

#[test]
fn a_changed_database_keeps_its_journal_mode_and_leaves_no_journal() {
    let world = World::new();
    Program::start(&world, &[WAL, TABLE, ROWS]).close();
    let view = world.view(&["rw:db"]);
    let mut file = connect(&view, "db", UPDATE);
    assert_eq!(code(view.metadata("db-journal", true)), ErrorCode::NoEntry);
    write(&view, "db-journal", "").unwrap();
    assert_eq!(query(&mut file, ROWS), 1000);
    world.commit(view).unwrap();
    assert_eq!((world.snapshot().len(), fs::read(world.path("db")).unwrap()[18]), (1, 2));
    assert_eq!(count(&Connection::open(world.path("db")).unwrap()), 1000);
}

#[test]
fn a_database_in_use_is_never_committed_or_undone() {
    let edits: [fn(&View); 4] = [
        |view| _ = query(&mut connect(view, "db", UPDATE), "DELETE FROM t;"),
        |view| write(view, "db", "").unwrap(),
        |view| view.replace("db", "moved").unwrap(),
        |view| view.remove("db").unwrap(),
    ];
    for edit in edits {
        let staged = |world: &World| Some(world.view(&["rw:."])).inspect(edit).unwrap();
        let world = World::new();
        let program =
            Program::start(&world, &[WAL, TABLE, ROWS, "PRAGMA wal_checkpoint(TRUNCATE);"]);
        assert_conflict(&world, staged(&world), "is open in another program");
        program.close();
        drop(Program::start(&world, &[WAL, ROWS]));
        assert_conflict(&world, staged(&world), "`-wal`");
        Program::start(&world, &["PRAGMA journal_mode = DELETE;"]).close();
        // Without a log, an idle connection holds no lock, and only Linux shows it.
        if cfg!(target_os = "linux") {
            let _idle = Program::start(&world, &[ROWS]);
            assert_conflict(&world, staged(&world), "is open in another program");
        }
        world.commit(staged(&world)).unwrap();
    }
    let world = World::new();
    Program::start(&world, &[WAL, TABLE, ROWS]).close();
    world.commit(Some(world.view(&["rw:."])).inspect(edits[0]).unwrap()).unwrap();
    let _reader = Program::start(&world, &["SELECT 1 FROM t;"]);
    assert_eq!(world.ledger.undo_now("call", "owner").unwrap_err().class, ErrorClass::Conflict);
}

#[test]
fn a_database_in_the_middle_of_a_transaction_is_neither_read_nor_committed() {
    let world = World::new();
    Program::start(&world, &[TABLE, ROWS]).close();
    let view = world.view(&["rw:db"]);
    let mut file = connect(&view, "db", UPDATE);
    query(&mut file, "DELETE FROM t;");
    let hot = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];
    view.open("db-journal", OpenMode::WRITE).unwrap().write(&hot).unwrap();
    assert_conflict(&world, view, "in the middle of a transaction");

    drop(Program::start(&world, &[SPILL]));
    let view = world.view(&["rw:."]);
    view.attach_database("db").unwrap();
    assert_eq!(class(view.open("db", OpenMode::READ)), ErrorClass::Conflict);
    view.remove("db-journal").unwrap();
    assert_conflict(&world, view, "in the middle of a transaction");
}

#[test]
fn a_database_that_sqlite_saw_with_its_wal_is_not_opened_without_it() {
    let world = World::new();
    let mut program = Program::start(&world, &[WAL, TABLE, ROWS]);
    for mode in [OpenMode::READ, UPDATE] {
        let view = world.view(&["rw:."]);
        drop(connect(&view, "db", mode));
        view.replace("db", "moved").unwrap();
        for plain in [OpenMode::READ, UPDATE] {
            let error = view.open("moved", plain).err().unwrap().error;
            assert!(error.message.contains("Connection.backup"), "{error}");
        }
        write(&view, "moved", "other").unwrap();
        assert_eq!(read(&view, "moved").unwrap(), "other");
    }
    program.run("PRAGMA wal_checkpoint(TRUNCATE);");
    let view = world.view(&["r:db"]);
    drop(connect(&view, "db", OpenMode::READ));
    view.open("db", OpenMode::READ).unwrap();
}

#[test]
fn a_database_is_never_put_beside_the_log_or_journal_of_an_earlier_one() {
    fn create(view: &View, path: &str) {
        let content = bytes(&mut view.open("new", OpenMode::READ).unwrap());
        view.open(path, OpenMode::APPEND).unwrap().write(&content).unwrap();
    }
    let edits: [fn(&View); 3] = [
        |view| create(view, "dir/db"),
        |view| view.replace("new", "dir/db").unwrap(),
        |view| {
            view.replace("dir", "moved").unwrap();
            create(view, "moved/db");
        },
    ];
    for (statements, leftover) in
        [([WAL, TABLE, ROWS], "dir/db-wal"), ([TABLE, ROWS, SPILL], "dir/db-journal")]
    {
        let world = World::new();
        world.put("dir/db", "");
        Program::start_at(&world, "new", &[TABLE, ROWS, ROWS]).close();
        drop(Program::start_at(&world, "dir/db", &statements));
        for is_missing in [false, true] {
            world.put("dir/db", "");
            if is_missing {
                fs::remove_file(world.path("dir/db")).unwrap();
            }
            for edit in edits {
                let view = Some(world.view(&["rw:."])).inspect(edit).unwrap();
                assert_conflict(&world, view, "is left from an earlier database");
            }
        }
        let view = world.view(&["rw:."]);
        view.remove(leftover).unwrap();
        create(&view, "dir/db");
        world.commit(view).unwrap();
        assert_eq!(count(&Connection::open(world.path("dir/db")).unwrap()), 1000);
    }
}

#[test]
fn an_undo_never_brings_a_database_back_beside_the_log_of_another() {
    let world = World::new();
    Program::start(&world, &[TABLE, ROWS]).close();
    let view = world.view(&["rw:."]);
    view.remove("db").unwrap();
    world.commit(view).unwrap();
    drop(Program::start(&world, &[WAL, TABLE]));
    fs::remove_file(world.path("db")).unwrap();
    let error = world.ledger.undo_now("call", "owner").unwrap_err();
    assert!(error.message.contains("is left from an earlier database"), "{error}");
    fs::remove_file(world.path("db-wal")).unwrap();
    world.ledger.undo_now("call", "owner").unwrap();
}

#[test]
fn a_database_moves_only_with_its_wal() {
    let world = World::new();
    drop(Program::start(&world, &[WAL, TABLE, ROWS]));
    let moved = || Some(world.view(&["rw:."])).inspect(|view| view.replace("db", "to").unwrap());
    let view = moved().unwrap();
    view.remove("db-wal").unwrap();
    assert_conflict(&world, view, "`-wal`");
    let view = moved().unwrap();
    view.replace("db-wal", "to-wal").unwrap();
    world.commit(view).unwrap();
    assert_eq!(count(&Connection::open(world.path("to")).unwrap()), 500);
}

#[test]
#[cfg(target_os = "linux")]
fn a_directory_does_not_move_while_a_database_beneath_it_is_open() {
    let world = World::new();
    world.put("app/data/db", "");
    let moved = || Some(world.view(&["rw:."])).inspect(|view| view.replace("app", "to").unwrap());
    let program = Program::start_at(&world, "app/data/db", &[WAL, TABLE, ROWS]);
    assert_conflict(&world, moved().unwrap(), "is open in another program");
    drop(program);
    world.commit(moved().unwrap()).unwrap();
    let program = Program::start_at(&world, "to/data/db", &[ROWS]);
    let error = world.ledger.undo_now("call", "owner").unwrap_err();
    assert!(error.message.contains("is open in another program"), "{error}");
    program.close();
    assert_eq!(count(&Connection::open(world.path("to/data/db")).unwrap()), 1000);
}

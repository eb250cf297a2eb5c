//! Ordinary scripts give CPython's answers on Linux, or an error that says why not.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};

use super::{assert_says, repository};
use crate::harness::World;

const ZONE: &str = "Europe/Berlin";
const READ_AND_WRITE: &[&str] = &["--allow", "fs-read:.", "--allow", "fs-write:."];

impl World {
    /// The result of a script that starts in the green zone.
    pub(super) fn script(&self, source: &str, options: &[&str]) -> Value {
        let file = self.write("home/job.py", source);
        fs::create_dir_all(self.path("workspace/files")).unwrap();
        let mut command = self.command(&["exec", "--json"]);
        command.arg(file).args(options).current_dir(self.path("workspace/files")).env("TZ", ZONE);
        let output = command.output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("not JSON: {output:?}"))
    }

    /// The value of a script that may read and write there, and must succeed.
    #[track_caller]
    pub(super) fn script_value(&self, source: &str) -> Value {
        let result = self.script(source, READ_AND_WRITE);
        assert_eq!(result["ok"], true, "{result:#}");
        result["value"].clone()
    }
}

/// Runs a file of unit tests on both interpreters. On Linux, the machine's CPython confirms them first.
fn passes_as_on_linux(name: &str) {
    let path = repository("tests/python-tools/scripts").join(name);
    if cfg!(target_os = "linux") {
        let empty = tempfile::tempdir().unwrap();
        let mut native = Command::new("python3");
        let native = native.arg("-B").arg(&path).current_dir(&empty).env("TZ", ZONE).output();
        let native = native.unwrap();
        assert!(native.status.success(), "{}", String::from_utf8_lossy(&native.stderr));
    }
    let source = fs::read_to_string(path).unwrap();
    passes_in_the_sandbox(&source);
    let on_the_data_stack = "import numpy, sys\nassert sys.version_info >= (3, 15)\n";
    passes_in_the_sandbox(&format!("{on_the_data_stack}{source}"));
}

#[track_caller]
pub(super) fn passes_in_the_sandbox(source: &str) {
    let ran = format!("Ran {} tests", source.matches("def test_").count());
    assert_says(World::new().script_value(source)["stderr"].as_str().unwrap(), &[&ran, "\nOK\n"]);
}

#[test]
fn files_behave_as_on_linux() {
    passes_as_on_linux("files.py");
}

#[test]
fn whole_files_are_read_as_on_linux() {
    passes_as_on_linux("reading.py");
}

#[test]
fn a_reader_sees_what_was_appended_to_a_file_of_the_disk() {
    let world = World::new();
    world.write("workspace/files/log", "old");
    let source = "with open('log') as reader:
    with open('log', 'a') as writer:
        writer.write(' new')
    print(reader.read())";
    assert_eq!(world.script_value(source)["stdout"], "old new\n");
}

#[test]
fn text_and_memory_behave_as_on_linux() {
    passes_as_on_linux("text_and_memory.py");
}

#[test]
fn deep_nesting_behaves_as_on_linux() {
    passes_as_on_linux("nesting.py");
}

#[test]
fn dates_behave_as_on_linux() {
    passes_as_on_linux("times.py");
}

#[test]
fn the_optimised_interpreter_keeps_the_meaning_of_dictionaries_and_variables() {
    let tests = repository("tests/python-tools/scripts/dictionaries.py");
    passes_in_the_sandbox(&fs::read_to_string(tests).unwrap());
}

#[test]
fn databases_behave_as_on_linux() {
    passes_as_on_linux("databases.py");
}

#[test]
fn threads_behave_as_on_linux() {
    passes_as_on_linux("threads.py");
}

#[test]
fn the_library_and_its_mocks_behave_as_on_linux() {
    passes_as_on_linux("library.py");
}

#[test]
fn copying_a_file_needs_little_memory_through_either_door() {
    let world = World::new();
    let size = 96 << 20;
    fs::File::create(world.write("workspace/files/in", "")).unwrap().set_len(size).unwrap();
    let source = "import shutil\nshutil.copyfile('in', 'one')\n\
                  async with ctx.open('in', 'rb') as source, ctx.open('two', 'wb') as target:\n    \
                  while block := await source.read(65536): target.write(block)";
    let result = world.script(source, &[READ_AND_WRITE, &["--quota", "ram_mb=8"]].concat());
    assert_eq!(result["ok"], true, "{result:#}");
    for copy in ["workspace/files/one", "workspace/files/two"] {
        assert_eq!(world.path(copy).metadata().unwrap().len(), size);
    }
}

#[test]
fn what_is_left_open_or_undone_is_finished_at_the_end() {
    let world = World::new();
    let source = "\
import atexit, gc, gzip, logging.handlers, sqlite3, sys, tempfile, threading, time, zipfile
class Cycle:
    def __init__(self, file): self.file, self.again = file, self
Cycle(ctx.open('collected', 'w')).file.write('kept')
gc.collect()
gc.disable()
Cycle(open('cycle', 'w')).file.write('kept')
for name, file in [('builtin', open('builtin', 'w')), ('ctx', ctx.open('ctx', 'w'))]:
    buffer = logging.handlers.MemoryHandler(9, target=logging.StreamHandler(file))
    buffer.target.terminator = ''
    logging.getLogger(name).addHandler(buffer)
    logging.getLogger(name).warning('kept')
sys.kept = gzip.open('packed', 'wt'), zipfile.ZipFile('zip', 'w'), sqlite3.connect('db')
sys.kept[0].write('kept')
sys.kept[1].writestr('name', 'kept')
sys.kept[2].executescript('CREATE TABLE t AS SELECT 1; BEGIN; DELETE FROM t')
scratch = tempfile.NamedTemporaryFile(dir='.')
atexit.register(print, 'exit')
threading.Timer(0.01, print, ['thread']).start()
threading.Thread(target=time.sleep, args=[600], daemon=True).start()";
    assert_eq!(world.script_value(source)["stdout"], "thread\nexit\n");
    let check = "\
import gzip, os, sqlite3, zipfile
texts = {open(name).read() for name in ['collected', 'cycle', 'builtin', 'ctx']}
texts |= {gzip.open('packed', 'rt').read(), zipfile.ZipFile('zip').read('name').decode()}
[texts, sqlite3.connect('db').execute('SELECT * FROM t').fetchall(), len(os.listdir())]";
    assert_eq!(world.script_value(check)["result"], json!([["kept"], [[1]], 7]));
}

#[test]
fn ctx_truncates_the_open_file_and_follows_the_working_directory() {
    let world = World::new();
    world.write("workspace/files/dir/a", "AAA");
    world.write("workspace/files/dir/b", "BBB");
    world.script_value(
        "import os\nos.chdir('dir')\nasync with ctx.open('a', 'r+') as file:\n    \
         await ctx.rename('a', 'old')\n    await ctx.rename('b', 'a')\n    file.truncate(1)",
    );
    let read = |name| world.read(&format!("workspace/files/dir/{name}")).unwrap();
    assert_eq!([read("a"), read("old")], ["BBB", "A"]);
}

#[test]
fn a_database_is_read_with_its_write_ahead_log_under_a_read_capability() {
    let world = World::new();
    let live = rusqlite::Connection::open(world.write("workspace/files/live.db", "")).unwrap();
    live.execute_batch(
        "PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1);
         PRAGMA wal_checkpoint; INSERT INTO t VALUES (2); BEGIN; INSERT INTO t VALUES (4)",
    )
    .unwrap();
    let run = |sql: &str| {
        let source = format!("import sqlite3\nlist(sqlite3.connect('live.db').execute('{sql}'))");
        world.script(&source, &["--allow", "fs-read:live.db"])
    };
    let read = run("SELECT sum(n) FROM t");
    assert_eq!(read["value"]["result"], json!([[3]]), "{read:#}");
    let refused = run("DELETE FROM t")["error"].clone();
    assert_eq!(refused["class"], "capability");
    assert_says(refused["hint"].as_str().unwrap(), &["fs-write:"]);
}

#[test]
fn a_database_is_never_copied_without_its_log_or_made_beside_an_old_one() {
    let world = World::new();
    let path = |name: &str| world.path(&format!("workspace/files/{name}"));
    let live = rusqlite::Connection::open(world.write("workspace/files/live.db", "")).unwrap();
    live.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 7 AS n").unwrap();
    let run = |action: &str| {
        let start = "import shutil, sqlite3\nlive = sqlite3.connect('live.db')\n\
                     live.execute('PRAGMA wal_checkpoint(TRUNCATE)').fetchall()\n";
        world.script(&format!("{start}{action}"), READ_AND_WRITE)
    };
    for copy in ["shutil.copy('live.db', 'copy')", "live.close(); open('live.db', 'rb')"] {
        assert_says(&run(copy)["error"].to_string(), &["Connection.backup"]);
    }
    let opened_first = "import sqlite3\nfile = open('live.db', 'rb')\n\
                        sqlite3.connect('live.db').execute('SELECT n FROM t')\nfile.read()";
    let result = world.script(opened_first, READ_AND_WRITE);
    assert_says(&result["error"].to_string(), &["Connection.backup"]);
    assert!(!path("copy").exists());

    let result = run("live.backup(sqlite3.connect('one')); live.execute(\"VACUUM INTO 'two'\")");
    assert_eq!(result["ok"], true, "{result:#}");
    for name in ["one", "two"] {
        let copy = rusqlite::Connection::open(path(name)).unwrap();
        assert_eq!(copy.query_row("SELECT n FROM t", [], |row| row.get::<_, i64>(0)).unwrap(), 7);
    }

    std::fs::copy(path("live.db-wal"), path("new.db-wal")).unwrap();
    let error = run("sqlite3.connect('new.db').execute('CREATE TABLE new (n)')")["error"].clone();
    assert_eq!(error["class"], "conflict", "{error}");
    assert_says(error["hint"].as_str().unwrap(), &["remove", "new.db-wal"]);
    assert!(!path("new.db").exists());
}

#[test]
fn a_refusal_is_never_taken_for_an_absent_file_and_keeps_its_class() {
    let world = World::new();
    world.write("home/private/file", "");
    let start = "import glob, os, pathlib, shutil, sqlite3, zipfile\n\
                 dir = pathlib.Path('~/private').expanduser()\nfile = dir / 'file'\n";
    let actions = [
        "open(file)",
        "os.path.exists(file)",
        "dir.is_dir()",
        "list(os.walk(dir))",
        "glob.glob(f'{dir}/*')",
        "list(dir.rglob('*'))",
        "os.chmod(file, 0o600)",
        "zipfile.ZipFile(file)",
    ];
    let tries =
        actions.map(|it| format!("try: {it}\nexcept OSError as e: print(e.errno, end=' ')\n"));
    let printed = world.script_value(&format!("{start}{}", tries.concat()))["stdout"].clone();
    assert_eq!(printed, "13 ".repeat(actions.len()));

    let copy = "os.mkdir('a'); open('a/b', 'w').close(); shutil.copytree('a', 'c', \
                copy_function=lambda *_: open(file))";
    for unhandled in ["open(file)", "file.exists()", "sqlite3.connect(file)", copy] {
        let error = world.script(&format!("{start}{unhandled}"), READ_AND_WRITE)["error"].clone();
        assert_eq!(error["class"], "capability", "{unhandled}: {error}");
        assert_says(error["hint"].as_str().unwrap(), &["private/file"]);
    }
}

#[test]
fn what_cannot_work_raises_an_error_that_says_so() {
    let world = World::new();
    let start = "import concurrent.futures as futures, ctypes, multiprocessing, os, queue, shutil\n\
                 import smtplib, socket, subprocess, threading\n\
                 def drain(items):\n    while True: yield items.get()\n";
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let start = format!("{start}port = {}\n", listener.local_addr().unwrap().port());
    for (action, cause) in [
        ("subprocess.run(['true'], capture_output=True)", "no processes"),
        ("os.system('true')", "no processes"),
        ("multiprocessing.Pool(2)", "no processes"),
        ("multiprocessing.Process(target=print).start()", "no processes"),
        ("futures.ProcessPoolExecutor().submit(print)", "no processes"),
        ("socket.socket().connect_ex(('127.0.0.1', port))", "no sockets"),
        ("smtplib.SMTP('127.0.0.1', port)", "no sockets"),
        ("ctypes.CDLL('library')", "native libraries"),
        ("shutil.disk_usage('.')", "no figures"),
        ("queue.Queue().get()", "deadlock"),
        (
            "q = queue.Queue(); threading.Thread(target=next, args=[drain(q)]).start(); q.put(1)",
            "cannot pause",
        ),
    ] {
        let error = world.script(&format!("{start}{action}"), &[])["error"].clone();
        assert_eq!(error["class"], "neuron", "{action}: {error}");
        assert_says(error["message"].as_str().unwrap(), &[cause]);
    }
}

#[test]
fn a_script_prints_its_own_traceback_and_any_last_value_will_do() {
    let world = World::new();
    let failed = world.script("import os\nasync def make():\n    os.mkdir('')\nawait make()", &[]);
    let printed = failed["logs"][0]["message"].as_str().unwrap();
    let frames: Vec<_> = printed.lines().filter(|line| line.starts_with("  File")).collect();
    assert_eq!(frames.len(), 2, "{printed}");
    assert_says(printed, &["line 4, in <module>", "os.mkdir('')", "FileNotFoundError: [Errno 2]"]);
    assert_eq!(world.script_value("b'raw'")["result"], "b'raw'");
}

#[test]
fn a_long_print_arrives_whole() {
    let value = World::new().script_value("print('x' * 300_000)");
    assert_eq!(value["stdout"].as_str().unwrap().len(), 300_001);
}

#[test]
fn each_call_has_its_own_luck_and_none_of_the_hosts_variables() {
    let world = World::new();
    let source = "import os, sqlite3\nprint(*sorted(os.environ))\n\
                  sqlite3.connect(':memory:').execute('SELECT random()').fetchone()";
    let (first, second) = (world.script_value(source), world.script_value(source));
    assert_eq!(first["stdout"], "HOME LANG LOGNAME PATH PWD TMPDIR TZ USER\n");
    assert_ne!(first["result"], second["result"]);
}

//! Real PostgreSQL servers, run by the script `tests/postgres`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

static SHARED: LazyLock<Server> = LazyLock::new(|| Server::start(&[]));

/// The address of an empty database, on a server that all tests of this process share.
pub fn new_database() -> String {
    SHARED.new_database()
}

/// Deletes a database that [`new_database`] made.
pub fn drop_database(url: &str) {
    SHARED.ask(&format!("drop {url}"));
}

/// A server of its own. It is deleted when it is dropped, or when this process ends.
pub struct Server(Mutex<(Child, BufReader<ChildStdout>)>);

impl Server {
    /// Starts one with these settings, such as `fsync=on`.
    pub fn start(settings: &[&str]) -> Self {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../postgres"))
            .args(settings)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("tests/postgres runs");
        let mut answers = BufReader::new(script.stdout.take().expect("it is piped"));
        answer(&mut answers);
        Self(Mutex::new((script, answers)))
    }

    /// The address of an empty database.
    pub fn new_database(&self) -> String {
        self.ask("new")
    }

    /// Stops it at once, with no checkpoint.
    pub fn crash(&self) {
        self.ask("crash");
    }

    /// Starts it again after a crash.
    pub fn restart(&self) {
        self.ask("start");
    }

    fn ask(&self, command: &str) -> String {
        let (script, answers) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let input = script.stdin.as_mut().expect("it is piped");
        writeln!(input, "{command}").expect("tests/postgres is running");
        answer(answers)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the script's input, which ends it.
        let _ = self.0.get_mut().unwrap_or_else(PoisonError::into_inner).0.wait();
    }
}

fn answer(answers: &mut impl BufRead) -> String {
    answers.lines().next().and_then(Result::ok).expect("tests/postgres failed, and has said why")
}

/// The rows of a query, as `psql` prints them.
pub fn query(url: &str, sql: &str) -> Vec<Vec<String>> {
    let output = Command::new("psql").args(["-XAtzc", sql, url]).output().expect("psql runs");
    assert!(output.status.success(), "{output:?}");
    let fields = |line: &str| line.split('\0').map(str::to_owned).collect();
    String::from_utf8_lossy(&output.stdout).lines().map(fields).collect()
}

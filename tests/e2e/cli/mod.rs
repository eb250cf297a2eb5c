//! The `neuron` command, driven as a person or a script would.

mod approvals;
mod authoring;
mod calls;
mod contract;
mod exec;
mod history;
mod operator;
mod policy;
mod terminal;

use std::io::Write;
use std::process::{Command, Output, Stdio};

use neuron_artifacts::ECHO;
use serde_json::{Value, json};

use crate::harness::{World, probe_bundle};

impl World {
    /// The JSON of a command that must succeed.
    #[track_caller]
    fn succeeds(&self, arguments: &[&str]) -> Value {
        let (status, printed) = self.json(arguments);
        assert_eq!(status, 0, "{arguments:?}: {printed}");
        printed
    }

    /// The error of a command that must fail with this status and class, in the result shape.
    #[track_caller]
    fn fails(&self, arguments: &[&str], status: i32, class: &str) -> Value {
        let (exited, printed) = self.json(arguments);
        let found = (exited, &printed["ok"], printed["error"]["class"].as_str());
        assert_eq!(found, (status, &json!(false), Some(class)), "{arguments:?}: {printed}");
        printed["error"].clone()
    }

    /// The standard output, for people, of a command that must succeed.
    #[track_caller]
    fn shows(&self, arguments: &[&str]) -> String {
        let output = self.cli(arguments);
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        text(&output.stdout)
    }

    /// Writes the probe guest into `~/NAME`, with `extra` lines in its manifest.
    fn write_probe(&self, name: &str, extra: &str) {
        for (file, bytes) in probe_bundle(name, extra).files() {
            self.write(&format!("home/{name}/{file}"), bytes);
        }
    }

    fn install_probe(&self, name: &str, extra: &str) {
        self.write_probe(name, extra);
        self.succeeds(&["install", name]);
    }

    fn install_echo(&self) {
        self.succeeds(&["install", ECHO.dir().to_str().unwrap()]);
    }

    /// Installs `scribe`, whose [`append`] is asked about, with the diff.
    fn install_scribe(&self) {
        self.write("home/notes/tally", "first\n");
        self.install_probe("scribe", "capabilities: ['fs-write:~/notes']");
    }

    fn tally(&self) -> String {
        self.read("home/notes/tally").unwrap()
    }
}

fn steps(steps: Value) -> String {
    json!({ "steps": steps }).to_string()
}

fn append() -> String {
    steps(json!([{ "op": "append", "path": "~/notes/tally", "text": "more\n" }]))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

/// One field of each item of a listing.
fn column<'a>(listing: &'a Value, field: &str) -> Vec<&'a str> {
    listing.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_holds(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

/// Runs a command that is given `bytes` on its standard input, and may not read them all.
fn fed(mut command: Command, bytes: &[u8]) -> Output {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(bytes);
    child.wait_with_output().unwrap()
}

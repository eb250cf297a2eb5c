//! JavaScript and TypeScript, on the real engine.

mod neurons;
mod promises;
mod scripts;

use std::fs;

use serde_json::Value;

use crate::harness::World;

const READ_AND_WRITE: &[&str] = &["--allow", "fs-read:.", "--allow", "fs-write:."];
const ZONE: &str = "Europe/Berlin";

impl World {
    /// The result of the script `home/NAME`, which starts in the green zone.
    fn node(&self, name: &str, source: &str, options: &[&str]) -> Value {
        let file = self.write(&format!("home/{name}"), source);
        fs::create_dir_all(self.path("workspace/files")).unwrap();
        let mut command = self.command(&["exec", "--json"]);
        command.args(options).arg(file).current_dir(self.path("workspace/files")).env("TZ", ZONE);
        let output = command.output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("not JSON: {output:?}"))
    }
}

/// The last expression of a script that must have succeeded.
#[track_caller]
fn last_value(result: Value) -> Value {
    assert_eq!(result["ok"], true, "{result:#}");
    result["value"]["result"].clone()
}

#[track_caller]
fn assert_fails(result: &Value, class: &str, wanted: &[&str]) {
    assert_eq!(result["error"]["class"], class, "{result:#}");
    let message = result["error"]["message"].as_str().unwrap();
    for part in wanted {
        assert!(message.contains(part), "no `{part}` in: {message}");
    }
}

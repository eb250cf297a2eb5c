//! Python neurons, on the real CPython component.

mod context;
mod data_stack;
mod failures;
mod neurons;
mod ordinary;
mod plain;
mod rules;

use std::path::{Path, PathBuf};

use neuron_host::{Bundle, CallResult};
use serde_json::Value;

use crate::harness::{World, bundle, manifest};

/// Passes whatever the body does, so that a test can install one that fails.
const ANY_BODY_PASSES: &[u8] = b"def test_loads():\n    import body\n    assert body.run\n";

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn python_bundle(manifest: &str, body: impl AsRef<[u8]>) -> Bundle {
    bundle(&[
        ("manifest.yaml", manifest.as_bytes()),
        ("body.py", body.as_ref()),
        ("test_birth.py", ANY_BODY_PASSES),
    ])
}

/// A `body.py` whose `run` has these lines, from line 2 on.
fn running(lines: &str) -> String {
    format!("async def run(ctx, **input):\n    {}\n", lines.replace('\n', "\n    "))
}

impl World {
    /// Installs a Python neuron, with `extra` lines in its manifest.
    async fn python(&self, name: &str, extra: &str, body: impl AsRef<[u8]>) {
        let bundle = python_bundle(&manifest(name, extra), body);
        self.operator().install(bundle).await.unwrap();
    }

    /// Installs and calls a neuron whose `run` has these lines.
    async fn run_lines(&self, extra: &str, lines: &str, input: Value) -> CallResult {
        self.python("lines", extra, running(lines)).await;
        self.host().invoke("lines", input).await
    }
}

#[track_caller]
fn assert_says(text: &str, wanted: &[&str]) {
    for part in wanted {
        assert!(text.contains(part), "no `{part}` in: {text}");
    }
}

//! Builds the programs under test, with no optimisation, and keeps them in the target directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// `tests/guests/program` as a preview-1 module.
pub static MODULE: LazyLock<Vec<u8>> = LazyLock::new(|| program("wasm32-wasip1"));
/// The same as a `wasi:cli` component.
pub static COMPONENT: LazyLock<Vec<u8>> = LazyLock::new(|| program("wasm32-wasip2"));

fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("programs")
}

fn cargo(arguments: &[&str], target: &str) {
    let mut cargo = Command::new("cargo");
    cargo.args(arguments).args(["--quiet", "--locked", "--target", target]);
    cargo.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/guests/program"));
    for directory in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
        cargo.env(directory, cache().join("build"));
    }
    for (setting, value) in [("DEBUG", "false"), ("DEBUG_ASSERTIONS", "false"), ("STRIP", "true")] {
        cargo.env(format!("CARGO_PROFILE_DEV_{setting}"), value);
    }
    let output = cargo.env("CARGO_INCREMENTAL", "0").env_remove("RUSTFLAGS").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn program(target: &str) -> Vec<u8> {
    cargo(&["build"], target);
    fs::read(cache().join(format!("build/{target}/debug/program.wasm"))).unwrap()
}

pub fn ripgrep() -> Vec<u8> {
    let root = cache().join("ripgrep-15.2.0");
    let wasm = root.join("bin/rg.wasm");
    if !wasm.exists() {
        let install = ["install", "ripgrep@15.2.0", "--debug", "--root", root.to_str().unwrap()];
        cargo(&install, "wasm32-wasip2");
    }
    fs::read(wasm).unwrap()
}

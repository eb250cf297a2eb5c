use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use neuron_core::ErrorClass;
use neuron_toolchain::{Build, build};
use tempfile::tempdir;

use crate::child::{as_it_is, in_child};

fn write(path: impl AsRef<Path>, text: &str) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// A crate without dependencies, which builds in a moment. Its component holds the text `value`.
fn tiny_crate(dir: PathBuf, name: &str, value: &str, more_toml: &str) -> PathBuf {
    let package = format!("[package]\nname = '{name}'\nedition = '2024'\n{more_toml}");
    write(dir.join("Cargo.toml"), &package);
    let source = format!(
        "#[cfg(not(target_feature = \"simd128\"))]\ncompile_error!(\"no SIMD\");\n\
         #[unsafe(no_mangle)]\npub extern \"C\" fn text() -> *const u8 {{ {value}.as_ptr() }}\n"
    );
    write(dir.join("src/lib.rs"), &source);
    dir
}

pub fn body_holds(dir: &Path, text: &str) -> bool {
    String::from_utf8_lossy(&fs::read(dir.join("body.wasm")).unwrap()).contains(text)
}

#[test]
fn a_directory_without_a_crate_is_left_alone() {
    let root = tempdir().unwrap();
    write(root.path().join("Cargo.toml"), "[workspace]");
    let dir = root.path().join("python");
    write(dir.join("body.py"), "");
    assert_eq!(build(&dir, |step| panic!("{step}")), Ok(Build::NoCrate));
    assert_eq!(fs::read_dir(dir).unwrap().count(), 1);
}

#[test]
fn crates_of_one_name_that_share_a_target_directory_stay_apart() {
    in_child(as_it_is, |root| {
        let [first, second] = ["first twin", "second twin"]
            .map(|text| tiny_crate(root.join(text), "twin", &format!("{text:?}"), ""));

        let mut steps = Vec::new();
        assert_eq!(build(&first, |step| steps.push(step.to_owned())), Ok(Build::Written));
        assert_eq!(build(&second, |_| {}), Ok(Build::Written));
        assert_eq!(build(&first, |_| {}), Ok(Build::Unchanged));

        assert!(body_holds(&first, "first twin") && body_holds(&second, "second twin"));
        assert!(steps.contains(&"compiling twin v0.0.0".into()), "{steps:?}");
    });
}

#[test]
fn a_failed_build_shows_the_errors_and_keeps_the_old_body() {
    in_child(as_it_is, |root| {
        let dir = tiny_crate(root.into(), "broken", "missing", "");
        write(dir.join("body.wasm"), "old");

        let error = build(&dir, |_| {}).unwrap_err();
        assert_eq!(error.class, ErrorClass::Manifest);
        assert!(error.message.contains("cannot find value `missing`"), "{error}");
        assert!(
            error.message.contains("src/lib.rs:4:") && !error.message.contains('\x1b'),
            "{error}"
        );

        write(dir.join("Cargo.toml"), "[package\n");
        let error = build(&dir, |_| {}).unwrap_err();
        assert!(error.message.contains("Cargo.toml:1:"), "{error}");
        assert!(body_holds(&dir, "old"));
    });
}

#[test]
fn an_outer_cargo_and_the_home_directory_leave_no_trace() {
    let prepare = |child: &mut Command, root: &Path| {
        let rustup_home = env::var_os("RUSTUP_HOME").map(PathBuf::from);
        child
            .env("RUSTUP_HOME", rustup_home.unwrap_or(env::home_dir().unwrap().join(".rustup")))
            .env("HOME", root)
            .env("CARGO_ENCODED_RUSTFLAGS", "")
            .env("RUSTFLAGS", "-Clink-arg=--for-another-linker")
            .env("RUSTC_WORKSPACE_WRAPPER", "false");
    };
    in_child(prepare, |root| {
        write(root.join("all/Cargo.toml"), "[workspace]\nresolver = '3'\nmembers = ['*r']");
        tiny_crate(root.join("all/another"), "another", "broken", "");
        write(root.join("helper/Cargo.toml"), "[package]\nname = 'helper'\nedition = '2024'");
        write(root.join("helper/src/lib.rs"), "pub const PATH: &str = file!();");
        let dependency = "[dependencies]\nhelper.path = '../../helper'";
        let dir = tiny_crate(root.join("all/member"), "member", "helper::PATH", dependency);

        assert_eq!(build(Path::new("all/member"), |_| {}), Ok(Build::Written));

        assert!(body_holds(&dir, "~/helper/src/lib.rs"));
        assert!(!body_holds(&dir, root.to_str().unwrap()));
        assert!(root.join("target/wasm32-wasip2").is_dir());
    });
}

#[test]
fn a_missing_tool_or_target_says_what_to_install() {
    let prepare = |child: &mut Command, root: &Path| _ = child.env("PATH", root);
    in_child(prepare, |root| {
        let dir = tiny_crate(root.join("crate"), "tiny", "\"\"", "");
        let script = |name: &str, line: &str| {
            write(root.join(name), &format!("#!/bin/sh\n{line}\n"));
            fs::set_permissions(root.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        };
        let hint = || build(&dir, |_| {}).unwrap_err().hint.unwrap();

        assert!(hint().starts_with("install Rust"));
        script("rustc", "echo no-such-directory");
        assert!(hint().starts_with("run `rustup target add wasm32-wasip2`"));

        script("rustup", "echo \"$@\" > asked");
        assert!(build(&dir, |_| {}).unwrap_err().message.starts_with("cannot run cargo"));
        assert_eq!(fs::read_to_string(dir.join("asked")).unwrap(), "target add wasm32-wasip2\n");
    });
}

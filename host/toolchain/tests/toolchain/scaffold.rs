use std::fs;
use std::path::Path;
use std::process::Command;

use neuron_core::{Bundle, ErrorClass};
use neuron_toolchain::{Build, Language, build, scaffold};
use tempfile::tempdir;

use crate::build::body_holds;
use crate::child::in_child;

fn assert_is_a_neuron(dir: &Path, name: &str) {
    let bundle = Bundle::read(dir).unwrap();
    assert_eq!(&*bundle.manifest().unwrap().name, name);
    assert!(!bundle.birth_tests().unwrap().is_empty());
}

#[test]
fn a_rust_scaffold_builds_and_tests_inside_a_foreign_workspace() {
    // Where the test guests are built, so the SDK's dependencies are compiled already.
    let target_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests");
    let prepare = |child: &mut Command, _: &Path| _ = child.env("CARGO_TARGET_DIR", target_dir);
    in_child(prepare, |root| {
        fs::write(root.join("Cargo.toml"), "[workspace]").unwrap();
        let dir = root.join("new neurons/serde");

        scaffold(&dir, "serde", Language::Rust).unwrap();

        assert_eq!(build(&dir, |_| {}), Ok(Build::Written));
        assert_is_a_neuron(&dir, "serde");
        assert!(body_holds(&dir, "neuron:host/ctx@1.1.0") && body_holds(&dir, "Hello, "));
        let tested = Command::new("cargo").arg("test").current_dir(&dir).output().unwrap();
        let printed =
            String::from_utf8_lossy(&[tested.stdout, tested.stderr].concat()).into_owned();
        assert!(printed.contains("ok. 1 passed") && !printed.contains("warning"), "{printed}");
    });
}

#[test]
fn a_python_scaffold_is_a_neuron_whatever_yaml_makes_of_its_name() {
    for name in ["word-count", "null", "true"] {
        let root = tempdir().unwrap();
        scaffold(root.path(), name, Language::Python).unwrap();
        assert_is_a_neuron(root.path(), name);
        assert!(root.path().join("typings").is_dir());
    }
}

#[test]
fn nothing_is_written_over_a_file_or_under_a_bad_name() {
    let root = tempdir().unwrap();
    fs::write(root.path().join("manifest.yaml"), "mine").unwrap();
    for language in [Language::Rust, Language::Python] {
        let error = scaffold(root.path(), "taken", language).unwrap_err();
        assert_eq!(error.class, ErrorClass::Usage);
        assert!(error.message.ends_with("manifest.yaml` already exists"), "{error}");

        let error = scaffold(&root.path().join("new"), "Bad Name", language).unwrap_err();
        assert_eq!(error.message, "`Bad Name` is not a valid name");
    }
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(root.path().join("manifest.yaml")).unwrap(), "mine");
}

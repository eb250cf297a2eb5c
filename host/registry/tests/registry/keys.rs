//! A workspace opens only under its own keys.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use neuron_core::ErrorClass;
use neuron_registry::{Locations, Registry, State, Workspace};

use crate::store::moment;
use crate::support::{OPERATOR, Site, bundle};

fn contents(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::from([(path.to_owned(), fs::read(path).unwrap_or_default())]);
    for entry in fs::read_dir(path).into_iter().flatten() {
        found.extend(contents(&entry.unwrap().path()));
    }
    found
}

fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-Rp").args([from, to]).status().unwrap().success());
}

fn with_config(site: &Site, config: impl AsRef<Path>) -> Locations {
    Locations { config: site.dir.path().join(config), ..Locations::under(&site.dir) }
}

fn open(site: &Site, locations: Locations) -> neuron_core::Result<Registry> {
    Ok(Registry::new(Workspace::open(locations)?, site.clock.clone()))
}

#[test]
fn other_keys_are_refused_and_change_nothing() {
    let foreign = Site::new();
    // Without the record, the audit log tells; without that too, the signatures do.
    for lost in [&[][..], &["keys.json"], &["keys.json", "audit.sqlite.head"]] {
        let site = Site::with(&["echo"]);
        let state = site.registry.workspace().state();
        lost.iter().for_each(|name| fs::remove_file(state.join(name)).unwrap());
        let everything = || [site.dir.path(), foreign.dir.path()].map(contents);
        let before = everything();
        for config in [Path::new("absent/neuron-host"), foreign.registry.workspace().config()] {
            let error = Workspace::open(with_config(&site, config)).err().unwrap();
            assert!(error.message.contains("belongs to other keys"), "{error}");
            let hint = error.hint.unwrap();
            assert!(hint.contains("HOME") && hint.contains("--adopt-keys"), "{hint}");
            assert!(before == everything());
        }
        assert_eq!(site.another_host().status("echo").unwrap().state, State::Newborn);
        assert!(state.join("keys.json").exists());
    }
}

#[test]
fn a_missing_key_is_not_made_again() {
    for name in ["neuron.key", "audit.key", "secrets.key", "input.key"] {
        let site = Site::with(&["echo"]);
        let path = site.registry.workspace().config().join(name);
        fs::remove_file(&path).unwrap();
        assert!(Workspace::open(Locations::under(&site.dir)).err().unwrap().message.contains(name));
        assert!(!path.exists());
    }
}

#[test]
fn a_key_replaced_under_a_running_host_quarantines_nothing() {
    let site = Site::with(&["echo"]);
    let path = site.registry.workspace().signing_key_file();
    let key = fs::read(&path).unwrap();
    fs::write(&path, [7; 32]).unwrap();
    moment();
    assert_eq!(site.refusal("echo"), ErrorClass::Host);
    fs::write(&path, key).unwrap();
    site.call("echo");
    assert!(site.audited("neuron.signature.invalid").is_empty());
}

#[test]
fn a_backup_opens_anywhere_and_keys_from_before_a_rotation_do_not_open_the_present() {
    let site = Site::with(&["echo"]);
    let backup = site.dir.path().join("backup");
    fs::create_dir(&backup).unwrap();
    ["workspace", "config"].into_iter().for_each(|name| copy(&site.dir.path().join(name), &backup));
    let old_workspace = site.dir.path().join("old-workspace");
    copy(&backup.join("workspace"), &old_workspace);
    site.registry.rotate_key(&OPERATOR).unwrap();

    assert!(open(&site, with_config(&site, "backup/config")).is_err());
    let restored = open(&site, Locations::under(&backup)).unwrap();
    restored.get("echo").unwrap();
    let rotation = restored.rotate_key(&OPERATOR).unwrap();
    assert_eq!(rotation.missing_workspaces, [site.registry.workspace().root().to_str().unwrap()]);

    let out_of_reach = site.beside("old-workspace");
    assert_eq!(out_of_reach.get("echo").unwrap_err().class, ErrorClass::Signature);
    assert!(out_of_reach.workspace().audit().unwrap().verify().unwrap().ok);
    site.another_host().get("echo").unwrap();
}

#[test]
fn adopting_other_keys_starts_over_and_deletes_nothing() {
    let site = Site::with(&["echo"]);
    site.call("echo");
    let state = site.registry.workspace().state();
    Workspace::adopt_keys(Locations::under(&site.dir), &OPERATOR).unwrap();
    assert!(site.audited("workspace").is_empty());

    Workspace::adopt_keys(with_config(&site, "new"), &OPERATOR).unwrap();
    let registry = open(&site, with_config(&site, "new")).unwrap();
    assert_eq!(registry.get("echo").unwrap_err().class, ErrorClass::Signature);
    registry.install(&bundle("echo", 1), &OPERATOR).unwrap();
    let status = registry.status("echo").unwrap();
    assert_eq!((status.callable, status.calls), (true, 1));
    let audit = registry.workspace().audit().unwrap();
    assert!(audit.verify().unwrap().ok);
    assert_eq!(
        audit.entries(&Default::default()).unwrap().pop().unwrap().event,
        "workspace.keys.adopted"
    );
    assert!(state.join("old-audit-1/audit.sqlite").exists());
    assert!(Workspace::open(Locations::under(&site.dir)).is_err());

    // With only the signing key lost, the audit log goes on.
    fs::remove_file(registry.workspace().signing_key_file()).unwrap();
    Workspace::adopt_keys(with_config(&site, "new"), &OPERATOR).unwrap();
    assert!(!state.join("old-audit-2").exists() && audit.verify().unwrap().ok);
}

#[test]
fn no_second_workspace_appears_by_default() {
    let dir = tempfile::tempdir().unwrap();
    let default = Locations { workspace: dir.path().join("default"), ..Locations::under(&dir) };
    default.check_default_workspace().unwrap();

    let first = Workspace::open(Locations::under(&dir)).unwrap();
    let error = default.check_default_workspace().unwrap_err();
    assert!(error.message.contains(first.root().to_str().unwrap()), "{error}");
    assert!(error.hint.unwrap().contains("neuron init") && !default.workspace.exists());

    Workspace::open(default.clone()).unwrap();
    default.check_default_workspace().unwrap();
}

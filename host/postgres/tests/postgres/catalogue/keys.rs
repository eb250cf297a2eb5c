//! Nodes with other keys, and replacing the signing key of a cluster.

use std::fs;

use neuron_core::{ErrorClass, Key};
use neuron_registry::{Locations, Registry, State, Workspace};

use super::store::{copy_keys, open};
use super::support::{OPERATOR, Site, bundle, version};

#[test]
fn a_node_without_the_keys_is_told_what_to_copy_and_changes_nothing() {
    let site = Site::with(&["echo"]);
    let locations = Locations::under(site.dir.path().join("new"));
    let refusal = || open(&site.store.database, locations.clone(), &site.clock).err().unwrap();
    let hint = refusal().hint.unwrap();
    assert!(hint.contains("copy audit.key, input.key, neuron.key, secrets.key"), "{hint}");
    assert!(!site.dir.path().join("new").exists());

    for name in ["neuron.key", "audit.key", "secrets.key", "input.key"] {
        copy_keys(site.registry.workspace().config(), &locations.config);
        fs::write(locations.config.join(name), [7; 32]).unwrap();
        assert!(refusal().message.ends_with(&format!(", `{name}` is another key")));
        fs::remove_file(locations.config.join(name)).unwrap();
        assert!(refusal().message.ends_with(&format!(", `{name}` is missing")));
        assert_eq!(fs::read_dir(&locations.config).unwrap().count(), 3);
    }
    assert!(!locations.workspace.exists());
}

#[test]
fn of_two_first_nodes_with_different_keys_one_is_refused() {
    let site = Site::new();
    let late = Workspace::open(Locations::under(site.dir.path().join("late"))).unwrap();
    let error = site.store.database.record_keys(&late).unwrap_err();
    assert!(error.message.contains("lacks the keys of the store"), "{error}");
}

#[test]
fn a_rotation_stops_no_node_that_has_the_new_key_and_one_without_it_quarantines_nothing() {
    let site = Site::with(&["echo", "edited", "extinct", "removed"]);
    site.install(&bundle("echo", 2));
    site.edit("edited/body.py", "tampered");
    site.set("extinct", State::Extinct);
    site.registry.remove("removed", false, &OPERATOR).unwrap();
    let [ready, stale] = ["ready", "stale"].map(|name| site.node(name, &site.store.url));
    let workspace = site.registry.workspace();
    let old = workspace.signing_key().unwrap();

    let steps = site.registry.rotate_key(&OPERATOR).unwrap_err();
    assert!(steps.message.contains("neuron.key.next") && steps.class == ErrorClass::Usage);
    fs::copy(workspace.next_key_file(), ready.workspace().next_key_file()).unwrap();
    ready.install(&bundle("meanwhile", 1), &OPERATOR).unwrap();
    assert_eq!(version(&stale, "meanwhile"), 1);

    let rotation = site.registry.rotate_key(&OPERATOR).unwrap();
    assert_eq!((rotation.resigned, rotation.skipped.len(), rotation.resumed), (5, 1, false));
    assert_eq!(ready.rollback("echo", &OPERATOR).unwrap().version, "1.0.0");
    ready.set_state("extinct", State::Active, "needed", &OPERATOR).unwrap();
    for error in [
        stale.get("echo").unwrap_err(),
        stale.verify("meanwhile").unwrap_err(),
        stale.load_all().unwrap_err(),
        stale.install(&bundle("late", 1), &OPERATOR).unwrap_err(),
        stale.rotate_key(&OPERATOR).unwrap_err(),
    ] {
        assert!(error.hint.as_ref().unwrap().starts_with("copy neuron.key from"), "{error}");
    }
    assert!(site.audited("neuron.signature.invalid").is_empty());

    assert!(ready.rotate_key(&OPERATOR).unwrap().resumed);
    assert_eq!(site.audited("neuron.key.rotated").len(), 1);
    fs::copy(workspace.signing_key_file(), stale.workspace().signing_key_file()).unwrap();
    for node in [&site.registry, &ready, &stale] {
        assert_eq!(version(node, "meanwhile"), 1);
        for entry in fs::read_dir(node.workspace().config()).unwrap() {
            assert_ne!(fs::read(entry.unwrap().path()).unwrap_or_default(), old.as_bytes());
        }
    }
    assert_eq!(site.refusal("edited"), ErrorClass::Signature);
    sign_by_hand(&site, "meanwhile", &old);
    assert_eq!(site.refusal("meanwhile"), ErrorClass::Signature);
}

fn sign_by_hand(site: &Site, name: &str, key: &Key) {
    let (signature, row) = (bundle(name, 1).sign(key), super::store::current(name));
    site.store.execute(format!("UPDATE neuron_versions SET signature = '{signature}' WHERE {row}"));
}

#[test]
fn installs_that_race_with_rotations_all_verify() {
    let site = Site::with(&["echo"]);
    let installer = site.another_host();
    std::thread::scope(|scope| {
        let installs = scope.spawn(|| {
            for major in 1..=30 {
                installer.install(&bundle(&format!("new{major}"), 1), &OPERATOR).unwrap();
            }
        });
        while !installs.is_finished() {
            site.registry.rotate_key(&OPERATOR).unwrap_err();
            site.registry.rotate_key(&OPERATOR).unwrap();
        }
    });
    let verified = site.another_host().verify_all().unwrap();
    assert!(verified.len() == 31 && verified.iter().all(|status| status.callable));
}

#[test]
fn a_key_that_a_cluster_and_an_embedded_workspace_share_is_rotated_for_both() {
    let site = Site::with(&["echo"]);
    let locations =
        Locations { workspace: site.dir.path().join("own"), ..Locations::under(&site.dir) };
    let embedded = Registry::new(Workspace::open(locations).unwrap(), site.clock.clone());
    embedded.install(&bundle("local", 1), &OPERATOR).unwrap();
    let refusal = embedded.rotate_key(&OPERATOR).unwrap_err();
    assert!(refusal.hint.unwrap().contains("--store") && !embedded.workspace().rotation_pending());

    site.registry.rotate_key(&OPERATOR).unwrap_err();
    assert_eq!(site.registry.rotate_key(&OPERATOR).unwrap().resigned, 2);
    assert!(embedded.reload("local").unwrap().callable);
    assert!(site.registry.reload("echo").unwrap().callable);
}

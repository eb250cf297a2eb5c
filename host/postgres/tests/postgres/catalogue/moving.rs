//! Moving a workspace's directories into the tables.

use std::fs;
use std::sync::Arc;

use neuron_core::{Actor, Clock, ErrorClass, Role};
use neuron_postgres::Source;
use neuron_registry::{InstallOptions, Locations, Registry, State, Workspace};
use neuron_store::AuditEvent;
use serde_json::{Value, json};

use super::store::Store;
use super::support::{OPERATOR, Site, bundle, described, version};

/// All that the registry says of its neurons, apart from where they are.
fn listing(registry: &Registry) -> Vec<Value> {
    let describe = |status: neuron_registry::Status| {
        let versions = registry.versions(&status.name).unwrap();
        let status = neuron_registry::Status { path: String::new(), ..status };
        json!([status, versions])
    };
    registry.load_all().unwrap().into_iter().map(describe).collect()
}

fn source(registry: Registry) -> Source {
    let workspace = registry.workspace().clone();
    let node = workspace.node_id().unwrap();
    let entry = AuditEvent::new("store.moved", Clock::system().now());
    Source { workspace, registry: Arc::new(registry), node, entry }
}

#[test]
fn every_neuron_arrives_as_it_was() {
    let (dir, store) = (tempfile::tempdir().unwrap(), Store::new());
    let clock = Clock::manual("2030-01-01T00:00:00Z".parse().unwrap());
    let old = Registry::new(Workspace::open(Locations::under(&dir)).unwrap(), clock.clone());
    let ada = Actor { name: "ada".into(), role: Role::Agent, ..OPERATOR.clone() };
    let unasked = InstallOptions { unasked: true, ..InstallOptions::default() };
    for major in 1..=4 {
        old.install_with(&bundle("echo", major), &ada, unasked).unwrap();
    }
    old.rollback("echo", &OPERATOR).unwrap();
    for name in ["edited", "extinct", "held", "purged", "removed"] {
        old.install(&described(name, 1, "purpose: a\nmay_call: [listed]"), &OPERATOR).unwrap();
    }
    fs::write(old.workspace().neurons().join("edited/body.py"), "tampered").unwrap();
    old.set_state("extinct", State::Extinct, "done", &OPERATOR).unwrap();
    old.set_state("held", State::Quarantined, "suspect", &OPERATOR).unwrap();
    old.remove("purged", true, &OPERATOR).unwrap();
    old.remove("removed", false, &OPERATOR).unwrap();
    old.transient(bundle("run", 1)).unwrap();
    old.note_pull(&"registry/echo:1", "sha256:1").unwrap();
    let (before, share) = (listing(&old), old.unasked_bytes("ada").unwrap());
    let kv_id = old.get("echo").unwrap().kv_id().to_owned();

    let moved = store.database.import(source(old)).unwrap();
    let count = |what| moved.iter().find(|moved| moved.what == what).unwrap().stored;
    let counts = ["neurons", "removed neurons", "versions of neurons", "used names", "run names"];
    assert_eq!(counts.map(count), [4, 1, 8, 7, 1]);

    let registry = store.open(Locations::under(&dir), &clock);
    let site = Site { dir, clock, registry, store };
    assert_eq!(listing(&site.registry), before);
    assert_eq!(site.registry.unasked_bytes("ada").unwrap(), share);
    assert_eq!(site.registry.get("echo").unwrap().kv_id(), kv_id);
    assert!(["purged", "listed"].iter().all(|name| site.registry.name_is_taken(name).unwrap()));
    assert_eq!(site.registry.pulled_digest(&"registry/echo:1").unwrap().unwrap(), "sha256:1");
    assert_eq!(site.refusal("edited"), ErrorClass::Signature);
    assert_eq!(site.registry.verify("held").unwrap().state, State::Quarantined);
    site.registry.rollback("echo", &OPERATOR).unwrap();
    assert_eq!(version(&site.registry, "echo"), 2);
}

#[test]
fn a_database_that_a_node_with_other_keys_has_opened_takes_no_workspace() {
    let (site, dir) = (Site::new(), tempfile::tempdir().unwrap());
    let old = Registry::new(Workspace::open(Locations::under(&dir)).unwrap(), site.clock.clone());
    let refusal = site.store.database.import(source(old)).unwrap_err();
    assert!(refusal.message.contains("other keys"), "{refusal}");
}

//! Looking neurons up while they are edited or moved by hand.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use neuron_core::ErrorClass;
use neuron_registry::journal::Filter;
use neuron_registry::{MAX_RUN_NAMES, State};

use crate::store::moment;
use crate::support::{OPERATOR, Site, body, bundle, settle};

#[test]
fn a_version_keeps_its_slot_until_it_is_replaced() {
    let site = Site::with(&["echo", "other"]);
    assert!(site.registry.cached("echo").is_none());
    let first = site.registry.get("echo").unwrap();
    first.slot::<AtomicU64>().store(7, Ordering::Relaxed);
    site.call("echo");
    site.registry.reload("echo").unwrap();
    settle();
    site.registry.get("echo").unwrap();
    site.another_host().install(&bundle("other", 2), &OPERATOR).unwrap();
    assert!(Arc::ptr_eq(&first, &site.registry.cached("echo").unwrap()));

    let generation = site.registry.generation().unwrap();
    site.call("echo");
    assert_eq!(site.registry.generation().unwrap(), generation);
    site.another_host().install(&bundle("echo", 2), &OPERATOR).unwrap();
    assert_ne!(site.registry.generation().unwrap(), generation);
    assert_eq!(site.registry.get("echo").unwrap().slot::<AtomicU64>().load(Ordering::Relaxed), 0);

    site.another_host().remove("echo", false, &OPERATOR).unwrap();
    assert_eq!(site.refusal("echo"), ErrorClass::NotFound);
}

#[test]
fn a_running_host_notices_any_edit_of_a_signed_file() {
    let edits: [fn(&Site); 8] = [
        |site| site.edit("echo/manifest.yaml", "name: ["),
        |site| site.edit("echo/fixtures/deep/odd.txt", "y"),
        |site| site.edit("echo/fixtures/deep/new.txt", ""),
        |site| site.edit("echo/test_birth.py", ""),
        |site| site.edit("echo/signature.hmac", "00\n"),
        |site| fs::remove_file(site.path("echo/signature.hmac")).unwrap(),
        |site| fs::remove_file(site.path("echo/body.py")).unwrap(),
        |site| {
            let path = site.path("echo/body.py");
            let modified = path.metadata().unwrap().modified().unwrap();
            site.edit("echo/body.py", body(7));
            fs::File::open(path).unwrap().set_modified(modified).unwrap();
        },
    ];
    for edit in edits {
        let site = Site::with(&["echo"]);
        settle();
        site.registry.get("echo").unwrap();
        edit(&site);
        moment();
        assert_eq!(site.refusal("echo"), ErrorClass::Signature);
        assert_eq!(site.another_host().status("echo").unwrap().state, State::Quarantined);
        assert_eq!(site.audited("neuron.signature.invalid").len(), 1);
    }
}

#[test]
fn a_broken_neuron_stops_no_other_and_a_call_looks_at_no_other() {
    let names: Vec<String> = (0..20).map(|number| format!("n{number:02}")).collect();
    let site = Site::with(&names.iter().map(String::as_str).collect::<Vec<_>>());
    site.edit("n01/body.py", "tampered");
    site.edit("n02/state.json", r#"{"format": 9}"#);
    site.edit("n03/journal.sqlite", "not a database, though long enough to be taken for one");
    site.edit("stray.txt", "");
    fs::rename(site.path("n04"), site.path("n04-renamed")).unwrap();

    site.call("n00");
    assert!(site.audited("neuron.signature.invalid").is_empty());
    let all = site.registry.verify_all().unwrap();
    assert_eq!(all.len(), 20);
    let stopped: Vec<_> =
        all.iter().filter(|status| !status.callable).map(|status| &status.name).collect();
    assert_eq!(stopped, ["n01", "n02", "n04-renamed"]);

    site.call("n03");
    assert_eq!(site.registry.status("n03").unwrap().calls, 1);
    let kept_at = site.audited("neuron.journal.damaged").pop().unwrap().detail["kept_at"].clone();
    assert!(fs::read_to_string(kept_at.as_str().unwrap()).unwrap().starts_with("not a database"));
}

#[test]
fn a_moved_directory_keeps_its_journal_state_and_versions_under_the_same_key() {
    let site = Site::with(&["echo"]);
    site.install(&bundle("echo", 2));
    let ids: Vec<_> = (0..5).map(|_| site.call("echo").to_string()).collect();
    let other = site.beside("other");
    let generation = other.generation().unwrap();
    settle();
    fs::rename(site.path("echo"), other.workspace().neurons().join("echo")).unwrap();
    moment();

    assert_ne!(other.generation().unwrap(), generation);
    assert_eq!(other.get("echo").unwrap().state(), State::Active);
    let rows = other.journal("echo").unwrap().query(&Filter::default()).unwrap();
    assert!(rows.iter().rev().map(|row| &row.invocation_id).eq(&ids));
    assert_eq!(other.rollback("echo", &OPERATOR).unwrap().version, "1.0.0");
    assert_eq!(site.refusal("echo"), ErrorClass::NotFound);

    site.install(&bundle("echo", 3));
    site.call("echo");
    assert_eq!(site.registry.status("echo").unwrap().calls, 1);
    assert_eq!(other.status("echo").unwrap().calls, 5);
}

#[test]
fn under_another_key_a_moved_directory_is_quarantined() {
    let (site, foreign) = (Site::with(&["echo"]), Site::new());
    site.call("echo");
    fs::rename(site.path("echo"), foreign.path("echo")).unwrap();
    assert_eq!(foreign.refusal("echo"), ErrorClass::Signature);
    let status = foreign.registry.status("echo").unwrap();
    assert_eq!((status.state, status.signature_ok, status.calls), (State::Quarantined, false, 1));

    fs::rename(foreign.path("echo"), site.path("echo")).unwrap();
    assert_eq!(site.registry.verify("echo").unwrap().state, State::Active);
}

#[test]
fn runs_are_refused_under_more_names_than_the_limit() {
    let site = Site::new();
    for number in 0..MAX_RUN_NAMES {
        fs::create_dir_all(site.path(&format!(".runs/run{number}"))).unwrap();
    }
    site.registry.transient(bundle("run7", 1)).unwrap();
    let error = site.registry.transient(bundle("another", 1)).unwrap_err();
    assert!(error.class == ErrorClass::Overloaded && error.hint.unwrap().contains(".runs"));
}

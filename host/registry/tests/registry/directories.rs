//! What a person finds in a neuron's directory, and may do to it.

use std::fs;
use std::path::Path;

use neuron_core::ErrorClass;
use neuron_registry::State::Quarantined;
use neuron_registry::journal::InvocationId;

use crate::support::{OPERATOR, OWNER, Site, bundle, described, settle};

#[test]
fn an_install_lays_out_a_signed_directory() {
    let site = Site::with(&["echo"]);
    let mut names: Vec<_> =
        fs::read_dir(site.path("echo")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(
        names,
        [
            "body.py",
            "fixtures",
            "journal.sqlite",
            "kv.id",
            "manifest.yaml",
            "signature.hmac",
            "state.json"
        ]
    );
    let key = site.registry.workspace().signing_key().unwrap();
    assert_eq!(
        fs::read_to_string(site.path("echo/signature.hmac")).unwrap(),
        bundle("echo", 1).sign(&key)
    );
    assert_eq!(site.audited("neuron.installed")[0].detail["version"], "1.0.0");
}

#[test]
fn removing_keeps_the_journal_unless_told_to_purge() {
    let site = Site::with(&["echo"]);
    site.call("echo");
    let kept_at = site.registry.remove("echo", false, &OPERATOR).unwrap().kept_at.unwrap();
    assert_eq!(site.refusal("echo"), ErrorClass::NotFound);
    fs::rename(&kept_at, site.path("echo")).unwrap();
    assert_eq!(site.registry.status("echo").unwrap().calls, 1);

    assert!(site.registry.remove("echo", true, &OPERATOR).unwrap().kept_at.is_none());
    assert!(!Path::new(&kept_at).exists());
    assert_eq!(site.audited("neuron.removed").len(), 2);
}

#[test]
fn a_stray_module_neither_runs_nor_is_lost_when_the_same_files_are_installed_again() {
    let site = Site::with(&["echo"]);
    site.edit("echo/notes.py", "mine");
    assert_eq!(site.registry.get("echo").unwrap().digest(), bundle("echo", 1).digest());
    site.install(&bundle("echo", 1));
    assert_eq!(fs::read(site.path("echo/withdrawn/1/notes.py")).unwrap(), b"mine");
}

#[test]
fn a_call_in_flight_leaves_no_row_with_a_namesake_installed_after_a_removal() {
    for was_called in [false, true] {
        let site = Site::with(&["echo"]);
        let in_flight = site.registry.get("echo").unwrap();
        if was_called {
            site.call("echo");
        }
        let other = site.another_host();
        let kept_at = other.remove("echo", false, &OPERATOR).unwrap().kept_at.unwrap();
        other.install(&bundle("echo", 1), &OPERATOR).unwrap();
        site.call("echo");
        let id = InvocationId::new(site.clock.now());
        in_flight.journal().record_blocking(&in_flight.record(id, "trace", OWNER)).unwrap();
        assert_eq!(site.registry.status("echo").unwrap().calls, 1);

        drop(in_flight);
        site.registry.remove("echo", true, &OPERATOR).unwrap();
        fs::rename(kept_at, site.path("echo")).unwrap();
        assert!(site.registry.journal("echo").unwrap().find(id).unwrap().is_some());
    }
}

#[test]
fn a_quarantine_outlasts_the_loss_of_any_file_that_records_it() {
    let losses: [fn(&std::path::Path); 3] = [
        |path| fs::remove_file(path).unwrap(),
        |path| fs::write(path, "").unwrap(),
        |path| {
            fs::copy(path, path.with_extension("copy")).unwrap();
            fs::rename(path.with_extension("copy"), path).unwrap();
        },
    ];
    for lose in losses {
        let site = Site::with(&["echo", "other"]);
        let (running, index) =
            (site.another_host(), site.registry.workspace().state().join("index-1.sqlite"));
        assert_eq!(running.awake(9).unwrap(), ["echo", "other"]);
        settle();
        running.get("echo").unwrap();
        lose(&index);
        site.set("echo", Quarantined);
        lose(&site.path("echo/state.json"));
        assert_eq!(running.get("echo").unwrap_err().class, ErrorClass::State);
        assert_eq!(running.awake(9).unwrap(), ["other"]);
        assert_eq!(site.another_host().verify("echo").unwrap().state, Quarantined);
    }
}

#[test]
fn replacing_a_version_leaves_its_neighbours_and_keeps_what_was_edited() {
    let site = Site::with(&["echo"]);
    site.edit("echo/kv.sqlite", "values");
    site.edit("echo/body.py", "tampered");
    site.install(&bundle("echo", 2));
    assert_eq!(fs::read(site.path("echo/kv.sqlite")).unwrap(), b"values");
    assert_eq!(fs::read(site.path("echo/withdrawn/1/body.py")).unwrap(), b"tampered");
    assert!(!site.path("echo/fixtures").exists());
}

#[test]
fn a_neuron_that_was_moved_in_takes_its_own_name_and_those_of_its_callees() {
    let site = Site::new();
    let other = site.beside("other");
    other.install(&described("moved", 1, "purpose: a\nmay_call: [listed]"), &OPERATOR).unwrap();
    fs::rename(other.workspace().neurons().join("moved"), site.path("moved")).unwrap();
    let only_new = neuron_registry::InstallOptions { only_new: true, ..Default::default() };
    for name in ["moved", "listed"] {
        assert!(site.registry.name_is_taken(name).unwrap(), "{name}");
        let refusal = site.registry.install_with(&bundle(name, 1), &OPERATOR, only_new);
        assert_eq!(refusal.unwrap_err().class, ErrorClass::Conflict);
    }
}

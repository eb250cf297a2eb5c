//! Looking neurons up while they are edited, moved and replaced.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use neuron_core::{Bundle, ErrorClass, Outcome};
use neuron_registry::journal::{Filter, InvocationId};
use neuron_registry::{MAX_RUN_NAMES, State};

use crate::support::{OPERATOR, OWNER, Site, body, bundle, moment, settle, version};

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
fn an_unknown_name_suggests_the_nearest_and_is_never_a_path() {
    let site = Site::with(&["log-parser"]);
    assert_eq!(
        site.registry.get("log_parsr").unwrap_err().hint.unwrap(),
        "did you mean `log-parser`?"
    );
    for name in ["", ".", "../neurons/log-parser", "log-parser/", "a\0b"] {
        assert_eq!(site.refusal(name), ErrorClass::NotFound);
        assert_eq!(
            site.registry.remove(name, true, &OPERATOR).unwrap_err().class,
            ErrorClass::NotFound
        );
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
fn a_hundred_upgrades_under_calls_fail_none_and_mix_none() {
    let site = Site::with(&["echo"]);
    let (done, calls, other) = (AtomicBool::new(false), AtomicU64::new(0), site.another_host());
    std::thread::scope(|scope| {
        for registry in [&site.registry, &site.registry, &other] {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    let neuron = registry.get("echo").unwrap();
                    let major = neuron.manifest().version.major as u32;
                    assert_eq!(neuron.bundle().files(), bundle("echo", major).files());
                    let record =
                        neuron.record(InvocationId::new(jiff::Timestamp::now()), "trace", OWNER);
                    neuron.journal().record_blocking(&record).unwrap();
                    registry.note_call(&neuron, Outcome::Success).unwrap();
                    calls.fetch_add(1, Ordering::Relaxed);
                    std::thread::sleep(Duration::from_micros(300));
                }
            });
        }
        let upgrades = scope.spawn(|| {
            let installer = site.another_host();
            for major in 2..102 {
                installer.install(&bundle("echo", major), &OPERATOR).unwrap();
                assert_eq!(version(&site.registry, "echo"), u64::from(major));
            }
        });
        let upgraded = upgrades.join();
        done.store(true, Ordering::Relaxed);
        upgraded.unwrap();
    });
    assert_eq!(other.journal("echo").unwrap().totals().unwrap().calls, calls.into_inner());
    assert!(site.audited("neuron.signature.invalid").is_empty());
}

#[test]
fn saved_totals_never_hide_a_new_call() {
    let site = Site::with(&["echo"]);
    for calls in 1..=3 {
        site.call("echo");
        settle();
        for _ in 0..2 {
            let listed = site.another_host().load_all().unwrap().remove(0);
            assert_eq!((listed.calls, listed.last_invocation), (calls, Some(site.clock.now())));
        }
        site.pass_days(1);
    }
}

#[test]
fn a_run_is_journalled_apart_and_installs_nothing() {
    let site = Site::new();
    let neuron = site.registry.transient(bundle("echo", 1)).unwrap();
    assert!(site.path(neuron.storage()).is_dir());
    assert!(!neuron.changes_state(Outcome::Success));
    let id = InvocationId::new(site.clock.now());
    neuron.journal().record_blocking(&neuron.record(id, "trace", OWNER)).unwrap();
    assert_eq!(site.refusal("echo"), ErrorClass::NotFound);
    assert!(site.registry.load_all().unwrap().is_empty());
    assert!(site.registry.journal("echo").unwrap().find(id).unwrap().is_some());

    site.install(&bundle("echo", 1));
    assert_eq!(site.registry.status("echo").unwrap().calls, 0);
    assert_eq!(site.insight().find_invocation(id).unwrap().unwrap().neuron, "echo");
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

#[test]
fn the_least_recently_used_bodies_leave_memory_past_the_limit() {
    let site = Site::new();
    let names = ["one", "two", "three"];
    for name in names {
        let mut files = bundle(name, 2).files().clone();
        files.insert("fixtures/large".into(), vec![0; 400_000]);
        site.install(&Bundle::from_files(files).unwrap());
    }
    settle();
    let registry = site.another_host().with_cached_bytes(1_000_000);
    let bodies =
        ["one", "two", "one", "three"].map(|name| Arc::downgrade(&registry.get(name).unwrap()));
    assert_eq!(bodies.map(|body| body.strong_count() > 0), [true, false, true, true]);
    assert_eq!(version(&registry, "two"), 2);
}

//! Looking neurons up while they are replaced.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use neuron_core::{Bundle, ErrorClass, Outcome};
use neuron_registry::journal::InvocationId;

use super::support::{OPERATOR, OWNER, Site, bundle, settle, version};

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
    assert_eq!(neuron.storage(), ".runs/echo");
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

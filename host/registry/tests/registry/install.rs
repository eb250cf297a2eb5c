//! Installing, upgrading, rolling back and removing.

use std::fs;

use neuron_core::{Actor, ErrorClass, Role};
use neuron_registry::catalogue::KEPT_REMOVALS;
use neuron_registry::{InstallOptions, KEPT_VERSIONS, State, disk_bytes};

use super::support::{OPERATOR, Site, bundle, described, version};

const ONLY_NEW: InstallOptions = InstallOptions { only_new: true, unasked: false, replaces: None };

#[test]
fn an_upgrade_keeps_journal_and_kv_and_shows_what_it_adds() {
    let site = Site::with(&["helper"]);
    site.install(&described("echo", 1, "purpose: a\ncapabilities: [kv]\nmay_call: [helper]"));
    site.call("echo");
    let kv_id = site.registry.get("echo").unwrap().kv_id().to_owned();
    let next = described(
        "echo",
        2,
        "purpose: a\ncapabilities: [kv, 'fs-read:~/logs']\nmay_call: [helper, absent, fs-read]",
    );

    let preview = site.registry.preview(&next).unwrap();
    assert_eq!(version(&site.registry, "echo"), 1);
    let installed = site.registry.install(&next, &OPERATOR).unwrap();
    assert_eq!(serde_json::json!(preview), serde_json::json!(installed));
    assert_eq!(installed.added_capabilities, ["fs-read:~/logs".parse().unwrap()]);
    assert_eq!(installed.added_callees, ["absent", "fs-read"]);
    assert_eq!(installed.missing_callees, ["absent"]);
    assert_eq!(installed.previous.unwrap().version, "1.0.0");

    let status = site.registry.status("echo").unwrap();
    assert_eq!((status.state, status.calls), (State::Newborn, 1));
    assert_eq!(site.registry.get("echo").unwrap().kv_id(), kv_id);
    assert_eq!(site.registry.source("echo").unwrap().files(), next.files());
}

#[test]
fn rollback_walks_back_through_the_kept_versions() {
    let site = Site::new();
    let latest = KEPT_VERSIONS as u32 + 3;
    for major in 1..=latest {
        site.install(&bundle("echo", major));
        site.call("echo");
    }
    site.install(&bundle("echo", latest));
    assert_eq!(site.state("echo"), State::Active);
    assert_eq!(site.registry.versions("echo").unwrap().len(), KEPT_VERSIONS);
    for major in (3..latest).rev() {
        assert_eq!(site.registry.rollback("echo", &OPERATOR).unwrap().state, State::Active);
        assert_eq!(site.registry.get("echo").unwrap().digest(), bundle("echo", major).digest());
    }
    assert_eq!(site.registry.rollback("echo", &OPERATOR).unwrap_err().class, ErrorClass::NotFound);
    assert_eq!(site.registry.status("echo").unwrap().calls, u64::from(latest));
}

#[test]
fn edited_files_never_come_back_by_rollback() {
    let site = Site::with(&["echo"]);
    site.install(&bundle("echo", 2));
    site.edit("echo/body.py", "tampered");
    assert!(site.registry.install(&bundle("echo", 3), &OPERATOR).unwrap().previous.is_none());
    assert_eq!(site.registry.versions("echo").unwrap()[0].version, "1.0.0");

    site.edit("echo/versions/1/body.py", "tampered");
    assert_eq!(site.registry.rollback("echo", &OPERATOR).unwrap_err().class, ErrorClass::Signature);
    assert_eq!(version(&site.registry, "echo"), 3);
}

#[test]
fn a_name_stays_taken_once_used_or_listed() {
    let site = Site::with(&["purged"]);
    site.registry.remove("purged", true, &OPERATOR).unwrap();
    site.install(&described("caller", 1, "purpose: a\nmay_call: [once-listed]"));
    site.install(&bundle("caller", 2));

    for name in ["purged", "caller", "once-listed"] {
        assert!(site.registry.name_is_taken(name).unwrap(), "{name}");
        assert_eq!(
            site.registry.install_with(&bundle(name, 1), &OPERATOR, ONLY_NEW).unwrap_err().class,
            ErrorClass::Conflict
        );
    }
    assert!(!site.registry.name_is_taken("fresh").unwrap());
}

#[test]
fn of_racing_creations_one_wins_and_racing_upgrades_all_count() {
    let site = Site::new();
    let race = |install: &(dyn Fn(u32) -> bool + Sync)| {
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                (1..=6).map(|major| scope.spawn(move || install(major))).collect();
            threads.into_iter().map(|thread| usize::from(thread.join().unwrap())).sum::<usize>()
        })
    };
    assert_eq!(
        race(&|major| site
            .another_host()
            .install_with(&bundle("echo", major), &OPERATOR, ONLY_NEW)
            .is_ok()),
        1
    );
    assert_eq!(
        race(&|major| site.another_host().install(&bundle("echo", 10 + major), &OPERATOR).is_ok()),
        6
    );
    assert_eq!(site.registry.versions("echo").unwrap().len(), 6);
    assert!(version(&site.registry, "echo") > 10);
}

#[test]
fn unasked_installs_count_against_their_sender_with_every_kept_version() {
    let site = Site::with(&["asked"]);
    let ada = Actor { name: "ada".into(), role: Role::Agent, ..OPERATOR.clone() };
    let unasked = InstallOptions { unasked: true, ..InstallOptions::default() };
    let used = |sender| site.another_host().unasked_bytes(sender).unwrap();
    let mut expected = 0;
    for bundle in [bundle("echo", 1), bundle("echo", 2), bundle("other", 1)] {
        site.registry.install_with(&bundle, &ada, unasked).unwrap();
        expected += disk_bytes(&bundle);
        assert_eq!((used("ada"), used("owner")), (expected, 0));
    }
    let entry = site.audited("neuron.installed").pop().unwrap();
    assert_eq!(
        (entry.sender.unwrap().as_str(), &entry.detail["by"]["role"]),
        ("ada", &"agent".into())
    );

    site.call("echo");
    site.registry.rollback("echo", &OPERATOR).unwrap();
    fs::remove_file(site.registry.workspace().state().join("index-1.sqlite")).unwrap();
    assert_eq!(used("ada"), expected);
    site.registry.remove("echo", true, &OPERATOR).unwrap();
    assert_eq!(used("ada"), disk_bytes(&bundle("other", 1)));
}

#[test]
fn a_namesake_shares_nothing_with_the_neuron_that_was_removed() {
    for purge in [false, true] {
        let site = Site::with(&["echo"]);
        site.install(&bundle("echo", 2));
        site.call("echo");
        let before = site.registry.get("echo").unwrap();
        let removed = site.another_host().remove("echo", purge, &OPERATOR).unwrap();
        assert_eq!(removed.kept_at.is_none(), purge);
        assert_eq!(
            site.audited("neuron.removed")[0].detail["kept_at"].as_str(),
            removed.kept_at.as_deref()
        );
        assert_eq!(
            (site.refusal("echo"), site.kept_aside()),
            (ErrorClass::NotFound, usize::from(!purge))
        );

        site.install(&bundle("echo", 2));
        assert_ne!(site.registry.get("echo").unwrap().kv_id(), before.kv_id());
        assert_eq!(site.registry.status("echo").unwrap().calls, 0);
        assert!(site.registry.versions("echo").unwrap().is_empty());
    }
}

#[test]
fn only_the_latest_of_a_senders_removals_are_kept() {
    let site = Site::with(&["operators"]);
    site.registry.remove("operators", false, &OPERATOR).unwrap();
    let agent = |name: &str| Actor { name: name.into(), role: Role::Agent, ..OPERATOR.clone() };
    for (sender, removals) in [("bob", 1), ("ada", KEPT_REMOVALS + 2)] {
        for _ in 0..removals {
            site.registry.install(&bundle("scratch", 1), &agent(sender)).unwrap();
            let refusal = site.registry.remove_own("scratch", "eve", &agent("eve")).unwrap_err();
            assert_eq!(refusal.class, ErrorClass::Policy);
            site.registry.remove_own("scratch", sender, &agent(sender)).unwrap();
        }
    }
    assert_eq!(site.kept_aside(), KEPT_REMOVALS + 2);
}

#[test]
fn any_bytes_and_any_text_come_back_as_they_were() {
    let site = Site::new();
    let mut files = described("echo", 1, r#"purpose: "a \0 'b' é""#).files().clone();
    files.insert("fixtures/it's {a, \"b\"} é".into(), (0..=255).collect());
    files.insert("fixtures/empty".into(), Vec::new());
    files.insert("README.md".into(), b"# Echo\0".to_vec());
    let odd = neuron_core::Bundle::from_files(files).unwrap();
    site.install(&odd);
    site.registry.set_state("echo", State::Dormant, "a \0 reason", &OPERATOR).unwrap();

    let other = site.another_host();
    let read = other.source("echo").unwrap();
    assert_eq!((read.files(), read.readme()), (odd.files(), odd.readme()));
    let status = other.status("echo").unwrap();
    assert_eq!((status.callable, &*status.reason), (true, "a \0 reason"));
}

#[test]
fn what_imports_delivered_is_remembered() {
    let site = Site::new();
    let [first, second] = [1, 2].map(|major| bundle("echo", major).digest());
    site.registry.note_delivery(&"ada", first).unwrap();
    for digest in ["sha256:old", "sha256:new"] {
        site.registry.note_pull(&"registry/echo:1", digest).unwrap();
    }
    let other = site.another_host();
    let delivered = [("ada", first), ("ada", second), ("bob", first)]
        .map(|(publisher, version)| other.has_delivered(&publisher, version).unwrap());
    assert_eq!(delivered, [true, false, false]);
    assert_eq!(other.pulled_digest(&"registry/echo:1").unwrap().unwrap(), "sha256:new");
    assert_eq!(other.pulled_digest(&"registry/echo:2").unwrap(), None);
}

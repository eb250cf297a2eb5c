//! Installing, upgrading, rolling back and removing.

use std::fs;
use std::path::Path;

use neuron_core::{Actor, ErrorClass, Role};
use neuron_registry::{InstallOptions, KEPT_VERSIONS, State, disk_bytes};

use crate::support::{OPERATOR, Site, bundle, described, version};

const ONLY_NEW: InstallOptions = InstallOptions { only_new: true, unasked: false, replaces: None };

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
fn an_upgrade_keeps_journal_and_kv_and_shows_what_it_adds() {
    let site = Site::with(&["helper"]);
    site.install(&described("echo", 1, "purpose: a\ncapabilities: [kv]\nmay_call: [helper]"));
    site.call("echo");
    site.edit("echo/kv.sqlite", "values");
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
    assert_eq!(fs::read(site.path("echo/kv.sqlite")).unwrap(), b"values");
    assert!(!site.path("echo/fixtures").exists());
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
    assert_eq!(fs::read(site.path("echo/withdrawn/1/body.py")).unwrap(), b"tampered");
    assert_eq!(site.registry.versions("echo").unwrap()[0].version, "1.0.0");

    site.edit("echo/versions/1/body.py", "tampered");
    assert_eq!(site.registry.rollback("echo", &OPERATOR).unwrap_err().class, ErrorClass::Signature);
    assert_eq!(version(&site.registry, "echo"), 3);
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
fn a_name_stays_taken_once_used_or_listed() {
    let site = Site::with(&["purged"]);
    site.registry.remove("purged", true, &OPERATOR).unwrap();
    site.install(&described("caller", 1, "purpose: a\nmay_call: [once-listed]"));
    site.install(&bundle("caller", 2));
    let other = site.beside("other");
    other
        .install(&described("moved", 1, "purpose: a\nmay_call: [listed-there]"), &OPERATOR)
        .unwrap();
    fs::rename(other.workspace().neurons().join("moved"), site.path("moved")).unwrap();

    for name in ["purged", "caller", "once-listed", "moved", "listed-there"] {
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
fn a_stray_module_neither_runs_nor_is_lost_when_the_same_files_are_installed_again() {
    let site = Site::with(&["echo"]);
    site.edit("echo/notes.py", "mine");
    assert_eq!(site.registry.get("echo").unwrap().digest(), bundle("echo", 1).digest());
    site.install(&bundle("echo", 1));
    assert_eq!(fs::read(site.path("echo/withdrawn/1/notes.py")).unwrap(), b"mine");
}

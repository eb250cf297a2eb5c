//! Signatures, keys, states, the audit log, secrets and tokens.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{assert_holds, column, fed, text};
use crate::harness::{World, eventually};

#[test]
fn a_tampered_neuron_is_quarantined_until_it_verifies_again() {
    let world = World::new();
    world.install_echo();
    world.install_probe("probe", "");
    let added = "capabilities: ['fs-read:~']\n";
    world.edit_installed("probe", "manifest.yaml", |signed| signed + added);

    world.fails(&["invoke", "probe"], 3, "signature");
    for check in [&["verify", "probe"][..], &["verify"], &["reload"], &["doctor"]] {
        assert_holds(world.fails(check, 3, "signature"), &["probe"]);
    }
    assert_eq!(column(&world.json(&["verify"]).1["neurons"], "state"), ["newborn", "quarantined"]);
    assert_holds(text(&world.cli(&["verify"]).stdout), &["FAILED", "1 of 2 neurons verified"]);
    world.fails(&["state", "probe", "active", "--reason", "trust me"], 3, "signature");
    let audited = world.succeeds(&["audit", "--event", "neuron.signature"]);
    assert_eq!(column(&audited, "event"), ["neuron.signature.invalid"]);
    world.succeeds(&["invoke", "echo"]);

    world.edit_installed("probe", "manifest.yaml", |edited| edited.replace(added, ""));
    assert_eq!(world.succeeds(&["verify", "probe"])["callable"], true);
    world.succeeds(&["invoke", "probe"]);
}

#[test]
fn a_key_that_others_can_read_is_refused() {
    let world = World::new();
    let key = world.succeeds(&["init"])["key"].as_str().unwrap().to_owned();
    let metadata = fs::metadata(&key).unwrap();
    assert_eq!((metadata.len(), metadata.permissions().mode() & 0o777), (32, 0o600));
    world.install_echo();

    fs::set_permissions(&key, Permissions::from_mode(0o644)).unwrap();
    for command in [&["invoke", "echo"][..], &["list"], &["init"], &["doctor"]] {
        assert_holds(world.fails(command, 1, "host"), &["chmod 600", &key]);
    }
    fs::set_permissions(&key, Permissions::from_mode(0o600)).unwrap();
    world.succeeds(&["invoke", "echo"]);
    assert_holds(&world.succeeds(&["doctor"])["checks"], &["key", "rust", "python"]);
}

#[test]
fn a_missing_toolchain_is_only_a_warning() {
    let world = World::new();
    let mut doctor = world.command(&["doctor"]);
    let output =
        doctor.env("PATH", "").env("XDG_CACHE_HOME", world.path("cache")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_holds(text(&output.stdout), &["warning  rust", "warning  python", "python3-venv"]);
}

#[test]
fn a_state_is_set_with_its_reason() {
    let world = World::new();
    world.install_echo();
    world.succeeds(&["state", "echo", "quarantined", "--reason", "suspect"]);
    world.fails(&["invoke", "echo"], 3, "state");
    assert_eq!(column(&world.succeeds(&["list", "--state", "quarantined"]), "reason"), ["suspect"]);
    assert_eq!(world.succeeds(&["list", "--state", "active"]), json!([]));

    world.succeeds(&["state", "echo", "active", "--reason", "cleared"]);
    world.succeeds(&["invoke", "echo"]);
    assert_holds(
        world.shows(&["audit", "--neuron", "echo", "--since", "1h"]),
        &["suspect", "cleared"],
    );
}

#[test]
fn an_edited_audit_log_does_not_verify() {
    let world = World::embedded();
    world.succeeds(&["approvals", "never", "http"]);
    assert_eq!(world.succeeds(&["audit", "--verify"])["entries"], 1);

    let log = rusqlite::Connection::open(world.path("workspace/state/audit.sqlite")).unwrap();
    log.execute("UPDATE audit SET sender = 'nobody'", []).unwrap();
    world.fails(&["audit", "--verify"], 3, "signature");
    assert_eq!(world.json(&["audit", "--verify"]).1["problems"][0]["id"], 1);
}

#[test]
fn a_secret_goes_in_and_never_comes_out() {
    let world = World::new();
    let set = ["secret", "set", "api", "--host", "a.example", "--host", "b.example:8443"];
    assert_eq!(fed(world.command(&set), b"").status.code(), Some(2));
    let stored = fed(world.command(&set), b"hunter2-value\r\n");
    assert!(stored.status.success(), "{stored:?}");

    let listed = world.succeeds(&["secret", "list"]);
    assert_eq!(listed, json!([{ "name": "api", "hosts": ["a.example", "b.example:8443"] }]));
    world.succeeds(&["secret", "remove", "api"]);
    world.fails(&["secret", "remove", "api"], 2, "not_found");
    let audited = world.succeeds(&["audit"]);
    assert_eq!(column(&audited, "event"), ["secret.removed", "secret.set"]);
    assert!(!format!("{stored:?}{audited}").contains("hunter2"));
}

#[tokio::test]
async fn a_token_is_printed_once_and_can_be_revoked() {
    let world = World::new();
    let authenticate = async |token: &str| world.host().authenticate(token, "test").await.unwrap();
    let bare = world.shows(&["token", "create", "--sender", "bot", "--autonomy", "read_only"]);
    assert_eq!(authenticate(bare.trim_end()).await.unwrap().sender(), "bot");
    let new = world.succeeds(&["token", "create", "--sender", "bot", "--role", "approver"]);
    let token = new["token"].as_str().unwrap();

    let listed = world.succeeds(&["token", "list"]);
    assert_eq!(column(&listed, "role"), ["agent", "approver"]);
    assert!(authenticate(token).await.is_some() && !listed.to_string().contains(token));
    world.succeeds(&["token", "revoke", new["id"].as_str().unwrap()]);
    if world.store_url().is_some() {
        // A call would find out at once, but signing in waits for the notification.
        eventually("the token's end", async || authenticate(token).await.is_none().then_some(()))
            .await;
    }
    assert!(authenticate(token).await.is_none());
}

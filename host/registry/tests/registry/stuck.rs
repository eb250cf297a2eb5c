//! Another process holds the workspace's lock, and does not go on.

use std::fs;

use neuron_core::ErrorClass;
use neuron_registry::State;

use crate::support::{OPERATOR, Site, bundle, version};

#[test]
fn a_held_lock_fails_changes_with_a_clear_error_and_holds_up_no_call_or_listing() {
    let site = Site::with(&["edited", "idle", "newborn"]);
    site.pass_days(40);
    site.edit("edited/body.py", "tampered");
    site.plant(&bundle("planted", 1));
    let lock = site.another_host().workspace().lock().unwrap();

    site.call("newborn");
    site.call("planted");
    assert_eq!(site.refusal("edited"), ErrorClass::Signature);
    let listed = site.another_host().load_all().unwrap();
    assert!(listed.iter().map(|status| status.callable).eq([false, true, true, true]));
    assert_eq!(site.registry.awake(9).unwrap(), ["newborn", "planted"]);
    assert_eq!(site.insight().search("test", 9).unwrap().len(), 3);

    let error = site.registry.remove("idle", false, &OPERATOR).unwrap_err();
    assert_eq!(error.class, ErrorClass::Overloaded);
    assert!(error.message.contains(&format!("process {}", std::process::id())), "{error}");

    drop(lock);
    site.call("newborn");
    assert_eq!(
        ["edited", "idle", "newborn"].map(|name| site.state(name)),
        [State::Quarantined, State::Dormant, State::Active]
    );
}

#[test]
fn a_neuron_is_callable_while_its_upgrade_stands_still_half_way() {
    let site = Site::with(&["echo"]);
    let other = site.beside("other");
    other.install(&bundle("echo", 2), &OPERATOR).unwrap();
    let lock = other.workspace().lock().unwrap();
    fs::create_dir_all(site.path("echo/.swap/leaving")).unwrap();
    fs::rename(other.workspace().neurons().join("echo"), site.path("echo/.swap/committed"))
        .unwrap();
    assert_eq!(version(&site.registry, "echo"), 1);
    fs::rename(site.path("echo/body.py"), site.path("echo/.swap/leaving/body.py")).unwrap();
    assert_eq!(version(&site.registry, "echo"), 2);
    assert!(site.audited("neuron.signature.invalid").is_empty());
    drop(lock);
}

//! Replacing the signing key.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use neuron_core::{ErrorClass, Key};
use neuron_registry::State;

use crate::support::{OPERATOR, Site, bundle, version};

#[test]
fn rotation_resigns_what_verifies_everywhere_and_destroys_the_old_key() {
    let site = Site::with(&["echo", "edited", "extinct", "held", "removed"]);
    site.install(&bundle("echo", 2));
    site.edit("edited/body.py", "tampered");
    site.set("extinct", State::Extinct);
    site.set("held", State::Quarantined);
    let removed = site.registry.remove("removed", false, &OPERATOR).unwrap().kept_at.unwrap();
    let other = site.beside("other");
    other.install(&bundle("there", 1), &OPERATOR).unwrap();
    let gone = site.beside("gone").workspace().root().to_owned();
    fs::remove_dir_all(&gone).unwrap();
    let workspace = site.registry.workspace();
    let old = *workspace.signing_key().unwrap().as_bytes();
    let input_key = *workspace.input_key().unwrap().as_bytes();

    let rotation = site.another_host().rotate_key(&OPERATOR).unwrap();
    assert_eq!((rotation.resigned, rotation.workspaces.len()), (6, 2));
    assert_eq!(rotation.skipped, [site.path("edited").to_str().unwrap()]);
    assert_eq!(rotation.missing_workspaces, [gone.to_str().unwrap()]);
    assert!(!gone.exists());
    for entry in fs::read_dir(workspace.config()).unwrap() {
        assert_ne!(fs::read(entry.unwrap().path()).unwrap_or_default(), old);
    }
    assert_eq!(*site.another_host().workspace().input_key().unwrap().as_bytes(), input_key);
    assert!(workspace.audit().unwrap().verify().unwrap().ok);
    assert_eq!(site.audited("neuron.key.rotated").len(), 1);

    assert_eq!(version(&other, "there"), 1);
    assert_eq!(site.registry.rollback("echo", &OPERATOR).unwrap().version, "1.0.0");
    assert_eq!(site.refusal("held"), ErrorClass::State);
    assert_eq!(site.refusal("edited"), ErrorClass::Signature);
    site.set("extinct", State::Active);
    fs::rename(removed, site.path("removed")).unwrap();
    site.call("removed");

    site.edit("echo/signature.hmac", bundle("echo", 1).sign(&Key::new(old)));
    assert_eq!(site.refusal("echo"), ErrorClass::Signature);
}

#[test]
fn running_hosts_follow_rotations_without_a_failure() {
    let site = Site::with(&["echo"]);
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                assert!(site.registry.reload("echo").unwrap().callable);
            }
        });
        let rotations = (1..=10).try_for_each(|major| {
            site.another_host().rotate_key(&OPERATOR)?;
            site.registry.install(&bundle("fresh", major), &OPERATOR).map(drop)
        });
        done.store(true, Ordering::Relaxed);
        rotations.unwrap();
    });
    assert_eq!(site.another_host().versions("fresh").unwrap().len(), 9);
    assert!(site.audited("neuron.signature.invalid").is_empty());
}

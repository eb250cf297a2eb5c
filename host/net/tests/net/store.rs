//! The secrets file.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use neuron_core::{ErrorClass, Key};
use neuron_net::{MAX_SECRET_BYTES, SecretInfo, Secrets};
use tempfile::TempDir;

use crate::mock::{hosts, key};

#[test]
fn secrets_are_listed_and_removed_and_rest_encrypted() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("state/secrets");
    let secrets = Secrets::new(&path, key());
    assert_eq!(secrets.list().unwrap(), []);
    assert!(!dir.path().join("state").exists());

    let bound = hosts(&["*.example.com", "example.org:8443"]);
    secrets.set("token", "plain-value", &bound).unwrap();
    assert_eq!(
        Secrets::new(&path, key()).list().unwrap(),
        [SecretInfo { name: "token".into(), hosts: bound }]
    );
    assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("plain-value"));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);

    secrets.remove("token").unwrap();
    assert_eq!(secrets.remove("token").unwrap_err().class, ErrorClass::NotFound);
}

#[test]
fn bad_input_is_refused_without_quoting_the_value() {
    let dir = TempDir::new().unwrap();
    let (secrets, bound) =
        (Secrets::new(dir.path().join("secrets"), key()), hosts(&["example.com"]));
    let long = "hush".repeat(MAX_SECRET_BYTES);
    for (name, value, bound) in [
        ("a}}b", "hush", &bound[..]),
        ("", "hush", &bound),
        ("token", "\n", &bound),
        ("token", "hush\nhush", &bound),
        ("token", &long, &bound),
        ("token", "hush", &[]),
    ] {
        let error = secrets.set(name, value, bound).unwrap_err();
        assert_eq!(error.class, ErrorClass::Usage);
        assert!(!format!("{error:?}").contains("hush"));
    }
    assert_eq!(secrets.list().unwrap(), []);
}

#[test]
fn a_file_that_cannot_be_opened_is_never_overwritten() {
    let dir = TempDir::new().unwrap();
    let (path, bound) = (dir.path().join("secrets"), hosts(&["example.com"]));
    Secrets::new(&path, key()).set("token", "value", &bound).unwrap();
    let sound = fs::read(&path).unwrap();
    let changed = |at: usize| {
        let mut bytes = sound.clone();
        bytes[at] = bytes[at].wrapping_add(1);
        bytes
    };
    for (bytes, key, cause) in [
        (sound.clone(), Key::new([8; 32]), "another key"),
        (changed(sound.len() - 20), key(), "damaged"),
        (Vec::new(), key(), "damaged"),
        (changed("neuron-secrets\n".len()), key(), "format 2"),
    ] {
        fs::write(&path, &bytes).unwrap();
        let secrets = Secrets::new(&path, key);
        assert!(secrets.list().unwrap_err().message.contains(cause));
        assert!(secrets.set("other", "value", &bound).is_err());
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}

#[test]
fn concurrent_writers_lose_nothing() {
    let dir = TempDir::new().unwrap();
    let open = || Secrets::new(dir.path().join("secrets"), key());
    std::thread::scope(|scope| {
        for writer in 0..8 {
            scope.spawn(move || {
                for item in 0..4 {
                    open()
                        .set(&format!("s{writer}_{item}"), "value", &hosts(&["example.com"]))
                        .unwrap();
                    assert!(open().list().unwrap().len() > item);
                }
            });
        }
    });
    assert_eq!(open().list().unwrap().len(), 32);
}

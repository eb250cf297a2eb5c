//! Directories, keys and the host's own paths.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::sync::Arc;

use neuron_core::ErrorClass;
use neuron_registry::{Locations, State, Workspace};

use crate::store::moment;
use crate::support::Site;

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn racing_first_uses_agree_on_one_private_key() {
    let dir = tempfile::tempdir().unwrap();
    let open = || Workspace::open(Locations::under(&dir)).unwrap();
    let keys: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..8).map(|_| scope.spawn(|| open().signing_key().unwrap())).collect();
        threads.into_iter().map(|thread| *thread.join().unwrap().as_bytes()).collect()
    });
    let workspace = open();
    let stored = fs::read(workspace.config().join("neuron.key")).unwrap();
    assert!(keys.iter().all(|key| key[..] == stored));
    assert_eq!(mode(&workspace.signing_key_file()), 0o600);
    assert_eq!([workspace.cache(), workspace.state(), workspace.neurons()].map(mode), [0o700; 3]);
    assert_eq!(workspace.known_workspaces().unwrap(), [workspace.root()]);

    let others = [workspace.secrets_key(), workspace.input_key(), workspace.audit_key()];
    let mut all: Vec<_> =
        others.map(|key| *key.unwrap().as_bytes()).into_iter().chain([keys[0]]).collect();
    all.sort_unstable();
    all.dedup();
    assert_eq!(all.len(), 4);
}

#[test]
fn a_loose_or_cut_key_is_refused_and_quarantines_nothing() {
    let site = Site::with(&["echo"]);
    site.call("echo");
    let path = site.registry.workspace().signing_key_file();
    let key = fs::read(&path).unwrap();

    fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
    moment();
    let error = site.registry.get("echo").unwrap_err();
    assert!(error.message.contains("0640") && error.hint.unwrap().contains("chmod 600"));
    assert_eq!(site.registry.load_all().unwrap_err().class, ErrorClass::Host);

    fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    fs::write(&path, &key[..31]).unwrap();
    assert!(site.registry.get("echo").unwrap_err().message.contains("31 bytes"));

    fs::write(&path, key).unwrap();
    assert_eq!(site.state("echo"), State::Active);
}

#[test]
fn host_paths_follow_new_workspaces_and_links() {
    let site = Site::new();
    let workspace = site.registry.workspace();
    let elsewhere = workspace.root().with_file_name("rules.yaml");
    fs::write(&elsewhere, "").unwrap();
    symlink(&elsewhere, workspace.policy_file()).unwrap();

    let before = workspace.host_paths().unwrap();
    for own in
        [workspace.config(), workspace.cache(), workspace.state(), workspace.neurons(), &elsewhere]
    {
        assert!(before.iter().any(|path| path == own), "{own:?}");
    }
    assert!(!before.iter().any(|path| workspace.files().starts_with(path)));
    site.another_host();
    assert!(Arc::ptr_eq(&before, &workspace.host_paths().unwrap()));

    let other = site.beside("odd\nname");
    let after = workspace.host_paths().unwrap();
    assert!(after.iter().any(|path| path == other.workspace().neurons()));
    assert!(after.iter().any(|path| path == other.workspace().policy_file()));

    fs::remove_dir_all(workspace.host_paths_source()).unwrap();
    assert_eq!(workspace.host_paths().unwrap(), after);
    let third = site.beside("third");
    assert!(workspace.host_paths().unwrap().iter().any(|path| path == third.workspace().state()));
}

//! Loading, reloading and saving `policy.yaml`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use neuron_core::{Effect, ErrorClass};
use neuron_policy::{Autonomy, Call, ToolRequest};
use serde_json::json;

use crate::support::*;

const BROKEN: &str = "autonomy: full\nforbiden: ['~/logs']\n";

#[test]
fn each_edit_holds_from_the_next_call() {
    let workspace = Workspace::new("");
    let (governance, reader) = (workspace.open(), workspace.reader());
    assert!(asks(&governance, &reader.call("ada")));
    // Of one length, and as quick on each other's heels as can be.
    for _ in 0..3 {
        workspace.write_policy("autonomy: full      ");
        allowed(decide(&governance, &reader.call("ada")));
        workspace.write_policy("autonomy: supervised");
        assert!(asks(&governance, &reader.call("ada")));
    }
    workspace.write_policy("\u{feff}autonomy: full\r\n");
    allowed(decide(&governance, &reader.call("ada")));
    fs::remove_file(workspace.root.join("policy.yaml")).unwrap();
    assert!(asks(&governance, &reader.call("ada")));
    assert_eq!(workspace.audited("policy.reloaded").len(), 8);
}

#[test]
fn a_policy_broken_at_start_denies_everything_until_it_is_repaired() {
    let workspace = Workspace::new(BROKEN);
    let (governance, echo) = (workspace.open(), Neuron::new("echo"));
    let error = denied(decide(&governance, &echo.call("ada")));
    assert!(
        error.class == ErrorClass::Policy && error.message.contains("policy.yaml:2"),
        "{error}"
    );
    assert!(governance.decide_tool("ada", &ToolRequest::new("read", json!({}))).wait().fail_closed);
    assert_eq!(class_of(governance.reserve("ada", eur(0.01)).wait()), ErrorClass::Policy);

    workspace.write_policy("\n\n\nmode: of");
    assert!(denied(decide(&governance, &echo.call("ada"))).message.contains("policy.yaml:4"));
    workspace.write_policy("mode: enforce");
    allowed(decide(&governance, &echo.call("ada")));
}

#[test]
fn after_a_broken_edit_the_last_good_policy_stays_loudly() {
    let workspace = Workspace::new("forbidden: ['~/logs']");
    let (governance, reader) = (workspace.open(), workspace.reader());
    denied(decide(&governance, &reader.call("ada")));

    workspace.write_policy(BROKEN);
    for _ in 0..3 {
        assert_eq!(denied(decide(&governance, &reader.call("ada"))).class, ErrorClass::Forbidden);
        allowed(decide(&governance, &Neuron::new("echo").call("ada")));
    }
    assert!(
        governance
            .in_force()
            .wait()
            .unwrap()
            .rejected
            .as_ref()
            .unwrap()
            .message
            .contains("policy.yaml:2")
    );
    assert_eq!(workspace.audited("policy.rejected").len(), 1);

    workspace.write_policy("autonomy: full");
    assert_eq!(governance.in_force().wait().unwrap().rejected, None);
}

#[test]
fn a_policy_that_cannot_be_read_is_not_an_empty_one() {
    let echo = Neuron::new("echo");
    let dangling = Workspace::new("");
    symlink("nowhere.yaml", dangling.root.join("policy.yaml")).unwrap();
    let directory = Workspace::new("");
    fs::create_dir(directory.root.join("policy.yaml")).unwrap();
    for workspace in [dangling, directory] {
        assert!(
            denied(decide(&workspace.open(), &echo.call("ada"))).message.contains("cannot read")
        );
    }
}

#[test]
fn a_workspace_that_becomes_known_becomes_forbidden() {
    let workspace = Workspace::new("autonomy: full");
    let (governance, other) = (workspace.open(), workspace.root.join("other/state"));
    let snoop = Neuron::new("snoop").needing(Effect::FsRead(other.clone()));
    allowed(decide(&governance, &snoop.call("ada")));

    fs::write(workspace.root.join("known"), other.to_str().unwrap()).unwrap();
    assert_eq!(denied(decide(&governance, &snoop.call("ada"))).class, ErrorClass::Forbidden);
    assert!(workspace.audited("policy.reloaded").is_empty());
}

#[test]
fn only_a_valid_and_current_edit_is_saved() {
    let workspace = Workspace::new("");
    let governance = workspace.open();
    let empty = governance.policy_text().wait().unwrap();
    let error =
        governance.save_policy(BROKEN, Some(&empty.revision), &operator()).wait().unwrap_err();
    assert!(error.message.contains("policy.yaml:2"), "{error}");
    assert!(!workspace.root.join("policy.yaml").exists());

    let text = "# mine\nautonomy: full\n";
    governance.save_policy(text, Some(&empty.revision), &operator()).wait().unwrap();
    assert_eq!(governance.overview().wait().unwrap().autonomy, Autonomy::Full);
    assert_eq!(
        class_of(governance.save_policy("", Some(&empty.revision), &operator()).wait()),
        ErrorClass::Conflict
    );
    assert_eq!(governance.policy_text().wait().unwrap().text, text);
    assert_eq!(workspace.audited("policy.saved").len(), 1);
}

#[test]
fn saving_keeps_a_link_and_the_permissions() {
    let workspace = Workspace::new("");
    let (link, target) = (workspace.root.join("policy.yaml"), workspace.root.join("dotfiles.yaml"));
    fs::write(&target, "").unwrap();
    fs::set_permissions(&target, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&target, &link).unwrap();
    workspace.open().save_policy("language: tr", None, &operator()).wait().unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(&target).unwrap(), "language: tr");
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn what_a_level_always_denies_is_not_offered() {
    let workspace = Workspace::new("");
    let (echo, fetcher) =
        (Neuron::new("echo"), Neuron::new("fetcher").needing("http:example.com".parse().unwrap()));
    let calls = [&echo, &fetcher]
        .map(|neuron| Call { autonomy: Some(Autonomy::ReadOnly), ..neuron.call("ada") });
    assert_eq!(workspace.open().offers(&calls).wait().unwrap(), [true, false]);
}

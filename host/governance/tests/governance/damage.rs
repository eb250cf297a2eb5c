//! Nothing fails open when a state file is deleted, replaced or cut short under a running host.

use std::fs::{self, File};
use std::path::Path;

use neuron_core::ErrorClass;
use neuron_governance::{Admission, Answer, Claim, Governance};

use crate::support::*;

fn delete(file: &Path) {
    fs::remove_file(file).unwrap();
}

fn replace_by_copy(file: &Path) {
    let copy = file.with_file_name("copy");
    fs::copy(file, &copy).unwrap();
    fs::rename(copy, file).unwrap();
}

fn truncate(file: &Path) {
    File::create(file).unwrap();
}

fn lets_in(server: &Governance, neuron: &Neuron, sender: &str) -> bool {
    is_allowed(server.admit(&neuron.call(sender), Admission::default()).wait())
}

/// Damages `files` under a running server, and returns whether it still serves anyone.
fn assert_nothing_opens(files: &[String], damage: fn(&Path), case: &str) -> bool {
    let workspace = Workspace::new("");
    let (server, reader, echo) = (workspace.open(), workspace.reader(), Neuron::new("echo"));
    let [earlier, later] = ["ada", "ada"].map(|sender| agent_token(&server, sender));
    approve(&server, &propose(&server, &reader.call("bob")), Answer::Always);
    let grant = server.grants(None).wait().unwrap().remove(0).id;
    server.revoke_token(&earlier.info.id, &operator()).wait().unwrap();
    server.add_never("eve", "tool:echo", None, &operator()).wait().unwrap();
    server.report_cost(None, eur(9.0)).wait().unwrap();
    assert!(lets_in(&server, &reader, "bob"));
    // By then the server trusts the directory's stamp.
    std::thread::sleep(std::time::Duration::from_millis(25));
    assert!(lets_in(&server, &echo, "zoe"));

    files.iter().for_each(|file| damage(&workspace.state(file)));
    let elsewhere = workspace.open();
    let token_is_revoked = elsewhere.revoke_token(&later.info.id, &operator()).wait().is_ok();
    let grant_is_revoked = elsewhere.revoke_grant(&grant, None, &operator()).wait().is_ok();
    let is_listed = elsewhere.add_never("ada", "tool:echo", None, &operator()).wait().is_ok();

    let accepts = |token: &str| matches!(server.authenticate(token).wait(), Ok(Some(_)));
    for _ in 0..2 {
        assert!(!accepts(&earlier.token), "{case}");
        assert!(!lets_in(&server, &echo, "eve"), "{case}");
        assert!(!lets_in(&server, &Neuron::paid(0.1), "zoe"), "{case}");
        assert!(!(token_is_revoked && accepts(&later.token)), "{case}");
        assert!(!(grant_is_revoked && lets_in(&server, &reader, "bob")), "{case}");
        assert!(!(is_listed && lets_in(&server, &echo, "ada")), "{case}");
    }
    token_is_revoked && lets_in(&server, &echo, "zoe")
}

#[test]
fn no_damage_to_a_state_file_undoes_a_revocation_or_a_cap() {
    let damages =
        [("deleted", delete as fn(&Path)), ("copied", replace_by_copy), ("truncated", truncate)];
    for database in ["approvals.sqlite", "usage.sqlite"] {
        for ends in [&[""][..], &["-wal"], &["-shm"], &["", "-wal", "-shm"]] {
            let files: Vec<_> = ends.iter().map(|end| format!("{database}{end}")).collect();
            for (name, damage) in damages {
                let case = format!("{files:?} {name}");
                let still_serves = assert_nothing_opens(&files, damage, &case);
                let must_serve = name == "copied" && cfg!(target_os = "linux");
                assert!(still_serves || !must_serve, "{case}");
            }
        }
    }
}

#[test]
fn an_older_copy_brings_back_no_token() {
    let workspace = Workspace::new("");
    let (server, file) = (workspace.open(), workspace.state("approvals.sqlite"));
    let token = agent_token(&server, "ada");
    fs::copy(&file, workspace.root.join("backup")).unwrap();
    server.revoke_token(&token.info.id, &operator()).wait().unwrap();
    assert_eq!(server.authenticate(&token.token).wait(), Ok(None));

    fs::rename(workspace.root.join("backup"), &file).unwrap();
    for _ in 0..3 {
        agent_token(&workspace.open(), "bob");
        let error = server.authenticate(&token.token).wait().unwrap_err();
        assert!(error.message.contains("older copy"), "{error}");
    }
}

#[test]
fn losing_the_idempotency_keys_runs_nothing_twice() {
    let workspace = Workspace::new("");
    let server = workspace.open();
    let claim = |host: &Governance, key| host.claim_key("ada", key, b"request").wait();
    assert!(matches!(claim(&server, "k"), Ok(Claim::Fresh(_))));
    delete(&workspace.state("idempotency.sqlite"));
    assert!(claim(&server, "k").unwrap_err().message.contains("was deleted"));
    assert!(matches!(claim(&workspace.open(), "other"), Ok(Claim::Fresh(_))));
    assert_eq!(class_of(claim(&server, "k")), ErrorClass::Host);
}

#[test]
fn a_backup_without_a_log_is_served_from() {
    let workspace = Workspace::new("");
    let (server, backup) = (workspace.open(), workspace.root.join("backup"));
    let token = agent_token(&server, "ada");
    let file = workspace.state("approvals.sqlite");
    let original = rusqlite::Connection::open(&file).unwrap();
    original.execute("VACUUM INTO ?", [backup.to_str()]).unwrap();
    drop((original, server));
    fs::rename(backup, &file).unwrap();
    ["approvals.sqlite-wal", "approvals.sqlite-shm"]
        .iter()
        .for_each(|log| drop(fs::remove_file(workspace.state(log))));

    let server = workspace.open();
    assert!(server.authenticate(&token.token).wait().unwrap().is_some());
    assert!(workspace.state("approvals.sqlite-wal").exists());
}

//! The audit log names who acted, and misses no act.

use std::fs;

use jiff::SignedDuration;
use neuron_core::{Actor, ErrorClass, Role};
use neuron_governance::{Answer, BudgetRaise};
use neuron_store::AuditFilter;
use rusqlite::Connection;
use serde_json::json;

use crate::support::*;

#[test]
fn every_act_names_its_actor_and_the_sender_that_it_affects() {
    let workspace = Workspace::new("");
    let (governance, by) = (workspace.open(), Actor::operator("console"));
    let proposal = propose(&governance, &workspace.reader().call("ada"));
    governance.answer(&proposal.id, "ada", Answer::Always, &by).wait().unwrap();
    let grant = governance.grants(None).wait().unwrap().remove(0);
    governance.revoke_grant(&grant.id, None, &by).wait().unwrap();
    governance.add_never("ada", "http", None, &by).wait().unwrap();
    governance.revoke_never("ada", "http", &by).wait().unwrap();
    governance.revoke_token(&agent_token(&governance, "ada").info.id, &by).wait().unwrap();
    let (duration, reason) = (SignedDuration::from_hours(1), "why".into());
    let raise = BudgetRaise { soft: None, hard: Some(eur(9.0)), hourly: None, duration, reason };
    governance.raise_budget(raise, &by).wait().unwrap();
    governance.end_raise(&by).wait().unwrap();
    governance.save_policy("", None, &by).wait().unwrap();

    for (event, affected) in [
        ("approval.approved", Some("ada")),
        ("approval.grant.revoked", Some("ada")),
        ("approval.never.added", Some("ada")),
        ("approval.never.revoked", Some("ada")),
        ("token.revoked", Some("ada")),
        ("budget.raised", None),
        ("budget.raise.ended", None),
        ("policy.saved", None),
    ] {
        let [entry] = &workspace.audited(event)[..] else { panic!("not one `{event}`") };
        assert_eq!(
            (entry.sender.as_deref(), entry.detail["sender"].as_str()),
            (Some("owner"), affected)
        );
        assert_eq!(
            entry.detail["by"],
            json!({ "role": "operator", "channel": "console", "token": null })
        );
    }
}

#[test]
fn an_answer_names_the_token_and_no_agent_or_stranger_can_give_one() {
    let workspace = Workspace::new("");
    let governance = workspace.open();
    let proposal = propose(&governance, &workspace.reader().call("ada"));
    let answer = |by: &Actor| governance.answer(&proposal.id, "ada", Answer::Once, by).wait();
    for by in [approver("bob"), Actor { role: Role::Agent, ..approver("ada") }] {
        assert_eq!(class_of(answer(&by)), ErrorClass::Approval);
    }
    assert_eq!(workspace.audited("approval.refused")[0].sender.as_deref(), Some("bob"));
    answer(&approver("ada")).unwrap();
    assert_eq!(workspace.audited("approval.approved")[0].detail["by"]["token"], "t1");
}

/// The same rows remain when a process is killed between an act and its entry.
#[test]
fn an_act_that_the_log_could_not_take_is_recorded_later_and_once() {
    let workspace = Workspace::new("");
    let (governance, head) = (workspace.open(), workspace.state("audit.sqlite.head"));
    let id = agent_token(&governance, "ada").info.id;
    fs::rename(&head, workspace.root.join("head")).unwrap();
    fs::create_dir(&head).unwrap();
    governance.revoke_token(&id, &operator()).wait().unwrap();
    assert!(workspace.audited("token.revoked").is_empty());
    fs::remove_dir(&head).unwrap();
    fs::rename(workspace.root.join("head"), &head).unwrap();

    let approvals = Connection::open(workspace.state("approvals.sqlite")).unwrap();
    let repeated_and_forged = "INSERT INTO outbox (entry) SELECT entry FROM outbox;
        INSERT INTO outbox (entry) SELECT CAST(zeroblob(32) || substr(entry, 33) AS BLOB) FROM outbox LIMIT 1";
    approvals.execute_batch(repeated_and_forged).unwrap();
    let entries = workspace.open().audit_entries(&AuditFilter::default()).wait().unwrap();
    let events: Vec<_> = entries.iter().map(|entry| entry.event.as_str()).collect();
    assert_eq!(events, ["audit.entry.forged", "token.revoked", "token.created"]);
    assert!(governance.verify_audit().wait().unwrap().ok);
}

//! Decisions about other tools, `dry_run` and escalation.

use std::fs;
use std::os::unix::fs::symlink;

use neuron_core::ErrorClass;
use neuron_governance::{Admission, DecisionFilter};
use neuron_policy::{ToolRequest, Verdict, Via};
use serde_json::json;

use crate::support::*;

const DRY_RUN: &str = "
mode: dry_run
default_effect: allow
rules:
  - { id: no-push, match: { command: { program: git, args_all_of: [push] } }, effect: deny }
  - { id: no-echo, match: { tool: echo }, effect: deny }
scopes: { strict: { escalation: true }, lax: {} }
senders: { ada: { scope: strict }, bob: { scope: lax } }
";

fn bash(command: &str) -> ToolRequest {
    ToolRequest::new("bash", json!({ "command": command }))
}

#[test]
fn every_decision_is_recorded_and_what_dry_run_held_back_can_be_picked_out() {
    let workspace = Workspace::new(DRY_RUN);
    let governance = workspace.open();
    for command in ["ls", "git push", "git status"] {
        assert!(!governance.decide_tool("bob", &bash(command)).wait().blocks());
    }
    allowed(decide(&governance, &Neuron::new("echo").call("ada")));
    governance.explain_tool("bob", &bash("git push")).wait().unwrap();

    let list = |filter| governance.decisions(&filter).wait().unwrap();
    let all = list(DecisionFilter::default());
    let effects: Vec<_> = all.iter().map(|record| record.effect.as_str()).collect();
    assert_eq!(effects, ["deny", "allow", "deny", "allow"]);
    let held_back = list(DecisionFilter { would_block: true, ..DecisionFilter::default() });
    let rules: Vec<_> = held_back.iter().map(|record| record.rule.as_deref().unwrap()).collect();
    assert_eq!(rules, ["no-echo", "no-push"]);
    let page = DecisionFilter {
        sender: Some("bob".into()),
        before: Some(all[1].id),
        limit: 1,
        would_block: false,
    };
    assert_eq!(list(page), all[2..3]);
    assert_eq!(workspace.audited("policy.dry_run").len(), 2);
}

#[test]
fn three_would_be_denials_in_an_hour_escalate_a_scope_that_opted_in() {
    let workspace = Workspace::new(DRY_RUN);
    let (running, elsewhere) = (workspace.open(), workspace.open());
    let blocked = |sender| running.decide_tool(sender, &bash("git push")).wait().blocks();
    assert!(!blocked("ada"));
    workspace.advance(3600);
    assert_eq!([(); 4].map(|()| blocked("ada")), [false, false, false, true]);
    assert_eq!([(); 5].map(|()| blocked("bob")), [false; 5]);
    denied(decide(&elsewhere, &Neuron::new("echo").call("ada")));
    assert_eq!(workspace.audited("policy.escalated")[0].detail["scope"], "strict");

    assert_eq!(
        class_of(elsewhere.reset_escalation("lax", &operator()).wait()),
        ErrorClass::NotFound
    );
    elsewhere.reset_escalation("strict", &operator()).wait().unwrap();
    assert_eq!([(); 4].map(|()| blocked("ada")), [false, false, false, true]);
}

#[test]
fn a_path_argument_is_judged_where_its_link_leads() {
    let workspace = Workspace::new("default_effect: allow");
    let link = workspace.root.join("notes.txt");
    symlink(workspace.root.join("policy.yaml"), &link).unwrap();
    let decision = workspace
        .open()
        .decide_tool("ada", &ToolRequest::new("edit", json!({ "filePath": link })))
        .wait();
    assert_eq!((decision.effect, decision.via), (Verdict::Deny, Via::Forbidden));
}

#[test]
fn other_tools_meet_the_rates_and_the_never_list() {
    let workspace = Workspace::new("{ default_effect: allow, rates: { per_trace: 2 } }");
    let governance = workspace.open();
    let request = ToolRequest { session_ref: Some("s".into()), ..bash("ls") };
    let limited = [(); 3].map(|()| governance.decide_tool("ada", &request).wait().via == Via::Rate);
    assert_eq!(limited, [false, false, true]);
    governance.add_never("bob", "tool:bash", None, &operator()).wait().unwrap();
    assert_eq!(governance.decide_tool("bob", &request).wait().via, Via::NeverList);
}

#[test]
fn damaged_state_denies() {
    let workspace = Workspace::new("default_effect: allow");
    fs::create_dir(workspace.root.join("state")).unwrap();
    fs::write(workspace.root.join("state/approvals.sqlite"), [7; 4096]).unwrap();
    let (governance, echo) = (workspace.open(), Neuron::new("echo"));
    let decision = governance.decide_tool("ada", &bash("ls")).wait();
    assert!(decision.blocks() && decision.fail_closed);
    assert_eq!(
        class_of(governance.admit(&echo.call("ada"), Admission::default()).wait()),
        ErrorClass::Host
    );
}

//! What one sender can make the host keep, on disk and in memory.

use std::fs;

use neuron_core::ErrorClass;
use neuron_governance::{Admission, Answer, Continuation, DecisionFilter, Ruling};
use neuron_policy::{Call, Stage, ToolRequest};
use rusqlite::Connection;
use serde_json::json;

use crate::support::*;

const NO_MINUTE_RATES: &str = "sender_per_minute: null, tool_per_minute: null";

fn bytes_of(workspace: &Workspace, database: &str) -> u64 {
    let length = |end| fs::metadata(workspace.state(&format!("{database}{end}"))).unwrap().len();
    length("") + length("-wal")
}

#[test]
fn staged_files_count_toward_what_a_sender_may_have_pending() {
    let workspace = Workspace::new("");
    let (governance, reader) = (workspace.open(), workspace.reader());
    let stage = |sender, trace| {
        let staged = Continuation { staged_bytes: 200 << 20, ..Continuation::default() };
        propose_with(&governance, &reader.call_in(sender, trace), staged)
    };
    let first = stage("ada", "1").unwrap();
    stage("ada", "2").unwrap();
    assert_eq!(class_of(stage("ada", "3")), ErrorClass::Overloaded);
    stage("bob", "3").unwrap();
    governance.answer(&first.id, "ada", Answer::Reject, &operator()).wait().unwrap();
    stage("ada", "3").unwrap();
}

#[test]
fn superseded_and_closed_proposals_give_their_space_back() {
    let workspace = Workspace::new("");
    let (governance, reader) = (workspace.open(), workspace.reader());
    let large = || Continuation { payload: json!("x".repeat(5 << 20)), ..Continuation::default() };
    let proposals =
        [(); 5].map(|()| propose_with(&governance, &reader.call("ada"), large()).unwrap());
    assert!(bytes_of(&workspace, "approvals.sqlite") < 11 << 20);
    governance.answer(&proposals[4].id, "ada", Answer::Reject, &operator()).wait().unwrap();
    assert!(bytes_of(&workspace, "approvals.sqlite") < 1 << 20);
}

#[test]
fn a_flood_of_unanswered_proposals_displaces_only_its_senders_own() {
    let workspace = Workspace::new("");
    let (governance, reader) = (workspace.open(), workspace.reader());
    let [of_bob, _] = [(); 2].map(|()| propose(&governance, &reader.call("bob")));
    let wordy =
        || Continuation { requests_sent: vec!["x".repeat(1 << 20)], ..Continuation::default() };
    let flood = [(); 11].map(|()| propose_with(&governance, &reader.call("ada"), wordy()).unwrap());
    assert_eq!(class_of(governance.progress(&flood[0].id, "ada").wait()), ErrorClass::NotFound);
    governance.progress(&flood[9].id, "ada").wait().unwrap();
    governance.progress(&of_bob.id, "bob").wait().unwrap();
}

#[test]
fn a_flood_of_traces_takes_bounded_room_and_frees_no_limit() {
    let workspace = Workspace::new(&format!("rates: {{ {NO_MINUTE_RATES}, per_trace: 2 }}"));
    let (governance, echo, rare) = (workspace.open(), Neuron::new("echo"), Neuron::new("rare"));
    let call = |sender, trace: &str| {
        is_allowed(governance.admit(&echo.call_in(sender, trace), Admission::default()).wait())
    };
    let call_rare = || is_allowed(governance.admit(&rare.call("ada"), hourly(1)).wait());
    assert!(call("ada", "busy") && call("ada", "busy") && call("bob", "quiet") && call_rare());
    assert!((0..6000).all(|trace| call("ada", &format!("{trace:0500}"))));

    assert!(!call("ada", "busy") && !call_rare());
    assert_eq!([(); 2].map(|()| call("bob", "quiet")), [true, false]);
    let usage = Connection::open(workspace.state("usage.sqlite")).unwrap();
    let rows: i64 = usage.query_row("SELECT count(*) FROM windows", [], |row| row.get(0)).unwrap();
    assert!(rows < 2400, "{rows}");
    let pages_logged: i64 =
        usage.query_row("PRAGMA wal_checkpoint(NOOP)", [], |row| row.get(1)).unwrap();
    assert!(pages_logged < 25_000, "the log was never started afresh: {pages_logged}");
}

#[test]
fn a_sender_displaces_only_its_own_decisions() {
    let workspace = Workspace::new("default_effect: allow");
    let governance = workspace.open();
    let decide =
        |sender| governance.decide_tool(sender, &ToolRequest::new("think", json!({}))).wait();
    assert!(["bob", "ada", "ada"].into_iter().all(|sender| !decide(sender).blocks()));
    // As if ada had made all the decisions in between.
    let decisions = Connection::open(workspace.state("decisions.sqlite")).unwrap();
    decisions.execute_batch("UPDATE decisions SET number = 100000 WHERE id = 3").unwrap();
    decide("ada");
    let kept = governance.decisions(&DecisionFilter::default()).wait().unwrap();
    assert_eq!(kept.iter().map(|record| record.id).collect::<Vec<_>>(), [4, 3, 1]);
}

#[cfg(target_os = "linux")]
mod memory {
    use std::process::Command;

    use neuron_core::Json;

    use super::*;

    fn peak_mib() -> u64 {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
    }

    #[test]
    fn a_dense_input_is_judged_shown_and_bound_without_a_tree() {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output =
            child.args(["--exact", "bounds::memory::alone", "--ignored"]).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("1 passed"), "{report}");
    }

    #[test]
    #[ignore = "measures its whole process, so the test above runs it"]
    fn alone() {
        let workspace =
            Workspace::new("rules: [{ match: { args: { 'rows.*': x } }, effect: deny }]");
        let input =
            Json::parse(format!(r#"{{"rows": [{}{{}}]}}"#, r#"{"a":0},"#.repeat(1 << 18))).unwrap();
        let (governance, before) = (workspace.open(), peak_mib());
        let reader = Neuron { input: input.clone(), ..workspace.reader() };
        let yes = approve(&governance, &propose(&governance, &reader.call("ada")), Answer::Once);
        allowed(governance.admit(&reader.call("ada"), approved(yes)).wait().unwrap());
        assert!(
            !governance.decide_tool("ada", &ToolRequest::new("think", input)).wait().fail_closed
        );
        // A tree of these 2 MiB takes about a hundred.
        assert!(peak_mib() - before < 20, "{} MiB", peak_mib() - before);
    }
}

#[test]
fn a_call_that_is_judged_on_another_thread_gets_the_same_decision() {
    let workspace = Workspace::new("rules: [{ match: { args: { to: all } }, effect: deny }]");
    let (governance, tool) = (workspace.open(), Neuron::paid(0.01));
    let (callees, paths) = ([tool.reached()], [workspace.root.join("home/a")]);
    for to in ["all", "bob"] {
        let input = json!({ "pad": "x".repeat(300 << 10), "to": to }).into();
        let reader = Neuron { input, ..workspace.reader() };
        for stage in [Stage::Run, Stage::Commit(&paths), Stage::Undo(&paths)] {
            let call = Call { stage, callees: &callees, ..reader.call("ada") };
            let explained = governance.explain(&call, None).wait().unwrap().decision;
            match decide(&governance, &call) {
                Ruling::Ask(decision) => assert_eq!(decision, explained),
                ruling => assert_eq!(Some(denied(ruling)), explained.error()),
            }
        }
    }
}

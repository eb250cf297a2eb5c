//! No sender uses up a limit for the others.

use neuron_core::ErrorClass;
use neuron_governance::{Admission, Answer, Governance};

use crate::support::*;

/// How many of `attempts` calls are allowed.
fn admitted(governance: &Governance, sender: &str, limit: Option<u32>, attempts: usize) -> usize {
    let echo = Neuron::new("echo");
    let admission = || Admission { hourly_limit: limit, ..Admission::default() };
    (0..attempts)
        .filter(|_| is_allowed(governance.admit(&echo.call(sender), admission()).wait()))
        .count()
}

#[test]
fn a_sender_that_uses_up_a_tools_limit_leaves_the_others_a_share() {
    for (policy, hourly) in [("rates: { tool_per_minute: 12 }", None), ("", Some(12))] {
        let workspace = Workspace::new(policy);
        let governance = workspace.open();
        let calls =
            ["ada", "bob", "eve", "ada"].map(|sender| admitted(&governance, sender, hourly, 15));
        assert_eq!(calls, [12, 6, 4, 0], "{policy}");
    }
    let workspace = Workspace::new("");
    assert_eq!(
        ["ada", "bob", "eve"].map(|sender| admitted(&workspace.open(), sender, Some(1), 2)),
        [1, 1, 0]
    );
}

#[test]
fn an_ask_counts_once_and_spends_no_hourly_call() {
    let workspace = Workspace::new("rates: { sender_per_minute: 3 }");
    let (governance, reader) = (workspace.open(), workspace.reader());
    for _ in 0..2 {
        assert!(!is_allowed(governance.admit(&reader.call("ada"), hourly(1)).wait()));
    }
    let proposal = propose(&governance, &reader.call("ada"));
    assert_eq!(denied(decide(&governance, &reader.call("ada"))).class, ErrorClass::Rate);
    assert!(asks(&governance, &reader.call("bob")));

    let approval = Some(approve(&governance, &proposal, Answer::Once));
    assert!(is_allowed(
        governance.admit(&reader.call("ada"), Admission { approval, ..hourly(1) }).wait()
    ));
}

#[test]
fn a_reported_cost_stops_its_sender_and_leaves_the_others_a_share() {
    let workspace = Workspace::new("");
    let (governance, tool) = (workspace.open(), Neuron::paid(0.25));
    let uses = |sender| {
        (0..9)
            .filter(|_| {
                is_allowed(governance.admit(&tool.call(sender), Admission::default()).wait())
            })
            .count()
    };
    assert!(governance.report_cost(Some("ada"), eur(1e6)).wait().unwrap().hard_hit);
    assert_eq!(class_of(governance.reserve("ada", eur(0.01)).wait()), ErrorClass::Budget);
    // Half of the hourly cap of two euros is left, and what tools really cost counts for all.
    assert_eq!(["ada", "bob", "eve"].map(uses), [0, 4, 0]);

    workspace.advance(3601);
    drop(governance.reserve("bob", eur(0.25)).wait().unwrap());
    governance.report_cost(None, eur(5.0)).wait().unwrap();
    assert_eq!(uses("bob"), 0);
}

#[test]
fn a_new_trace_is_counted_only_if_callees_can_add_to_it() {
    let workspace = Workspace::new("rates: { per_trace: 1 }");
    let (governance, echo) = (workspace.open(), Neuron::new("echo"));
    for (trace, callees) in [("alone", &[][..]), ("composed", &[echo.reached()])] {
        let root = neuron_policy::Call { callees, ..echo.call_in("ada", trace) };
        allowed(
            governance
                .admit(&root, Admission { new_trace: true, ..Admission::default() })
                .wait()
                .unwrap(),
        );
        let next = governance.admit(&root, Admission::default()).wait();
        assert_eq!(is_allowed(next), callees.is_empty());
    }
}

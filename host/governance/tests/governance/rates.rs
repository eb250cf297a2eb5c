//! Rate limits.

use neuron_core::ErrorClass;
use neuron_governance::Ruling;
use neuron_policy::{Call, Stage, Verdict};

use crate::support::*;

#[test]
fn each_axis_has_its_own_limit() {
    let workspace =
        Workspace::new("rates: { sender_per_minute: 4, tool_per_minute: 3, per_trace: 2 }");
    let governance = workspace.open();
    let calls = [
        ("ada", "one", "t1", None),
        ("ada", "one", "t1", None),
        ("ada", "two", "t1", Some("this trace")),
        ("bob", "one", "t1", None),
        ("bob", "one", "t2", Some("`one`")),
        ("ada", "two", "t2", None),
        ("ada", "two", "t3", None),
        ("ada", "three", "t4", Some("`ada`")),
        ("bob", "three", "t4", None),
    ];
    for (sender, tool, trace, limited) in calls {
        let ruling = decide(&governance, &Neuron::new(tool).call_in(sender, trace));
        match limited {
            None => drop(allowed(ruling)),
            Some(axis) => {
                let error = denied(ruling);
                assert!(
                    error.class == ErrorClass::Rate && error.message.starts_with(axis),
                    "{error}"
                );
            }
        }
    }
}

#[test]
fn the_window_slides_across_restarts_and_denials_do_not_prolong_it() {
    let workspace = Workspace::new("rates: { sender_per_minute: 2 }");
    let echo = Neuron::new("echo");
    let one_shot = || decide(&workspace.open(), &echo.call("ada"));
    allowed(one_shot());
    workspace.advance(40);
    allowed(one_shot());
    workspace.advance(19);
    denied(one_shot());
    denied(one_shot());
    workspace.advance(2);
    allowed(one_shot());
    denied(one_shot());
}

#[test]
fn nested_calls_count_and_commits_and_explanations_do_not() {
    let workspace = Workspace::new("rates: { per_trace: 2 }");
    let (governance, echo) = (workspace.open(), Neuron::new("echo"));
    let at = |stage| Call { stage, ..echo.call("ada") };
    let explained = || governance.explain(&at(Stage::Run), None).wait().unwrap().decision.verdict;
    for _ in 0..3 {
        assert_eq!(explained(), Verdict::Allow);
    }
    allowed(decide(&governance, &at(Stage::Run)));
    allowed(decide(&governance, &at(Stage::Nested)));
    denied(decide(&governance, &at(Stage::Nested)));
    allowed(decide(&governance, &at(Stage::Commit(&[]))));
    assert_eq!(explained(), Verdict::Deny);
}

#[test]
fn threads_that_race_get_exactly_the_limit() {
    let workspace = Workspace::new("rates: { tool_per_minute: 150 }");
    let (governance, echo) = (workspace.open(), Neuron::new("echo"));
    let run = || {
        (0..50)
            .filter(|_| matches!(decide(&governance, &echo.call("ada")), Ruling::Allowed(_)))
            .count()
    };
    let ran: usize = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(run)).into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    assert_eq!(ran, 150);
}

#[test]
fn the_hourly_limit_slides_and_holds_for_all_senders_together() {
    let workspace = Workspace::new("");
    let (governance, echo) = (workspace.open(), Neuron::new("echo"));
    let call = |sender| governance.admit(&echo.call(sender), hourly(2)).wait().unwrap();
    allowed(call("ada"));
    workspace.advance(1800);
    allowed(call("bob"));
    workspace.advance(1799);
    assert_eq!(denied(call("eve")).class, ErrorClass::Rate);
    allowed(governance.admit(&Neuron::new("other").call("ada"), hourly(2)).wait().unwrap());
    workspace.advance(1);
    allowed(call("ada"));
    denied(call("ada"));
}

//! Caps on money.

use jiff::SignedDuration;
use neuron_core::ErrorClass;
use neuron_governance::BudgetRaise;
use neuron_policy::{Call, MicroEuros, Purpose, Stage, Tier};

use crate::support::*;

fn raise(hard: f64, hours: i64) -> BudgetRaise {
    BudgetRaise {
        soft: None,
        hard: Some(eur(hard)),
        hourly: Some(eur(hard)),
        duration: SignedDuration::from_hours(hours),
        reason: "research".into(),
    }
}

#[test]
fn a_reservation_holds_its_money_until_it_is_settled() {
    let workspace = Workspace::new("");
    let governance = workspace.open();
    let reservation = governance.reserve("ada", eur(1.5)).wait().unwrap();
    assert_eq!(class_of(workspace.open().reserve("ada", eur(0.500001)).wait()), ErrorClass::Budget);
    workspace.advance(30);
    governance.settle(reservation, eur(0.25)).wait().unwrap();
    assert_eq!(governance.budget().wait().unwrap().spent_today_eur, 0.25);

    governance
        .settle(governance.reserve("ada", eur(1.75)).wait().unwrap(), eur(3.0))
        .wait()
        .unwrap();
    assert_eq!(governance.budget().wait().unwrap().rolling_hour_eur, 3.25);
    assert_eq!(workspace.audited("budget.denied").len(), 1);
}

#[test]
fn a_tool_is_paid_for_at_each_use_and_what_is_free_always_runs() {
    let workspace = Workspace::new("");
    let (governance, tool, caller) = (workspace.open(), Neuron::paid(0.8), Neuron::new("caller"));
    let callees = [tool.reached()];
    let root = Call { callees: &callees, ..caller.call("ada") };
    let nested = Call { stage: Stage::Nested, ..tool.call("ada") };

    assert!(allowed(decide(&governance, &root)).reservation.is_none());
    for _ in 0..2 {
        assert_eq!(allowed(decide(&governance, &nested)).reservation.unwrap().amount(), eur(0.8));
    }
    for call in [nested, root] {
        assert_eq!(denied(decide(&governance, &call)).class, ErrorClass::Budget);
    }
    allowed(decide(&governance, &Call { stage: Stage::Commit(&[]), ..root }));
    allowed(decide(&governance, &caller.call("ada")));
}

#[test]
fn the_hour_rolls_and_the_day_ends_at_local_midnight() {
    let workspace = Workspace::new("");
    let governance = workspace.open();
    governance.report_cost(Some("ada"), eur(2.0)).wait().unwrap();
    workspace.advance(3599);
    assert_eq!(class_of(governance.reserve("ada", eur(0.01)).wait()), ErrorClass::Budget);
    workspace.advance(2);
    drop(governance.reserve("ada", eur(1.0)).wait().unwrap());
    assert!(governance.report_cost(Some("ada"), eur(9.0)).wait().unwrap().hard_hit);

    // To 23:59:59 in the workspace's zone.
    workspace.advance(13 * 3600 - 2);
    assert_eq!(governance.budget().wait().unwrap().spent_today_eur, 12.0);
    assert_eq!(class_of(governance.reserve("ada", eur(0.01)).wait()), ErrorClass::Budget);
    workspace.advance(1);
    assert_eq!(governance.budget().wait().unwrap().spent_today_eur, 0.0);
    drop(governance.reserve("ada", eur(0.01)).wait().unwrap());
}

#[test]
fn the_soft_cap_warns_once_and_routes_to_the_small_model() {
    let workspace = Workspace::new("budget: { soft_eur: 1 }");
    let governance = workspace.open();
    assert_eq!(governance.tier(Purpose::Gate).wait().unwrap(), Tier::LocalFast);
    assert!(!governance.report_cost(Some("ada"), eur(0.99)).wait().unwrap().soft_hit);
    assert_eq!(governance.tier(Purpose::Reason).wait().unwrap(), Tier::Frontier);

    assert!(governance.report_cost(Some("ada"), eur(0.01)).wait().unwrap().soft_hit);
    assert_eq!(governance.tier(Purpose::Reason).wait().unwrap(), Tier::LocalFast);
    let decision = allowed(decide(&governance, &Neuron::paid(0.1).call("ada"))).decision;
    assert!(decision.budget_warning.is_some() && decision.tier_suggestion == Tier::LocalFast);
    assert_eq!(workspace.audited("budget.soft_cap").len(), 1);
}

#[test]
fn a_raise_is_audited_and_ends_by_itself_or_on_request() {
    let workspace = Workspace::new("");
    let governance = workspace.open();
    let status = workspace.open().raise_budget(raise(10.0, 2), &operator()).wait().unwrap();
    assert_eq!(status.override_expires_at, Some(START + SignedDuration::from_hours(2)));
    assert_eq!(workspace.audited("budget.raised")[0].detail["reason"], "research");
    drop(governance.reserve("ada", eur(7.0)).wait().unwrap());

    workspace.advance(2 * 3600);
    let status = governance.budget().wait().unwrap();
    assert!(!status.override_active && status.hard_hit);
    assert_eq!(class_of(governance.end_raise(&operator()).wait()), ErrorClass::NotFound);

    governance.raise_budget(raise(10.0, 2), &operator()).wait().unwrap();
    governance.end_raise(&operator()).wait().unwrap();
    assert_eq!(governance.budget().wait().unwrap().hard_cap_eur, 5.0);
}

#[test]
fn a_senseless_raise_changes_nothing() {
    let workspace = Workspace::new("");
    let governance = workspace.open();
    for senseless in [
        raise(10.0, 0),
        raise(10.0, -1),
        raise(10.0, 1_000_000_000),
        BudgetRaise { reason: " ".into(), ..raise(10.0, 1) },
        BudgetRaise { hard: None, hourly: None, ..raise(10.0, 1) },
        BudgetRaise { soft: Some(eur(11.0)), ..raise(10.0, 1) },
    ] {
        assert_eq!(
            class_of(governance.raise_budget(senseless, &operator()).wait()),
            ErrorClass::Usage
        );
    }
    assert!(!governance.budget().wait().unwrap().override_active);
}

#[test]
fn absurd_costs_do_not_wrap_round() {
    let workspace = Workspace::new("");
    let governance = workspace.open();
    for _ in 0..3 {
        assert!(governance.report_cost(Some("ada"), MicroEuros(u64::MAX)).wait().unwrap().hard_hit);
        workspace.advance(1);
    }
}

#[test]
fn a_free_call_hears_of_the_soft_cap_until_a_raise_or_midnight() {
    let workspace = Workspace::new("budget: { soft_eur: 1 }");
    let (governance, other, free) = (workspace.open(), workspace.open(), Neuron::new("free"));
    let is_warned = || {
        let decision = allowed(decide(&governance, &free.call("ada"))).decision;
        assert_eq!(decision.budget_warning.is_some(), decision.tier_suggestion == Tier::LocalFast);
        decision.budget_warning.is_some()
    };
    assert!(!is_warned());
    other.report_cost(Some("ada"), eur(1.0)).wait().unwrap();
    assert!(is_warned());
    other
        .raise_budget(BudgetRaise { soft: Some(eur(3.0)), ..raise(10.0, 1) }, &operator())
        .wait()
        .unwrap();
    assert!(!is_warned());
    workspace.advance(3600);
    assert!(is_warned());
    workspace.advance(13 * 3600);
    assert!(!is_warned());
}

//! Rates, money and tiers.

use jiff::SignedDuration;
use neuron_policy::*;

use crate::support::*;

fn spent(today: u64, last_hour: u64) -> Spending {
    Spending { today: MicroEuros(today), last_hour: MicroEuros(last_hour), raise: None }
}

fn costing(cost: u64, spending: Spending) -> Decision {
    let case = Case::needing(&[]).calling(tool("llm", None, Reversibility::Reversible, cost));
    Case { spending, ..case }.decide()
}

#[test]
fn each_rate_admits_exactly_its_limit() {
    let none = Counts::default();
    let alone = |calls| ToolCounts { all: calls, own: calls, other_senders: 0 };
    type After<'a> = &'a dyn Fn(u64) -> Counts;
    let axes: [(&str, u64, After<'_>); 4] = [
        ("rates.sender_per_minute", 6000, &|n| Counts { sender_minute: n, ..none }),
        ("rates.tool_per_minute", 3000, &|n| Counts { tool_minute: alone(n), ..none }),
        ("rates.per_trace", 1000, &|n| Counts { trace: n, ..none }),
        ("quotas.max_invocations_per_hour", 60, &|n| Counts {
            tool_hour: alone(n),
            tool_hour_limit: Some(60),
            ..none
        }),
    ];
    for (rule, limit, counts) in axes {
        let after = |n| Case { counts: counts(n), ..Case::needing(&[]) }.under("mode: off");
        assert_eq!(after(limit - 1).verdict, Verdict::Allow);
        assert_eq!(after(limit).rule.as_deref(), Some(rule));
    }
}

#[test]
fn null_lifts_one_rate_and_leaves_the_others() {
    let rates = policy("rates: { per_trace: null, tool_per_minute: 5 }").rates();
    assert_eq!(
        rates,
        Rates { sender_per_minute: Some(6000), tool_per_minute: Some(5), per_trace: None }
    );
}

#[test]
fn caps_deny_only_what_costs_money() {
    for (cost, spending, rule) in [
        (1, spent(4_999_999, 0), None),
        (2, spent(4_999_999, 0), Some("budget.hard_eur")),
        (1, spent(2_000_000, 2_000_000), Some("budget.hourly_eur")),
        (u64::MAX, spent(1, 1), Some("budget.hard_eur")),
        (0, spent(9_000_000, 9_000_000), None),
    ] {
        assert_eq!(costing(cost, spending).rule.as_deref(), rule, "{cost} after {spending:?}");
        assert_eq!(policy("").afford(MicroEuros(cost), &spending, NOW).is_ok(), rule.is_none());
    }
}

#[test]
fn the_soft_cap_warns_and_suggests_the_cheap_tier() {
    let below = costing(1, spent(1_999_999, 0));
    assert_eq!((below.tier_suggestion, below.budget_warning), (Tier::Frontier, None));
    let above = costing(1, spent(2_000_000, 0));
    assert_eq!((above.verdict, above.tier_suggestion), (Verdict::Allow, Tier::LocalFast));
    assert!(above.budget_warning.unwrap().contains("€2.00"));
}

#[test]
fn a_raise_holds_until_it_ends() {
    let until = NOW + SignedDuration::from_hours(24);
    let raise = Raise { soft: None, hard: Some(MicroEuros(10_000_000)), hourly: None, until };
    let spending = Spending { raise: Some(raise), ..spent(6_000_000, 0) };
    assert_eq!(costing(1, spending).verdict, Verdict::Allow);
    let status = policy("").budget_status(&spending, NOW);
    assert!(status.soft_hit && !status.hard_hit && status.override_expires_at == Some(until));
    let status = policy("").budget_status(&spending, until);
    assert!(status.hard_hit && !status.override_active);
}

#[test]
fn purposes_are_routed_to_tiers() {
    let cheap = |yaml, spending| -> Vec<_> {
        let policy = policy(yaml);
        let is_cheap =
            |purpose: &&Purpose| policy.tier(**purpose, &spending, NOW) == Tier::LocalFast;
        Purpose::ALL.iter().filter(is_cheap).map(|purpose| purpose.as_str()).collect()
    };
    assert_eq!(cheap("", spent(0, 0)), ["classify", "gate", "compress"]);
    assert_eq!(
        cheap("tiers: { gate: frontier, critic: local-fast }", spent(0, 0)),
        ["classify", "compress", "critic"]
    );
    assert_eq!(cheap("", spent(2_000_000, 0)).len(), 8);
}

#[test]
fn money_is_exact() {
    let amount = |eur| MicroEuros::from_eur(eur).unwrap();
    assert_eq!(amount(0.1) + amount(0.2), amount(0.3));
    assert_eq!(
        [5.0, 0.5, 0.000_012].map(|eur| amount(eur).to_string()),
        ["€5.00", "€0.50", "€0.000012"]
    );
    assert!([-0.01, f64::NAN, f64::INFINITY].iter().all(|&eur| MicroEuros::from_eur(eur).is_err()));
}

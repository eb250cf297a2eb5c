//! A clock that jumps erases no count and pins no limit.

use fastrand::Rng;
use neuron_core::ErrorClass;
use neuron_governance::{Admission, Answer, Claim};

use crate::support::*;

const SIXTY_DAYS: i64 = 60 * 24 * 3600;

#[test]
fn a_cost_under_a_wrong_clock_leaves_todays_spending_as_it_was() {
    for jump in [SIXTY_DAYS, -SIXTY_DAYS] {
        let workspace = Workspace::new("");
        let governance = workspace.open();
        governance.report_cost(None, eur(1.5)).wait().unwrap();
        workspace.advance(jump);
        governance.report_cost(None, eur(2.0)).wait().unwrap();
        workspace.advance(-jump);

        let status = governance.budget().wait().unwrap();
        assert_eq!((status.spent_today_eur, status.rolling_hour_eur), (1.5, 1.5));
        workspace.advance(3601);
        drop(governance.reserve("ada", eur(2.0)).wait().unwrap());
    }
}

#[test]
fn a_call_under_a_wrong_clock_frees_no_rate_and_no_key() {
    for jump in [SIXTY_DAYS, -SIXTY_DAYS] {
        let workspace = Workspace::new("rates: { sender_per_minute: 1 }");
        let (governance, echo) = (workspace.open(), Neuron::new("echo"));
        let call = || is_allowed(governance.admit(&echo.call("ada"), hourly(1)).wait());
        let claim = |key| governance.claim_key("ada", key, b"request").wait();
        assert!(call() && matches!(claim("first"), Ok(Claim::Fresh(_))));
        workspace.advance(jump);
        assert!(call() && matches!(claim("second"), Ok(Claim::Fresh(_))));
        workspace.advance(-jump);

        assert!(!call());
        assert_eq!(class_of(claim("first")), ErrorClass::Conflict);
        workspace.advance(3600);
        assert!(call());
    }
}

#[test]
fn what_was_asked_or_granted_under_a_clock_far_ahead_does_not_last_until_then() {
    let workspace = Workspace::new("");
    let (governance, reader) = (workspace.open(), workspace.reader());
    workspace.advance(SIXTY_DAYS);
    approve(&governance, &propose(&governance, &reader.call("ada")), Answer::Batch);
    let waiting = propose(&governance, &reader.call("bob"));
    workspace.advance(-SIXTY_DAYS);

    assert!(asks(&governance, &reader.call("ada")));
    let late = governance.answer(&waiting.id, "bob", Answer::Once, &operator()).wait();
    assert_eq!(class_of(late), ErrorClass::Approval);
}

#[test]
fn a_window_covers_its_span_and_at_most_a_sixtieth_more() {
    let mut rng = Rng::with_seed(4);
    for (policy, hourly_limit, span) in
        [("rates: { sender_per_minute: 40 }", None, 60), ("", Some(40), 3600)]
    {
        let workspace = Workspace::new(policy);
        let (governance, echo) = (workspace.open(), Neuron::new("echo"));
        let (mut now, mut allowed_at) = (0, Vec::new());
        for _ in 0..600 {
            let step = rng.i64(0..=span / 40 + 1);
            workspace.advance(step);
            now += step;
            let within = |span| allowed_at.iter().filter(|&&at| now - at < span).count();
            let admission = Admission { hourly_limit, ..Admission::default() };
            if is_allowed(governance.admit(&echo.call("ada"), admission).wait()) {
                assert!(within(span) < 40, "allowed at {now}");
                allowed_at.push(now);
            } else {
                assert!(within(span + span / 60) >= 40, "denied at {now}");
            }
        }
        assert!((300..600).contains(&allowed_at.len()), "{}", allowed_at.len());
    }
}

//! Decisions, failures and used packages.

use jiff::SignedDuration;
use neuron_core::{Error, Outcome};
use neuron_store::{
    Change, DecisionFilter, DecisionRecord, Failure, FailureFilter, MAX_FAILURES_PER_NEURON,
    MAX_FAILURES_PER_SENDER,
};

use super::{AWKWARD, Handle, START, after, event, long_text, on_both_stores, race};

const WEEK: i64 = 7 * 24 * 3600;

pub(super) fn decision(sender: &str, would_block: bool, seconds: i64) -> DecisionRecord {
    DecisionRecord {
        id: 0,
        at: after(seconds),
        sender: sender.into(),
        tool: AWKWARD[0].into(),
        trace: None,
        input_hash: "00".into(),
        effect: "deny".into(),
        rule: None,
        reason: "a rule".into(),
        would_block,
        scope: would_block.then(|| "team".into()),
    }
}

pub(super) fn failure(sender: &str, neuron: &str, seconds: i64) -> Failure {
    Failure {
        invocation_id: format!("call {seconds}"),
        trace_id: format!("trace\0{seconds}"),
        started_at: after(seconds),
        sender: sender.into(),
        neuron: neuron.into(),
        version: "1".into(),
        outcome: Outcome::Error,
        has_run: true,
        error: Error::host(AWKWARD[0]),
        stderr: AWKWARD.concat(),
    }
}

#[tokio::test]
async fn decisions_are_filtered_and_paged_newest_first() {
    on_both_stores(async |a, b| {
        let made = [
            decision(AWKWARD[0], false, 0),
            decision("bob", true, 1),
            decision(AWKWARD[0], true, 2),
        ];
        for record in &made {
            assert_eq!(a.record_decision(record.clone(), None).await.unwrap(), 0);
        }
        let all = b.decisions(DecisionFilter::default()).await.unwrap();
        let stored: Vec<_> =
            all.iter().rev().map(|it| DecisionRecord { id: 0, ..it.clone() }).collect();
        assert_eq!(stored, made);
        let own = DecisionFilter { sender: Some(AWKWARD[0].into()), ..Default::default() };
        assert_eq!(b.decisions(own).await.unwrap(), [all[0].clone(), all[2].clone()]);
        let held_back = DecisionFilter { would_block: true, ..Default::default() };
        assert_eq!(b.decisions(held_back).await.unwrap(), all[..2]);
        let page = DecisionFilter { before: Some(all[0].id), limit: 1, ..Default::default() };
        assert_eq!(b.decisions(page).await.unwrap(), all[1..2]);
    })
    .await;
}

#[tokio::test]
async fn racing_strikes_are_each_counted_until_they_are_old_or_forgiven() {
    on_both_stores(async |a, b| {
        let strike = |store: Handle, sender: usize, seconds| async move {
            let window = Some(SignedDuration::from_secs(60));
            store
                .record_decision(decision(&sender.to_string(), true, seconds), window)
                .await
                .unwrap()
        };
        let mut counts = race([&a, &b], 10, |store, at| strike(store, at, 0)).await;
        counts.sort_unstable();
        assert_eq!(counts, Vec::from_iter(1..=10));
        assert_eq!(strike(a.clone(), 0, 60).await, 1);
        b.change(Change::ResetEscalation("team".into()), event("reset")).await.unwrap();
        assert_eq!(strike(a.clone(), 0, 30).await, 1);
    })
    .await;
}

#[tokio::test]
async fn failures_are_filtered_and_last_a_week() {
    on_both_stores(async |a, b| {
        let denied = Failure { outcome: Outcome::Denied, ..failure("bob", "two", 2) };
        let kept = [failure(&long_text(), "one", 0), failure("bob", AWKWARD[0], 1), denied];
        for failure in &kept {
            a.keep_failure(failure.clone()).await.unwrap();
        }
        let any = FailureFilter::default;
        for (filter, seconds, expected) in [
            (any(), 3, &[2, 1, 0][..]),
            (any(), WEEK, &[2, 1]),
            (FailureFilter { sender: Some(long_text()), ..any() }, 3, &[0]),
            (FailureFilter { neuron: Some(AWKWARD[0].into()), ..any() }, 3, &[1]),
            (FailureFilter { invocation: Some("call 1".into()), ..any() }, 3, &[1]),
            (FailureFilter { trace: Some("trace\u{0}2".into()), ..any() }, 3, &[2]),
            (FailureFilter { outcome: Some(Outcome::Error), limit: Some(1), ..any() }, 3, &[1]),
            (FailureFilter { since: Some(after(1)), until: Some(after(2)), ..any() }, 3, &[1]),
        ] {
            let expected: Vec<_> = expected.iter().map(|at| kept[*at].clone()).collect();
            assert_eq!(b.failures(filter, after(seconds)).await.unwrap(), expected);
        }
        b.expire_failures(after(WEEK + 1)).await.unwrap();
        assert_eq!(a.failures(any(), START).await.unwrap(), kept[2..]);
    })
    .await;
}

#[tokio::test]
async fn racing_failures_are_kept_up_to_their_senders_limits() {
    on_both_stores(async |a, b| {
        let count = async |sender: &str| {
            let filter = FailureFilter { sender: Some(sender.into()), ..Default::default() };
            a.failures(filter, START).await.unwrap().len() as u32
        };
        let keep = |store: Handle, at: usize| async move {
            let failure = Failure { has_run: at % 4 < 2, ..failure("ada", "one", 0) };
            store.keep_failure(failure).await.unwrap();
        };
        race([&a, &b], 60, keep).await;
        for number in 0..MAX_FAILURES_PER_SENDER + 5 {
            b.keep_failure(failure("bob", &number.to_string(), 0)).await.unwrap();
        }
        assert_eq!(count("ada").await, 2 * MAX_FAILURES_PER_NEURON);
        assert_eq!(count("bob").await, MAX_FAILURES_PER_SENDER);
    })
    .await;
}

#[tokio::test]
async fn used_packages_are_remembered() {
    on_both_stores(async |a, b| {
        let names = |names: &[&str]| Vec::from_iter(names.iter().map(|name| name.to_string()));
        assert!(b.used_packages(names(&["six"])).await.unwrap().is_empty());
        a.add_packages(names(&["six", "attrs", "six"])).await.unwrap();
        b.add_packages(names(&["attrs"])).await.unwrap();
        let used = b.used_packages(names(&["six", "numpy", "attrs", "six"])).await.unwrap();
        assert_eq!(used, ["attrs", "six"]);
    })
    .await;
}

//! Rates, hourly quotas and money.

use jiff::{SignedDuration, Timestamp};
use neuron_artifacts::link::Link;
use neuron_artifacts::postgres::{new_database, query};
use neuron_store::{Change, Charge, Copies, RaisedCaps, Spend, Take, Thresholds, ToolCalls, Usage};
use tempfile::TempDir;

use super::{
    AWKWARD, Handle, START, after, audited, call, embedded, event, long_text, node, on_both_stores,
    periods, race,
};

/// A call of a tool whose `limit` a minute is shared out equally once it is reached.
fn shared(sender: &str, limit: u64, now: Timestamp) -> Charge {
    let free = call(sender, "echo", now);
    let fits = move |usage: &Usage| {
        let ToolCalls { all, own, other_senders } = usage.tool_minute;
        all < limit || own < limit / other_senders.saturating_add(1)
    };
    Charge {
        fits: Box::new(fits),
        thresholds: Thresholds { tool_minute: limit, ..free.thresholds },
        ..free
    }
}

pub(super) fn spend(amount: u64, reporter: Option<&str>, now: Timestamp) -> Spend {
    Spend {
        amount,
        reporter: reporter.map(Into::into),
        periods: periods(now),
        fits: Box::new(|_| true),
    }
}

async fn fitting(stores: [&Handle; 2], count: usize, charge: impl Fn(usize) -> Charge) -> usize {
    let attempt = |store: Handle, at| {
        let charge = charge(at);
        async move { store.charge(charge).await.unwrap().fits }
    };
    race(stores, count, attempt).await.into_iter().filter(|fits| *fits).count()
}

#[tokio::test]
async fn racing_calls_stop_exactly_at_a_limit_and_a_flood_takes_nobodys_share() {
    on_both_stores(async |a, b| {
        assert_eq!(fitting([&a, &b], 100, |_| shared("flood", 20, START)).await, 20);
        let mixed = |at| shared(if at % 5 == 0 { "ada" } else { "flood" }, 20, START);
        assert_eq!(fitting([&a, &b], 100, mixed).await, 10);
        let before = a.charge(shared("ada", 20, after(59))).await.unwrap().before;
        assert_eq!((before.sender_minute, before.tool_minute.all), (10, 30));
        assert!(b.charge(shared("flood", 20, after(60))).await.unwrap().fits);

        let count = |store: Handle, _| async move {
            store.count_event("ada", "denied", 7, START).await.unwrap()
        };
        assert_eq!(race([&a, &b], 30, count).await.into_iter().filter(|it| *it).count(), 7);
    })
    .await;
}

#[tokio::test]
async fn racing_paid_calls_never_overspend() {
    on_both_stores(async |a, b| {
        let paid = |at: usize| Charge {
            periods: Some(periods(START)),
            take: Take { rates: true, hourly: true, cost: 30 },
            fits: Box::new(|usage| usage.totals.as_ref().unwrap().all.today + 30 <= 200),
            ..call(&format!("sender {}", at % 5), &format!("tool {}", at % 7), START)
        };
        assert_eq!(fitting([&a, &b], 40, paid).await, 6);
        let reserve = |store: Handle, _| async move {
            let capped =
                Spend { fits: Box::new(|it| it.all.today + 7 <= 200), ..spend(7, None, START) };
            store.spend(capped).await.unwrap()
        };
        race([&a, &b], 12, reserve).await;
        b.settle(START, 30, 5).await.unwrap();
        assert_eq!(a.totals(periods(START)).await.unwrap().all.today, 180 + 14 - 25);
    })
    .await;
}

#[tokio::test]
async fn a_raise_is_replaced_and_ended_with_an_audit_entry() {
    on_both_stores(async |a, b| {
        for hard in [5, u64::MAX >> 1] {
            let raise =
                RaisedCaps { soft: None, hard: Some(hard), hourly: Some(3), until: after(9) };
            a.set_raise(Some(raise), event("raised")).await.unwrap();
            let stored = b.totals(periods(START)).await.unwrap().raise;
            assert_eq!(format!("{stored:?}"), format!("{:?}", Some(raise)));
        }
        b.set_raise(None, event("ended")).await.unwrap();
        assert!(a.totals(periods(START)).await.unwrap().raise.is_none());
        assert_eq!(audited(&a).await, ["raised", "raised", "ended"]);
    })
    .await;
}

/// What one random step gives, as text. The same `seed` makes the same step.
async fn step(store: &Handle, seed: u64, now: Timestamp) -> String {
    let (mut random, long) = (fastrand::Rng::with_seed(seed), "long ".repeat(200));
    let [sender, tool, trace] =
        [(); 3].map(|()| [AWKWARD[0], AWKWARD[1], &long][random.usize(..3)]);
    let amount = [0, 1, 700, u64::MAX][random.usize(..4)];
    match random.u8(..12) {
        0 => {
            format!("{:?}", store.spend(spend(amount, random.bool().then_some(sender), now)).await)
        }
        1 => format!("{:?}", store.settle(now, random.u64(..900), amount).await),
        2 => format!("{:?}", store.count_event(sender, tool, 2, now).await),
        kind => {
            let limit = random.u64(..30);
            let charge = Charge {
                tool: tool.into(),
                trace: random.bool().then(|| trace.into()),
                has_hourly_limit: random.bool(),
                periods: (kind == 3).then(|| periods(now)),
                take: Take {
                    rates: kind != 4,
                    hourly: kind != 5,
                    cost: if kind == 3 { amount } else { 0 },
                },
                ..shared(sender, limit, now)
            };
            let mut charged = store.charge(charge).await.unwrap();
            // A store need not count the senders of a call that fits.
            if charged.fits {
                charged.before.tool_minute.other_senders = 0;
                charged.before.tool_hour.other_senders = 0;
            }
            format!("{charged:?}")
        }
    }
}

#[tokio::test]
async fn both_stores_count_alike_while_the_clock_runs_and_jumps() {
    let (directory, seed) = (TempDir::new().unwrap(), fastrand::u64(..));
    let (sqlite, postgres) = (embedded(&directory), node(&new_database(), "a"));
    let (mut random, mut now) = (fastrand::Rng::with_seed(seed), START);
    for number in 0..2500 {
        now += SignedDuration::from_millis(match random.u16(..400) {
            0 => random.i64(-90_000_000..90_000_000),
            1..8 => random.i64(-70_000..200_000),
            _ => random.i64(-200..900),
        });
        let choices = random.u64(..);
        let expected = step(&sqlite, choices, now).await;
        assert!(!expected.starts_with("Err"), "{expected}");
        assert_eq!(step(&postgres, choices, now).await, expected, "step {number} of seed {seed}");
    }
}

#[tokio::test]
async fn a_flood_of_traces_is_trimmed_and_pushes_out_no_busy_one() {
    on_both_stores(async |a, b| {
        let traced =
            |trace: &str| Charge { trace: Some(trace.into()), ..call("ada", "echo", START) };
        for trace in ["quiet", &long_text(), &long_text()] {
            a.charge(traced(trace)).await.unwrap();
        }
        for number in 0..2400 {
            b.charge(traced(&number.to_string())).await.unwrap();
        }
        assert_eq!(a.charge(traced("quiet")).await.unwrap().before.trace, 0);
        let busy = a.charge(traced(&long_text())).await.unwrap().before;
        assert_eq!((busy.trace, busy.sender_minute), (2, 2404));
    })
    .await;
}

#[tokio::test]
async fn one_round_trip_counts_or_refuses_a_free_call_and_checks_the_nodes_copies() {
    let url = new_database();
    let link = Link::to(&url);
    let (a, b) = (node(&url, "a"), node(link.url(), "b"));
    let charge = async |revision, spending_version| {
        let copies = Some(Copies { revision, spending_version, periods: periods(START) });
        let trips = link.round_trips();
        let charged = b.charge(Charge { copies, ..shared("ada", 2, START) }).await.unwrap();
        assert_eq!(link.round_trips() - trips, 1);
        charged
    };
    b.prepare().await.unwrap();
    let first = charge(b.revision(), 0).await;
    assert!(first.fits && first.before.newer_totals.is_none());

    let seen = b.revision();
    a.change(Change::Escalate("scope".into()), event("changed")).await.unwrap();
    let outdated = charge(seen, 0).await;
    assert!(outdated.before.is_outdated && !outdated.fits);

    b.catch_up().await.unwrap();
    a.spend(spend(9, None, START)).await.unwrap();
    let second = charge(b.revision(), 0).await;
    assert_eq!((second.fits, second.before.sender_minute), (true, 1));
    assert_eq!(second.before.newer_totals.unwrap().all.today, 9);

    let rows = || query(&url, "SELECT xmin, xmax, ctid FROM neuron_host.windows ORDER BY place");
    let before = rows();
    assert!(!charge(b.revision(), second.before.spending_version).await.fits);
    assert_eq!(rows(), before);
}

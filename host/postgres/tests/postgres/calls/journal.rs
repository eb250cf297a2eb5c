//! What a journal stores and gives back, alone and with all the others.

use std::time::Duration;

use futures_util::FutureExt;
use jiff::{SignedDuration, Timestamp};
use neuron_artifacts::link::Link;
use neuron_artifacts::postgres::new_database;
use neuron_core::{Digest, Effect, EffectClass, ErrorClass, Outcome};
use neuron_store::journal::{
    Annotation, DRY_RUN, Decision, Entry, Filter, InvocationId, MAX_TOUCHED_PER_CLASS, Parent,
    Record, Synapse, Totals, Usage,
};

use super::{Site, at, call, count, on_both_stores, sql};

pub fn full_record() -> Record {
    let paths = (0..300).map(|number| Effect::FsWrite(format!("/é \"{number}\"\0").into()));
    Record {
        duration: Duration::from_micros(2501),
        outcome: Outcome::Timeout,
        error_class: Some(ErrorClass::WallTime),
        input_hash: Some([1; 32]),
        usage: Usage {
            fuel: 1 << 40,
            cpu_us: 2,
            peak_memory_bytes: 3,
            output_bytes: 4,
            written_bytes: 5,
        },
        decision: Some(Decision { verdict: "allow", via: "rule", rule: Some("r'1".into()) }),
        effect_classes: vec![EffectClass::FsRead, EffectClass::Tool("llm".into())],
        touched: paths.clone().chain([Effect::Kv]).collect(),
        changed: Some(paths.collect()),
        caller: Some(Parent { invocation: InvocationId::new(at(0)), neuron: "outer".into() }),
        depth: 1,
        callees: vec!["inner".into(), "inner".into()],
        annotation: Annotation {
            goal_hash: Some([2; 32]),
            gap_pre: Some(0.1),
            ..Annotation::default()
        },
        ..call(at(1))
    }
}

#[test]
fn every_field_comes_back_and_can_be_amended() {
    on_both_stores(|site| {
        let (journal, mut record) = (site.journal("one"), full_record());
        let node = site.database.as_ref().map(|_| "node".to_owned());
        let agrees = |record: &Record| {
            let expected = Entry { node: node.clone(), ..record.entry() };
            assert_eq!(journal.find(record.id).unwrap(), Some(expected));
        };
        journal.record_blocking(&record).unwrap();
        agrees(&record);
        let change = journal.net_change(record.id).unwrap().unwrap();
        assert_eq!((change.total, change.listed.len()), (300, MAX_TOUCHED_PER_CLASS));

        let notes = Annotation {
            gap_post: Some(0.25),
            cost_micro_eur: Some(12_500),
            ..Annotation::default()
        };
        journal.annotate(record.id, &notes).unwrap();
        (record.annotation.gap_post, record.annotation.cost_micro_eur) = (Some(0.25), Some(12_500));
        (record.outcome, record.error_class, record.duration) =
            (Outcome::Success, None, Duration::from_secs(3));
        journal.conclude(&record).unwrap();
        agrees(&record);
        assert_eq!(
            journal.totals().unwrap(),
            Totals { calls: 1, successes: 1, last_invocation: Some(at(1)) }
        );

        for _ in 0..2 {
            journal.settle(record.id, Outcome::Denied, Some(ErrorClass::Approval)).unwrap();
        }
        (record.outcome, record.error_class) = (Outcome::Denied, Some(ErrorClass::Approval));
        record.decision.as_mut().unwrap().via = "approval";
        agrees(&record);
        assert_eq!(
            journal.totals().unwrap(),
            Totals { calls: 1, successes: 0, last_invocation: Some(at(1)) }
        );

        let absent = call(at(1));
        assert_eq!(journal.annotate(absent.id, &notes).unwrap_err().class, ErrorClass::NotFound);
        assert_eq!(site.journal("two").find(record.id).unwrap(), None);
        journal.conclude(&absent).unwrap();
        agrees(&absent);
        assert_eq!(journal.net_change(absent.id).unwrap(), None);
    });
}

#[test]
fn filters_and_pages_agree_with_a_plain_list() {
    on_both_stores(|site| {
        let (journal, mut random, mut records) =
            (site.journal("one"), fastrand::Rng::with_seed(6), Vec::new());
        for _ in 0..300 {
            let mut record =
                call(at(random.i64(0..40)) + SignedDuration::from_micros(random.i64(0..2)));
            (record.trace_id, record.sender) =
                (format!("T{}", random.u8(0..3)), random.u8(0..2).to_string());
            record.outcome = if random.bool() { Outcome::Success } else { Outcome::Error };
            record.digest = Digest([random.u8(0..2); 32]);
            record.decision =
                random.bool().then_some(Decision { verdict: DRY_RUN, via: "rule", rule: None });
            record.touched.extend(random.bool().then(|| Effect::FsWrite("/a".into())));
            journal.record_blocking(&record).unwrap();
            records.push(record);
        }
        records.sort_by_key(|record| record.id.started_at());
        for _ in 0..60 {
            let mut rarely = || random.u8(0..4) == 0;
            let set: [bool; 9] = std::array::from_fn(|_| rarely());
            let mut filter = Filter {
                trace: set[0].then(|| format!("T{}", random.u8(0..3))),
                sender: set[1].then(|| random.u8(0..3).to_string()),
                outcome: set[2].then_some(Outcome::Error),
                since: set[3].then(|| at(random.i64(0..20))),
                until: set[4].then(|| at(random.i64(20..40))),
                digest: set[5].then_some(Digest([1; 32])),
                without_dry_runs: set[6],
                only_writers: set[7],
                id_part: set[8].then(|| "A1".to_owned()),
                only_roots: random.bool(),
                limit: Some(37),
                before: None,
            };
            let matches = |record: &&Record| {
                filter.trace.as_ref().is_none_or(|trace| *trace == record.trace_id)
                    && filter.sender.as_ref().is_none_or(|sender| *sender == record.sender)
                    && filter.outcome.is_none_or(|outcome| outcome == record.outcome)
                    && filter.digest.is_none_or(|digest| digest == record.digest)
                    && (!filter.without_dry_runs || record.decision.is_none())
                    && (!filter.only_writers || !record.touched.is_empty())
                    && (filter.id_part.is_none() || record.id.to_string().contains("a1"))
                    && (filter.since.unwrap_or(at(0))..filter.until.unwrap_or(at(99)))
                        .contains(&record.id.started_at())
            };
            let expected = Vec::from_iter(records.iter().rev().filter(matches).map(|it| it.id));
            let mut found: Vec<InvocationId> = Vec::new();
            while let page @ [_, ..] = &journal.query(&filter).unwrap()[..] {
                found.extend(
                    page.iter().map(|it| it.invocation_id.parse::<InvocationId>().unwrap()),
                );
                filter.before = found.last().copied();
            }
            assert_eq!(found, expected, "{filter:?}");
        }
        let endless = Filter {
            since: Some(Timestamp::UNIX_EPOCH - SignedDuration::from_hours(70_000_000)),
            ..Filter::default()
        };
        assert_eq!(journal.query(&endless).unwrap().len(), 300);
        for text in ["T0\0", "' OR ''='", &"x".repeat(10_000)] {
            let filter = Filter { trace: Some(text.to_owned()), ..Filter::default() };
            assert_eq!(journal.query(&filter).unwrap(), []);
        }
    });
}

#[test]
fn calls_on_a_stopped_clock_are_all_scanned_counted_and_pruned() {
    on_both_stores(|site| {
        let journal = site.journal("one");
        for fuel in 0..2100 {
            let usage = Usage { fuel, ..Usage::default() };
            journal
                .record_blocking(&Record { usage, callees: vec!["gone".into()], ..call(at(0)) })
                .unwrap();
        }
        let decision = Some(Decision { verdict: DRY_RUN, via: "rule", rule: None });
        let dry_run = Record {
            decision,
            callees: vec!["kept".into()],
            sender: "ada".into(),
            ..call(at(7200))
        };
        journal.record_blocking(&dry_run).unwrap();
        for (sender, time) in
            [("ada", at(0)), ("ada", at(7200)), ("ada", at(7201)), ("bob", at(7200))]
        {
            journal.count_refusal(sender, ErrorClass::Policy, time).unwrap();
        }
        let mut fuels = Vec::new();
        let real = Filter { without_dry_runs: true, ..Filter::default() };
        journal.scan(&real, |sample| fuels.push(sample.usage.fuel)).unwrap();
        assert_eq!(fuels, Vec::from_iter((0..2100).rev()));
        let totals =
            |calls, successes, last_invocation| Totals { calls, successes, last_invocation };
        assert_eq!(journal.totals().unwrap(), totals(2104, 2100, Some(at(7200))));
        assert_eq!(journal.totals_by(Some("bob")).unwrap(), totals(1, 0, None));
        assert_eq!(journal.refusals(Some(at(7300))).unwrap(), [(ErrorClass::Policy, 3)]);

        assert_eq!(journal.prune(at(0)).unwrap(), 0);
        assert_eq!(journal.prune(at(7199)).unwrap(), 2100);
        assert_eq!(journal.totals().unwrap(), totals(3, 0, Some(at(7200))));
        assert_eq!(journal.totals_by(Some("owner")).unwrap(), Totals::default());
        let kept = Synapse { from: "one".into(), to: "kept".into(), uses: vec![at(7200)] };
        assert_eq!(site.registry.all_journals().synapses().unwrap(), [kept]);

        journal.count_refusal("ada", ErrorClass::Rate, at(400 * 86_400)).unwrap();
        assert_eq!(journal.refusals(None).unwrap(), [(ErrorClass::Rate, 1)]);
    });
}

#[test]
fn lookups_cover_every_neuron_but_not_a_removed_namesake() {
    on_both_stores(|site| {
        let record = |name, trace: &str, second, depth| {
            let record = Record { trace_id: trace.into(), depth, ..call(at(second)) };
            site.journal(name).record_blocking(&record).unwrap();
            record.id
        };
        let (old_journal, removed) = (site.journal("two"), record("two", "a", 500, 0));
        site.remove("two", "removed");
        site.install("two");
        old_journal.record_blocking(&call(at(501))).unwrap();
        assert_eq!(site.journal("two").totals().unwrap(), Totals::default());
        let (callee, _) = (record("two", "a", 1, 1), record("one", "a", 1, 0));
        for second in 2..60 {
            record("one", "long", second, 0);
        }

        let all = site.registry.all_journals();
        assert!(all.find(removed).unwrap().is_none());
        let (row, journal) = all.find(callee).unwrap().unwrap();
        assert_eq!((&*row.neuron, journal.find(callee).unwrap()), ("two", Some(row.entry.clone())));
        let neurons =
            |filter| Vec::from_iter(all.calls(&filter).unwrap().into_iter().map(|it| it.neuron));
        assert_eq!(
            neurons(Filter { trace: Some("a".into()), ..Filter::default() }),
            ["two", "one"]
        );
        assert_eq!(neurons(Filter { limit: Some(2), ..Filter::default() }), ["one", "one"]);

        let mut latest = all.latest_traces(2).unwrap();
        latest.sort();
        latest.dedup();
        assert_eq!(latest, [(at(1), "a".to_owned()), (at(59), "long".to_owned())]);
        let parts = all.trace_parts(&["a".to_owned()]).unwrap();
        let mut parts = Vec::from_iter(
            parts.iter().map(|(name, it)| (&**name, it.has_root, it.calls, it.successes)),
        );
        parts.sort_unstable();
        assert_eq!(parts, [("one", true, 1, 1), ("two", false, 1, 1)]);
    });
}

#[test]
fn a_purged_journal_takes_no_more_rows() {
    on_both_stores(|site| {
        let (journal, late) = (site.journal("one"), site.journal("one"));
        journal.record_blocking(&full_record()).unwrap();
        site.remove("one", "purged");
        assert_eq!(late.record_blocking(&full_record()).unwrap_err().class, ErrorClass::Conflict);
        for table in ["invocations", "co_activations", "journal_totals"] {
            assert!(site.database.iter().all(|database| count(database, table) == 0), "{table}");
        }
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_row_is_written_although_its_future_is_dropped() {
    on_both_stores(|site| {
        let (journal, record) = (site.journal("one"), call(at(0)));
        drop(journal.record(&record).now_or_never());
        while journal.find(record.id).unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(5));
        }
    });
}

#[test]
fn a_row_takes_one_round_trip_and_a_repeat_adds_none() {
    let link = Link::to(&new_database());
    let site = Site::new(Some(crate::connect(link.url())));
    let (journal, database) = (site.journal("one"), site.database.as_ref().unwrap());
    let both_kinds =
        || [call(at(0)), full_record()].map(|it| journal.record_blocking(&it).unwrap());
    both_kinds();
    let before = link.round_trips();
    both_kinds();
    assert_eq!(link.round_trips() - before, 2);

    let mut record = full_record();
    journal.record_blocking(&record).unwrap();
    record.outcome = Outcome::Error;
    journal.record_blocking(&record).unwrap();
    assert_eq!(journal.find(record.id).unwrap().unwrap().outcome, "error");
    assert_eq!([count(database, "invocations"), count(database, "co_activations")], [5, 9]);
}

#[test]
fn totals_stay_true_under_concurrent_calls_and_edits_by_hand() {
    let site = Site::new(Some(crate::connect(&new_database())));
    let journal = site.journal("one");
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                (0..50).for_each(|second| journal.record_blocking(&call(at(second))).unwrap())
            });
        }
    });
    sql(
        site.database.as_ref().unwrap(),
        "BEGIN; SET LOCAL search_path = public;
         DELETE FROM neuron_host.invocations WHERE position <= 100;
         UPDATE neuron_host.invocations SET outcome = 'error' WHERE position > 280; COMMIT",
    );
    assert_eq!(
        journal.totals().unwrap(),
        Totals { calls: 200, successes: 180, last_invocation: Some(at(49)) }
    );
}

//! Statistics, trust, search, the graph and traces.

use std::time::Duration;

use jiff::SignedDuration;
use neuron_core::{Effect, EffectClass, ErrorClass};
use neuron_registry::State;
use neuron_registry::journal::{Annotation, InvocationId, Parent};

use super::support::{Site, bundle, described, fail};

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-9, "{found} is not {expected}");
}

#[test]
fn stats_add_the_journal_up() {
    let site = Site::new();
    let capabilities =
        "[kv, 'fs-read:~/logs', 'fs-read:notes', 'http-write:*.example.com', 'http:example.org']";
    site.install(&described(
        "echo",
        1,
        &format!("purpose: a\nquotas: {{ ram_mb: 64 }}\ncapabilities: {capabilities}"),
    ));
    let empty = site.insight().stats("echo", None).unwrap();
    assert_eq!((empty.success_rate, empty.latency, empty.series.len()), (None, None, 0));

    let log = site.registry.workspace().home().join("logs/a.log");
    for number in 1..=100 {
        site.call_with("echo", |record| {
            record.duration = Duration::from_millis(number);
            record.usage.peak_memory_bytes = number << 18;
            if number % 4 == 0 {
                fail(record, ErrorClass::Trap);
            }
            if number == 3 {
                record.touched =
                    vec![Effect::FsRead(log.clone()), "http:api.example.com".parse().unwrap()];
            }
        });
        site.clock.advance(SignedDuration::from_mins(2));
    }
    let refused = site.call_with("echo", |record| {
        record.usage.fuel = 0;
        fail(record, ErrorClass::Policy);
    });
    let annotation = Annotation {
        gap_pre: Some(0.75),
        gap_post: Some(0.25),
        cost_micro_eur: Some(15_000),
        goal_hash: None,
    };
    site.registry.journal("echo").unwrap().annotate(refused, &annotation).unwrap();

    let stats = site.insight().stats("echo", None).unwrap();
    assert_eq!(
        (stats.calls, stats.successes, stats.error_classes["trap"], stats.outcomes["denied"]),
        (101, 75, 25, 1)
    );
    let latency = stats.latency.unwrap();
    assert_eq!(
        [latency.p50_ms, latency.p95_ms, latency.p99_ms, latency.max_ms, latency.mean_ms],
        [50.0, 95.0, 99.0, 100.0, 50.5]
    );
    let quota = |name| {
        stats
            .quotas
            .iter()
            .find(|used| used.quota == name)
            .map(|used| (used.peak, used.limit))
            .unwrap()
    };
    assert_eq!(quota("ram_mb"), (25.0, Some(64.0)));
    assert_eq!(quota("wall_time_s"), (0.1, Some(20.0)));
    assert_eq!(quota("max_invocations_per_hour"), (30.0, None));
    let mut unused: Vec<_> = stats.unused_capabilities.iter().map(ToString::to_string).collect();
    unused.sort();
    assert_eq!(unused, ["fs-read:notes", "http:example.org", "kv"]);
    assert_eq!((stats.utility.unwrap().mean, stats.cost_cents), (0.5, 1.5));
    assert_eq!((stats.bucket_seconds, stats.series.len(), stats.series[0].calls), (300, 41, 3));
    assert_eq!(stats.series.iter().map(|bucket| bucket.calls).sum::<u64>(), 101);

    let recent = site
        .insight()
        .stats("echo", Some(site.clock.now() - SignedDuration::from_mins(10)))
        .unwrap();
    assert_eq!(recent.calls, 6);
}

#[test]
fn trust_comes_from_one_digests_own_outcomes_and_decays() {
    let site = Site::with(&["echo"]);
    let call = |classes: &[EffectClass], failure: Option<ErrorClass>| {
        site.call_with("echo", |record| {
            record.effect_classes = classes.to_vec();
            failure.into_iter().for_each(|class| fail(record, class));
        })
    };
    for _ in 0..8 {
        call(&[EffectClass::FsRead, EffectClass::Kv], None);
    }
    call(&[EffectClass::Kv], Some(ErrorClass::Trap));
    call(&[EffectClass::Kv], Some(ErrorClass::Capability));
    call(&[EffectClass::FsRead], Some(ErrorClass::Approval));
    call(&[EffectClass::FsRead], Some(ErrorClass::Cancelled));

    let trust =
        || site.insight().trust("echo", site.registry.get("echo").unwrap().digest()).unwrap();
    assert_eq!((trust()[0].effect_class.clone(), trust()[0].samples), (EffectClass::FsRead, 8));
    assert_near(trust()[0].value, 8.0 / 10.0);
    assert_near(trust()[1].value, 8.0 / 12.0);
    site.pass_days(60);
    assert_near(trust()[0].value, 2.0 / 4.0);
    site.install(&bundle("echo", 2));
    assert!(trust().is_empty());
    assert!(site.insight().trust("absent", bundle("echo", 1).digest()).unwrap().is_empty());
}

#[test]
fn a_synapse_grows_with_use_and_fades_with_time() {
    let site = Site::with(&["caller", "end"]);
    let use_it = || site.call_with("caller", |record| record.callees = vec!["end".into()]);
    let weight = || site.insight().graph().unwrap().edges[0].weight;
    use_it();
    assert_near(weight(), 0.30);
    use_it();
    assert_near(weight(), 0.45);
    site.pass_days(10);
    let faded = 0.45 * (-0.18_f64).exp();
    assert_near(weight(), faded);
    use_it();
    assert_near(weight(), faded + 0.15);
    site.call_with("caller", |record| {
        record.callees = ["end", "end", "say\"hi", "end", "end"].map(String::from).into()
    });
    assert_near(weight(), 1.0);

    let graph = site.insight().graph().unwrap();
    assert_eq!((graph.edges.len(), graph.edges[0].uses, graph.nodes[2].state), (2, 7, None));
    assert!(graph.to_dot().contains(r#""caller" -> "say\"hi" [label="0.30""#));
    assert_eq!(
        graph.to_mermaid(),
        "flowchart LR\n  n0[\"caller\"]\n  n1[\"end\"]\n  n2([\"say#34;hi\"])\n  n0 -->|1.00| n1\n  n0 -->|0.30| n2\n"
    );
}

#[test]
fn search_ranks_by_words_and_then_by_track_record() {
    let site = Site::new();
    for (name, fields) in [
        ("flaky", "purpose: Parses a log and counts the errors\ntags: [logs]"),
        ("sound", "purpose: Parses a log and counts the errors\ntags: [logs]"),
        ("held", "purpose: Parses a log and counts the errors\ntags: [logs]"),
        ("mailer", "purpose: Sends the day's log by mail"),
        ("photos", "purpose: Sorts the pictures. 写真を整理する"),
    ] {
        site.install(&described(name, 1, fields));
    }
    site.fail("flaky");
    site.call("sound");
    site.call("mailer");
    site.call("mailer");
    site.set("held", State::Quarantined);
    let found = |text| {
        site.insight()
            .search(text, 10)
            .unwrap()
            .into_iter()
            .map(|found| found.status.name)
            .collect::<Vec<_>>()
    };
    assert_eq!(found("parsing the LOGS"), ["sound", "flaky", "mailer"]);
    assert_eq!(found("mail a log")[0], "mailer");
    assert_eq!(found("pict"), ["photos"]);
    assert_eq!(found("整理"), ["photos"]);
    assert!(found("weather").is_empty());
}

#[test]
fn a_trace_is_gathered_from_every_journal_for_one_sender() {
    let site = Site::with(&["outer", "inner"]);
    let outer = InvocationId::new(site.clock.now());
    let inner = site.call_with("inner", |record| {
        record.caller = Some(Parent { invocation: outer, neuron: "outer".into() });
        record.depth = 1;
    });
    site.call_with("outer", |record| record.id = outer);
    site.call_with("outer", |record| record.sender = "guest".into());
    site.call_with("outer", |record| record.trace_id = "another".into());

    let calls = site.insight().trace("trace", Some("owner")).unwrap();
    assert_eq!(
        calls.iter().map(|call| call.neuron.as_str()).collect::<Vec<_>>(),
        ["outer", "inner"]
    );
    assert_eq!(calls[1].entry.parent_id, Some(outer.to_string()));
    assert_eq!(site.insight().trace("trace", None).unwrap().len(), 3);
    let latest = neuron_registry::journal::Filter { limit: Some(1), ..Default::default() };
    assert_eq!(site.insight().calls(&latest).unwrap().len(), 1);
    assert_eq!(site.insight().find_invocation(inner).unwrap().unwrap().neuron, "inner");
    assert!(site.insight().find_invocation(InvocationId::new(site.clock.now())).unwrap().is_none());
}

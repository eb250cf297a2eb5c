//! What a journal stores and gives back.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use neuron_core::{Digest, Effect, EffectClass, ErrorClass, Outcome};
use neuron_store::journal::{
    Annotation, Decision, FILE_NAME, Filter, InvocationId, Journal, JournalFile, Keeper,
    MAX_TOUCHED_PER_CLASS, Parent, Record, Synapse, Usage,
};
use rusqlite::Connection;
use serde_json::json;

/// Remembers the files that were set aside.
#[derive(Clone, Default)]
pub struct Witness(pub Arc<Mutex<Vec<PathBuf>>>);

impl Keeper for Witness {
    fn set_aside(&self, kept_at: &Path, _: &str) {
        self.0.lock().unwrap().push(kept_at.to_owned());
    }

    fn locate(&self, original: &Path) -> Option<PathBuf> {
        Some(original.to_owned())
    }
}

pub fn open(dir: &Path) -> Journal {
    Journal::new(dir, Witness::default())
}

pub fn at(second: i64) -> Timestamp {
    "2030-01-01T00:00:00.000123Z".parse::<Timestamp>().unwrap() + SignedDuration::from_secs(second)
}

pub fn call(started_at: Timestamp) -> Record {
    Record::new(
        InvocationId::new(started_at),
        "trace".into(),
        "owner".into(),
        "1.0.0".into(),
        Digest([7; 32]),
    )
}

#[test]
fn every_field_comes_back_and_any_client_can_read_it() {
    let dir = tempfile::tempdir().unwrap();
    let journal = open(dir.path());
    let parent = InvocationId::new(at(0));
    let record = Record {
        duration: Duration::from_micros(2500),
        outcome: Outcome::Timeout,
        error_class: Some(ErrorClass::WallTime),
        input_hash: Some([1; 32]),
        usage: Usage {
            fuel: 1,
            cpu_us: 2,
            peak_memory_bytes: 3,
            output_bytes: 4,
            written_bytes: 5,
        },
        decision: Some(Decision { verdict: "allow", via: "rule", rule: Some("r1".into()) }),
        effect_classes: vec![EffectClass::FsRead, EffectClass::Tool("llm".into())],
        touched: vec![Effect::FsRead("/a \"b\"".into()), Effect::Kv],
        caller: Some(Parent { invocation: parent, neuron: "outer".into() }),
        depth: 1,
        callees: vec!["inner".into()],
        annotation: Annotation {
            goal_hash: Some([2; 32]),
            gap_pre: Some(1.0),
            ..Annotation::default()
        },
        ..call(at(1))
    };
    journal.record_blocking(&record).unwrap();
    let later =
        Annotation { gap_post: Some(0.25), cost_micro_eur: Some(12_500), ..Annotation::default() };
    journal.annotate(record.id, &later).unwrap();

    assert_eq!(
        json!(journal.find(record.id.to_string().parse().unwrap()).unwrap()),
        json!({
            "invocation_id": record.id, "trace_id": "trace", "started_at": "2030-01-01T00:00:01.000123Z",
            "duration_ms": 2.5, "outcome": "timeout", "error_class": "wall_time",
            "input_hash": "01".repeat(32), "goal_hash": "02".repeat(32),
            "gap_pre": 1.0, "gap_post": 0.25, "utility": 0.75, "cost_cents": 1.25,
            "sender": "owner", "version": "1.0.0", "digest": "07".repeat(32),
            "usage": { "fuel": 1, "cpu_us": 2, "peak_memory_bytes": 3, "output_bytes": 4, "written_bytes": 5 },
            "verdict": "allow", "via": "rule", "rule": "r1",
            "depth": 1, "parent_id": parent, "parent_neuron": "outer",
            "effect_classes": ["fs-read", "tool:llm"], "touched": ["fs-read:/a \"b\"", "kv"], "touched_omitted": 0,
        })
    );
    let client = Connection::open(dir.path().join(FILE_NAME)).unwrap();
    let text = |sql| client.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap();
    assert_eq!(
        text("SELECT datetime(started_at) || ' ' || duration_ms FROM invocations"),
        "2030-01-01 00:00:01 2"
    );
    assert_eq!(
        text("SELECT group_concat(direction || ' ' || peer_name) FROM co_activations"),
        "called_by outer,calls inner"
    );

    journal.set_outcome(record.id, Outcome::Denied, Some(ErrorClass::Policy)).unwrap();
    assert_eq!(text("SELECT outcome || error_class || via FROM invocations"), "deniedpolicyrule");
    journal.settle(record.id, Outcome::Success, None).unwrap();
    assert_eq!(text("SELECT outcome FROM invocations WHERE error_class IS NULL"), "success");
    assert_eq!(journal.annotate(parent, &later).unwrap_err().class, ErrorClass::NotFound);
    let endless = Annotation { gap_pre: Some(f64::NAN), ..later };
    assert_eq!(journal.annotate(record.id, &endless).unwrap_err().class, ErrorClass::Usage);
}

#[test]
fn calls_on_a_stopped_clock_are_all_kept_and_pruned_together() {
    let dir = tempfile::tempdir().unwrap();
    let journal = open(dir.path());
    let records: Vec<_> =
        (0..2500).map(|_| Record { callees: vec!["inner".into()], ..call(at(0)) }).collect();
    records.iter().try_for_each(|record| journal.record_blocking(record)).unwrap();
    journal.record_blocking(&Record { callees: vec!["kept".into()], ..call(at(1)) }).unwrap();
    assert!(records.iter().step_by(499).all(|record| journal.find(record.id).unwrap().is_some()));

    assert_eq!(journal.prune(at(0)).unwrap(), 0);
    assert_eq!(journal.prune(at(1)).unwrap(), 2500);
    let totals = journal.totals().unwrap();
    assert_eq!((totals.calls, totals.last_invocation), (1, Some(at(1))));
    let synapses = JournalFile::new(dir.path(), Witness::default()).synapses("outer").unwrap();
    assert_eq!(synapses, [Synapse { from: "outer".into(), to: "kept".into(), uses: vec![at(1)] }]);
    journal.close();
    assert!(dir.path().join(FILE_NAME).metadata().unwrap().len() < 30_000);
}

#[test]
fn many_touched_paths_do_not_crowd_out_other_effects() {
    let dir = tempfile::tempdir().unwrap();
    let journal = open(dir.path());
    let paths =
        (0..MAX_TOUCHED_PER_CLASS + 5).map(|number| Effect::FsRead(format!("/{number}").into()));
    let record = Record { touched: paths.chain([Effect::Kv]).collect(), ..call(at(0)) };
    journal.record_blocking(&record).unwrap();
    let entry = journal.find(record.id).unwrap().unwrap();
    assert_eq!((entry.touched.last().unwrap().as_str(), entry.touched_omitted), ("kv", 5));
}

#[test]
fn rows_that_another_client_adds_or_edits_count_by_their_own_times() {
    let dir = tempfile::tempdir().unwrap();
    let journal = open(dir.path());
    let own = call(at(0));
    journal.record_blocking(&own).unwrap();
    let client = Connection::open(dir.path().join(FILE_NAME)).unwrap();
    let edits = "UPDATE invocations SET started_at = '2020-01-01 00:00:00';
        INSERT INTO invocations (invocation_id, trace_id, started_at, duration_ms, outcome) VALUES
            ('late', 't', '2031-01-01T02:00:00+02:00', 7, 'success'),
            ('early', 't', '2021-01-01 00:00:00', 9, 'error');";
    client.execute_batch(edits).unwrap();

    let cut: Timestamp = "2025-01-01T00:00:00Z".parse().unwrap();
    let late: Timestamp = "2031-01-01T00:00:00Z".parse().unwrap();
    let recent = Filter { since: Some(cut), ..Filter::default() };
    let entries = journal.query(&recent).unwrap();
    let found: Vec<_> = entries.iter().map(|row| (row.started_at, row.duration_ms)).collect();
    assert_eq!(found, [(late, 7.0)]);
    let mut samples = Vec::new();
    journal.scan(&recent, |row| samples.push((row.started_at, row.duration_us))).unwrap();
    assert_eq!(samples, [(late, 7000)]);
    assert_eq!(journal.totals().unwrap().last_invocation, Some(late));
    assert!(journal.find(own.id).unwrap().is_some());

    assert_eq!(journal.prune(cut).unwrap(), 2);
    assert_eq!(journal.query(&Filter::default()).unwrap(), entries);
}

//! Journals, traces, undo and replay.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use neuron_host::journal::InvocationId;
use serde_json::json;

use super::{append, assert_holds, column, steps, text};
use crate::harness::World;

/// Journals calls of echo, one an hour going back from half an hour ago.
fn backfill(world: &World, calls: i64) {
    let echo = world.host().registry().get("echo").unwrap();
    let now = Timestamp::now();
    for hour in 0..calls {
        let id = InvocationId::new(now - SignedDuration::from_mins(30 + 60 * hour));
        echo.journal().record_blocking(&echo.record(id, "old", "owner")).unwrap();
    }
}

#[test]
fn the_journal_is_filtered_by_trace_outcome_and_sender() {
    let world = World::new();
    world.install_probe("probe", "");
    world.succeeds(&["invoke", "probe", "--trace", "one", "--sender", "bot"]);
    let failing = steps(json!([{ "op": "fail", "message": "no" }]));
    world.fails(&["invoke", "probe", "--trace", "two", "--input", &failing], 1, "neuron");
    for (flags, traces) in [
        (&[][..], &["two", "one"][..]),
        (&["--trace", "one"], &["one"]),
        (&["--outcome", "error"], &["two"]),
        (&["--sender", "bot"], &["one"]),
        (&["--limit", "1"], &["two"]),
        (&["--limit", "0"], &[]),
    ] {
        let rows = world.succeeds(&[&["journal", "probe"], flags].concat());
        assert_eq!(column(&rows, "trace_id"), traces, "{flags:?}");
    }
    assert_holds(world.shows(&["journal", "probe"]), &["OUTCOME", "error (neuron)"]);
}

#[test]
fn times_are_ages_local_times_or_instants() {
    let world = World::new();
    world.install_echo();
    backfill(&world, 72);
    let count = |flags: &[&str]| {
        let mut command = world.command(&[&["journal", "echo", "--json"], flags].concat());
        text(&command.env("TZ", "XXX-9").output().unwrap().stdout).matches("invocation_id").count()
    };
    let instant = Timestamp::now() - SignedDuration::from_hours(5);
    let local = (instant + SignedDuration::from_hours(9)).strftime("%Y-%m-%d %H:%M").to_string();

    assert_eq!(count(&["--since", "2h"]), 2);
    assert_eq!(count(&["--since", "2d", "--until", "1 day ago"]), 24);
    assert_eq!(count(&["--since", &instant.to_string()]), 5);
    assert_eq!(count(&["--since", &local]), 5);
    assert_eq!(count(&["--until", "2001-01-31"]), 0);
    assert_eq!(world.succeeds(&["journal", "echo", "--prune-before", "1d"])["pruned"], 48);
    assert_eq!(count(&[]), 24);
}

#[test]
fn a_long_journal_is_whole_as_json_and_cut_short_for_people() {
    let world = World::new();
    world.install_echo();
    backfill(&world, 5003);
    for (flags, expected) in [(&[][..], 5003), (&["-n", "5000"], 5000)] {
        let rows = world.succeeds(&[&["journal", "echo"], flags].concat());
        let ids = column(&rows, "invocation_id");
        assert_eq!((ids.len(), HashSet::<&&str>::from_iter(&ids).len()), (expected, expected));
    }
    let plain = world.cli(&["journal", "echo"]);
    assert_eq!(text(&plain.stdout).lines().count(), 51);
    assert_holds(text(&plain.stderr), &["--limit"]);
}

#[test]
fn notes_are_attached_with_the_call_or_later() {
    let world = World::new();
    world.install_echo();
    let called =
        world.succeeds(&["invoke", "echo", "--goal", "g", "--gap-pre", "1", "--cost", "0.25"]);
    let id = called["invocation_id"].as_str().unwrap();
    world.fails(&["annotate", id], 2, "usage");
    world.fails(&["annotate", id, "--cost", "-1"], 2, "usage");
    world.succeeds(&["annotate", id, "--gap-post", "-0.5"]);

    let row = &world.succeeds(&["journal", "echo"])[0];
    assert_eq!((&row["utility"], &row["cost_cents"]), (&json!(1.5), &json!(25.0)));
    assert!(row["goal_hash"].is_string());
    assert_eq!(world.succeeds(&["budget"])["spent_today_eur"], 0.25);
}

#[test]
fn nested_calls_show_in_the_trace_and_the_graph() {
    let world = World::new();
    world.install_echo();
    world.install_probe("caller", "may_call: [echo]\ncapabilities: ['fs-write:.']");
    let path = world.path("workspace/files/a");
    let input = steps(json!([
        { "op": "write", "path": path, "text": "a" },
        { "op": "call", "name": "echo", "input": {} },
    ]));
    world.succeeds(&["invoke", "caller", "--input", &input, "--trace", "t"]);

    let calls = world.succeeds(&["trace", "t"]);
    assert_eq!(column(&calls, "neuron"), ["caller", "echo"]);
    assert_eq!(calls[0]["touched"], json!([format!("fs-write:{}", path.display())]));
    assert_eq!(calls[1]["touched"], json!([]));
    assert_eq!(column(&world.succeeds(&["graph"])["edges"], "to"), ["echo"]);
    for (format, part) in
        [("table", "0.30"), ("json", "\"edges\""), ("dot", "digraph"), ("mermaid", "-->")]
    {
        assert_holds(world.shows(&["graph", "--format", format]), &[part]);
    }
}

#[test]
fn undo_restores_the_senders_own_call() {
    let world = World::new();
    world.install_scribe();
    let called = world.succeeds(&["invoke", "scribe", "--input", &append(), "--allow", "fs-write"]);
    let id = called["invocation_id"].as_str().unwrap();
    world.fails(&["undo", id, "--sender", "bot"], 2, "not_found");

    assert_eq!(world.succeeds(&["undo", id])["paths"], json!([world.path("home/notes/tally")]));
    assert_eq!(world.tally(), "first\n");
}

#[test]
fn a_recorded_call_is_replayed_and_becomes_a_birth_test() {
    let world = World::new();
    let path = world.write("workspace/files/a.txt", "joined\u{200d}\r\n");
    world.install_probe("reader", "capabilities: ['fs-read:.']");
    let input = steps(json!([{ "op": "read", "path": path }]));
    let called = world.succeeds(&["invoke", "reader", "--input", &input, "--record"]);
    let id = called["invocation_id"].as_str().unwrap();
    std::fs::remove_file(path).unwrap();

    let replay = world.succeeds(&["replay", id]);
    assert_eq!((&replay["value"], &replay["same_fuel"]), (&called["value"], &json!(true)));
    let echo = neuron_artifacts::ECHO.dir().to_str().unwrap();
    assert_eq!(world.succeeds(&["replay", id, "--against", echo])["same_result"], false);

    world.write("home/reader/birth.yaml", world.shows(&["replay", id, "--as-test"]));
    assert_holds(&world.succeeds(&["test", "reader"])["tests"][0]["name"], &[id]);
}

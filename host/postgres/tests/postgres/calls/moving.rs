//! Journals, kv and recordings are the same after a move.

use std::fs;
use std::sync::Arc;

use neuron_artifacts::postgres::new_database;
use neuron_core::{Clock, ErrorClass};
use neuron_postgres::Source;
use neuron_registry::Registry;
use neuron_store::AuditEvent;
use neuron_store::journal::{Entry, FILE_NAME, Filter, InvocationId};
use neuron_store::recordings::Shelf;

use super::journal::full_record;
use super::recordings::recording;
use super::{Site, at, call, count};

fn source(site: &Site) -> Source {
    let registry = Arc::new(Registry::new(site.workspace.clone(), Clock::system()));
    Source {
        workspace: site.workspace.clone(),
        registry,
        node: "first".into(),
        entry: AuditEvent::new("store.moved", Clock::system().now()),
    }
}

#[test]
fn everything_reads_the_same_after_a_move() {
    let (mut site, record) = (Site::new(None), full_record());
    site.journal("two").record_blocking(&call(at(0))).unwrap();
    site.set("two", "k", "0").unwrap();
    site.remove("two", "removed");
    site.install("two");
    let journal = site.journal("one");
    (0..1100).for_each(|number| journal.record_blocking(&call(at(number / 7))).unwrap());
    journal.record_blocking(&record).unwrap();
    journal.count_refusal("ada", ErrorClass::Policy, at(0)).unwrap();
    site.set("one", "k\0", &"1".repeat(60_000)).unwrap();
    let (shelves, id) = ([Shelf::Requested, Shelf::Recent(7)], InvocationId::new(at(0)));
    shelves.iter().for_each(|shelf| site.recordings().save(*shelf, id, recording(5)).unwrap());
    let contents = |site: &Site| {
        let journal = site.journal("one");
        let rows = journal.query(&Filter::default()).unwrap().into_iter();
        (
            Vec::from_iter(rows.map(|entry| Entry { node: None, ..entry })),
            (
                journal.totals().unwrap(),
                journal.refusals(None).unwrap(),
                journal.net_change(record.id).unwrap(),
            ),
            (site.get("one", "k\0"), site.get("two", "k"), site.journal("two").totals().unwrap()),
            site.set("two", "large", &"1".repeat(60_000)).unwrap_err().class,
            shelves.map(|shelf| site.recordings().load(shelf, id).unwrap()),
        )
    };
    let before = contents(&site);

    let database = crate::connect(&new_database());
    let moved = database.import(source(&site)).unwrap();
    let stored = |what| moved.iter().find(|it| it.what == what).unwrap().stored;
    assert_eq!(
        ["journal rows", "co-activations", "kv values", "recordings"].map(stored),
        [1102, 3, 2, 2]
    );
    assert_eq!(count(&database, "invocations WHERE node_id = 'first'"), 1102);
    assert_eq!(count(&database, "retired_stores WHERE storage = 'two'"), 1);
    site.database = Some(database);
    assert!(contents(&site) == before);
}

#[test]
fn a_damaged_journal_stops_the_move_and_stays_where_it_is() {
    let (site, database) = (Site::new(None), crate::connect(&new_database()));
    site.journal("one").record_blocking(&call(at(0))).unwrap();
    let damaged = site.workspace.neurons().join("two").join(FILE_NAME);
    fs::write(&damaged, [7; 4096]).unwrap();
    let error = database.import(source(&site)).unwrap_err();
    assert!(error.message.contains("two/journal.sqlite"), "{error}");
    assert_eq!((fs::read(damaged).unwrap(), count(&database, "invocations")), (vec![7; 4096], 0));
}

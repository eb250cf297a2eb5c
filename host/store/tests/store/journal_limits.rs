//! A journal's limit for each sender.

use std::ops::Range;
use std::path::{Path, PathBuf};

use neuron_core::Effect;
use neuron_store::journal::{FILE_NAME, Filter, Journal, Keeper, Record};
use rusqlite::Connection;

use crate::journal::{at, call, open};

const LIMIT: u64 = 512 << 10;

struct SmallLimit;

impl Keeper for SmallLimit {
    fn set_aside(&self, _: &Path, reason: &str) {
        panic!("{reason}");
    }

    fn locate(&self, original: &Path) -> Option<PathBuf> {
        Some(original.to_owned())
    }

    fn bytes_per_sender(&self) -> u64 {
        LIMIT
    }
}

/// Records a call of about 8 KiB at each second.
fn fill(journal: &Journal, sender: &str, seconds: Range<i64>) {
    for second in seconds {
        let record = Record {
            sender: sender.into(),
            touched: vec![Effect::FsRead("/a".repeat(4000).into())],
            callees: vec!["inner".into()],
            ..call(at(second))
        };
        journal.record_blocking(&record).unwrap();
    }
}

/// The same from one short-lived process after another.
fn fill_in_turns(dir: &Path, sender: &str, seconds: Range<i64>) {
    for second in seconds.step_by(4) {
        fill(&Journal::new(dir, SmallLimit), sender, second..second + 4);
    }
}

/// The seconds of a sender's calls, the oldest first.
fn kept(dir: &Path, sender: &str) -> Vec<i64> {
    let rows = open(dir).query(&Filter { sender: Some(sender.into()), ..Filter::default() });
    rows.unwrap().iter().rev().map(|row| row.started_at.duration_since(at(0)).as_secs()).collect()
}

#[test]
fn a_flood_drops_its_senders_oldest_rows_and_nobody_elses() {
    let dir = tempfile::tempdir().unwrap();
    fill_in_turns(dir.path(), "bob", 0..8);
    fill_in_turns(dir.path(), "ada", 8..400);

    assert_eq!(kept(dir.path(), "bob"), Vec::from_iter(0..8));
    let flooded = kept(dir.path(), "ada");
    assert!((55..80).contains(&flooded.len()), "{}", flooded.len());
    assert_eq!(flooded, Vec::from_iter(400 - flooded.len() as i64..400));
    let journal = open(dir.path());
    journal.close();
    assert!(dir.path().join(FILE_NAME).metadata().unwrap().len() < 2 * LIMIT);
    let count = "SELECT count(*) FROM co_activations";
    let linked: u32 = Connection::open(dir.path().join(FILE_NAME))
        .unwrap()
        .query_row(count, [], |row| row.get(0))
        .unwrap();
    assert_eq!(linked as usize, 8 + flooded.len());
}

#[test]
fn a_host_that_keeps_the_journal_open_applies_the_limit_too() {
    let dir = tempfile::tempdir().unwrap();
    let journal = Journal::new(dir.path(), SmallLimit);
    fill_in_turns(dir.path(), "ada", 0..40);
    fill(&journal, "ada", 40..1040);
    journal.close();
    let kept = kept(dir.path(), "ada");
    assert!(kept[0] > 300 && kept.last() == Some(&1039), "{kept:?}");
}

#[test]
fn a_journal_that_was_already_larger_loses_nothing_by_being_used_and_grows_no_further() {
    let dir = tempfile::tempdir().unwrap();
    fill(&open(dir.path()), "ada", 0..200);
    fill(&Journal::new(dir.path(), SmallLimit), "ada", 200..201);
    fill_in_turns(dir.path(), "bob", 300..500);
    assert_eq!(kept(dir.path(), "ada"), Vec::from_iter(0..201));

    fill_in_turns(dir.path(), "ada", 500..600);
    assert!((201..220).contains(&kept(dir.path(), "ada").len()));
}

#[test]
fn long_paths_cannot_make_one_row_huge() {
    let dir = tempfile::tempdir().unwrap();
    let journal = open(dir.path());
    let touched = vec![Effect::FsRead("/a".repeat(2000).into()); 200];
    let record = Record { touched, ..call(at(0)) };
    journal.record_blocking(&record).unwrap();
    let row = journal.find(record.id).unwrap().unwrap();
    assert_eq!((row.touched.len(), row.touched_omitted), (16, 184));
}

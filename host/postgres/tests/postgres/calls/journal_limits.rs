//! The limit on one sender's rows in one journal.

use std::path::{Path, PathBuf};

use neuron_core::Effect;
use neuron_postgres::PostgresJournals;
use neuron_store::journal::{Filter, Journal, JournalDatabase, Keeper, Record};

use super::{Site, at, call, on_both_stores};

const LIMIT: u64 = 1 << 20;
const ROW_BYTES: u64 = 10_000;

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

/// The journal as a new process opens it.
fn open(site: &Site) -> Journal {
    match &site.database {
        Some(database) => PostgresJournals::new(database.clone(), "node")
            .with_bytes_per_sender(LIMIT)
            .journal("one", &site.kv_id("one")),
        None => Journal::new(&site.workspace.neurons().join("one"), SmallLimit),
    }
}

#[test]
fn a_sender_past_the_limit_loses_its_own_oldest_rows_and_nobody_elses() {
    on_both_stores(|site| {
        let touched = vec![Effect::FsRead(format!("/{}", "x".repeat(ROW_BYTES as usize)).into())];
        let record = |sender: &str, second| Record {
            sender: sender.into(),
            touched: touched.clone(),
            callees: vec![sender.into()],
            ..call(at(second))
        };
        open(site).record_blocking(&record("quiet", 0)).unwrap();
        for first in (1..300).step_by(4) {
            let journal = open(site);
            (first..first + 4)
                .for_each(|second| journal.record_blocking(&record("busy", second)).unwrap());
        }
        let of = |sender: &str| {
            open(site).query(&Filter { sender: Some(sender.into()), ..Filter::default() }).unwrap()
        };
        let kept = Vec::from_iter(of("busy").iter().rev().map(|entry| entry.started_at));
        let bytes = kept.len() as u64 * ROW_BYTES;
        assert!((LIMIT * 9 / 10..LIMIT * 5 / 4).contains(&bytes), "{bytes}");
        assert_eq!(kept, Vec::from_iter((301 - kept.len() as i64..301).map(at)));
        assert_eq!(of("quiet").len(), 1);
        assert_eq!(open(site).totals().unwrap().calls, kept.len() as u64 + 1);
        let synapses = site.registry.all_journals().synapses().unwrap();
        assert_eq!(Vec::from_iter(synapses.into_iter().map(|it| it.uses)), [kept, vec![at(0)]]);
    });
}

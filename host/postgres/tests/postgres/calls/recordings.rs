//! Which recordings are kept.

use neuron_postgres::PostgresRecordings;
use neuron_store::journal::InvocationId;
use neuron_store::recordings::{RecordingFiles, RecordingStore, Shelf, StoredRecording};

use super::{Site, at, on_both_stores};

impl Site {
    pub(super) fn recordings(&self) -> Box<dyn RecordingStore> {
        match &self.database {
            Some(database) => Box::new(PostgresRecordings(database.clone())),
            None => Box::new(RecordingFiles::new(self.workspace.state())),
        }
    }
}

pub fn recording(tape_bytes: usize) -> StoredRecording {
    StoredRecording { description: b"{\"a\": \"\xff\"}".to_vec(), tape: vec![0; tape_bytes] }
}

fn save(store: &dyn RecordingStore, shelf: Shelf, second: i64, tape_bytes: usize) -> InvocationId {
    let id = InvocationId::new(at(second));
    store.save(shelf, id, recording(tape_bytes)).unwrap();
    id
}

#[test]
fn each_shelf_keeps_its_latest_and_only_recent_runs_expire() {
    on_both_stores(|site| {
        let store = site.recordings();
        let fill = |shelf, count| {
            (shelf, Vec::from_iter((0..count).map(|second| save(&*store, shelf, second, 3))))
        };
        let shelves = [
            fill(Shelf::Recent(1), 2),
            fill(Shelf::Recent(u64::MAX), 23),
            fill(Shelf::Requested, 202),
        ];
        let first_kept = || {
            shelves.each_ref().map(|(shelf, ids)| {
                ids.iter().position(|id| store.load(*shelf, *id).unwrap().is_some())
            })
        };
        assert_eq!(first_kept(), [Some(0), Some(3), Some(2)]);
        assert_eq!(store.load(Shelf::Recent(1), shelves[0].1[0]).unwrap(), Some(recording(3)));
        assert_eq!(store.load(Shelf::Recent(2), shelves[0].1[0]).unwrap(), None);
        store.expire(at(10)).unwrap();
        assert_eq!(first_kept(), [None, Some(10), Some(2)]);
        save(&*store, Shelf::Recent(u64::MAX), 24 * 3600 + 15, 3);
        assert_eq!(first_kept(), [None, Some(15), Some(2)]);
    });
}

#[test]
fn a_senders_recent_runs_have_a_limit_in_bytes() {
    on_both_stores(|site| {
        let (store, shelf) = (site.recordings(), Shelf::Recent(1));
        let ids = Vec::from_iter((0..5).map(|second| save(&*store, shelf, second, 26 << 20)));
        assert_eq!(
            [0, 1].map(|index| store.load(shelf, ids[index]).unwrap().is_some()),
            [false, true]
        );
    });
}

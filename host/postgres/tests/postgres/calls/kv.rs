//! The kv store: privacy, conflicts and limits.

use neuron_artifacts::postgres::new_database;
use neuron_core::{Error, ErrorClass, Result};
use neuron_files::{SharedAttachments, Verdict};
use neuron_postgres::PostgresKv;
use neuron_store::{Kv, KvStore, KvTransaction};

use super::{Site, count, on_both_stores};

const BYTES_PER_SENDER: u64 = 100_000;

impl Site {
    fn files_kv(&self) -> Kv {
        Kv::new(self.workspace.neurons()).with_bytes_per_sender(BYTES_PER_SENDER)
    }

    fn shared_kv(&self, node: &str) -> Option<PostgresKv> {
        Some(PostgresKv::new(self.database.clone()?, node).with_bytes_per_sender(BYTES_PER_SENDER))
    }

    pub(super) fn kv(&self) -> Box<dyn KvStore> {
        match self.shared_kv("node") {
            Some(shared) => Box::new(shared),
            None => Box::new(self.files_kv()),
        }
    }

    pub(super) fn begin(&self, sender: &str) -> KvTransaction {
        let mut call = KvTransaction::new(sender);
        ["one", "two"].iter().for_each(|name| call.bind(name, &self.kv_id(name)));
        call
    }

    /// Commits as a ledger does, and returns the inverse.
    pub(super) fn commit(&self, call: &KvTransaction) -> Result<KvTransaction> {
        let Some(shared) = self.shared_kv("node") else {
            let inverse = self.files_kv().check(call)?;
            return self.files_kv().apply(call).map(|()| inverse);
        };
        match shared.commit(&fastrand::u64(..).to_string(), &call.encode(), Some(""))? {
            Verdict::Applied { inverse } => KvTransaction::decode(&inverse.unwrap()),
            Verdict::Refused(error) => Err(error),
        }
    }

    pub(super) fn set(&self, neuron: &str, key: &str, json: &str) -> Result<KvTransaction> {
        let mut call = self.begin("ann");
        call.set(neuron, key, json)?;
        self.commit(&call)
    }

    pub(super) fn get(&self, neuron: &str, key: &str) -> Option<String> {
        self.kv().get(&mut self.begin("ann"), neuron, key).unwrap()
    }
}

#[test]
fn values_come_back_exactly_and_are_private_to_neuron_and_sender() {
    on_both_stores(|site| {
        let value = r#"{"z": 1.0, "a": ["\u0000", "é", 1e400]} "#;
        for key in ["k\0ey", "", "'\\", &"é".repeat(512)] {
            site.set("one", key, value).unwrap();
            assert_eq!(site.get("one", key).as_deref(), Some(value));
            assert_eq!(site.get("two", key), None);
            assert_eq!(site.kv().get(&mut site.begin("bob"), "one", key).unwrap(), None);
        }
        assert_eq!(site.get("one", "k"), None);
    });
}

#[test]
fn a_key_that_changed_after_it_was_read_is_a_conflict_for_every_store_of_the_call() {
    on_both_stores(|site| {
        for theirs in ["\"é\"", "2"] {
            let mut call = site.begin("ann");
            site.kv().get(&mut call, "two", "k").unwrap();
            site.kv().get(&mut call, "two", "absent").unwrap();
            call.set("one", "k", "9").unwrap();
            site.set("two", "unrelated", theirs).unwrap();
            site.kv().check(&call).unwrap();
            site.set("two", "k", theirs).unwrap();
            assert_eq!(site.commit(&call).unwrap_err().class, ErrorClass::Conflict);
            assert_eq!(site.get("one", "k"), None);
        }
    });
}

#[test]
fn the_inverse_restores_only_what_is_unchanged() {
    on_both_stores(|site| {
        let (first, second) =
            (site.set("one", "k", "1").unwrap(), site.set("one", "k", "2").unwrap());
        assert_eq!(site.commit(&first).unwrap_err().class, ErrorClass::Conflict);
        site.commit(&second).unwrap();

        let mut call = site.begin("ann");
        call.delete("one", "k").unwrap();
        (0..3000).for_each(|number| call.set("two", &number.to_string(), "0").unwrap());
        let third = site.commit(&call).unwrap();
        assert_eq!([site.get("one", "k"), site.get("two", "2999")], [None, Some("0".into())]);
        site.commit(&third).unwrap();
        site.commit(&first).unwrap();
        assert_eq!([site.get("one", "k"), site.get("two", "2999")], [None, None]);
    });
}

#[test]
fn a_removed_neuron_takes_no_writes_and_its_successor_starts_empty() {
    on_both_stores(|site| {
        let (inverse, mut late) = (site.set("one", "k", "1").unwrap(), site.begin("ann"));
        site.remove("one", "removed");
        site.install("one");
        assert_eq!(site.get("one", "k"), None);
        site.set("one", "k", "1").unwrap();
        assert_eq!(site.kv().get(&mut late, "one", "k").unwrap_err().class, ErrorClass::Conflict);
        late.set("one", "k", "2").unwrap();
        for call in [late, inverse] {
            assert_eq!(site.commit(&call).unwrap_err().class, ErrorClass::Conflict);
        }
        assert_eq!(site.get("one", "k").as_deref(), Some("1"));
    });
}

#[test]
fn one_sender_has_one_limit_across_neurons_and_a_removal_frees_its_share() {
    on_both_stores(|site| {
        let keep = |sender: &str, neuron: &str, length: usize| {
            let mut call = site.begin(sender);
            call.set(neuron, "k", &"1".repeat(length))?;
            site.commit(&call).map(drop)
        };
        keep("ann", "one", 70_000).unwrap();
        assert_eq!(keep("ann", "two", 29_999).unwrap_err().class, ErrorClass::Write);
        keep("ann", "two", 29_998).unwrap();
        keep("bob", "two", 70_000).unwrap();
        keep("ann", "one", 10_000).unwrap();
        keep("ann", "two", 70_000).unwrap();

        assert_eq!(keep("ann", "one", 90_000).unwrap_err().class, ErrorClass::Write);
        site.remove("two", "purged");
        keep("ann", "one", 90_000).unwrap();
    });
}

#[test]
fn nodes_that_share_no_lock_lose_no_increment() {
    let site = Site::new(Some(crate::connect(&new_database())));
    let increment = |kv: &PostgresKv, id: u32| {
        let mut call = site.begin("ann");
        let old: u32 = kv.get(&mut call, "one", "n").unwrap().map_or(0, |it| it.parse().unwrap());
        call.set("one", "n", &(old + 1).to_string()).unwrap();
        match kv.commit(&id.to_string(), &call.encode(), None).unwrap() {
            Verdict::Applied { .. } => true,
            Verdict::Refused(Error { class: ErrorClass::Conflict, .. }) => false,
            Verdict::Refused(error) => panic!("{error}"),
        }
    };
    std::thread::scope(|scope| {
        for kv in ["a", "b", "c", "d"].map(|node| site.shared_kv(node).unwrap()) {
            scope.spawn(move || (0..).filter(|id| increment(&kv, *id)).nth(24));
        }
    });
    assert_eq!(site.get("one", "n").as_deref(), Some("100"));
    assert_eq!(count(site.database.as_ref().unwrap(), "kv_commits"), 4);
}

#[test]
fn a_commit_that_recovery_has_called_off_cannot_arrive_late() {
    let site = Site::new(Some(crate::connect(&new_database())));
    let (kv, mut call) = (site.shared_kv("node").unwrap(), site.begin("ann"));
    call.set("one", "k", "1").unwrap();
    assert!(matches!(kv.resolve("late").unwrap(), Verdict::Refused(_)));
    site.set("one", "other", "1").unwrap();
    assert!(matches!(kv.commit("late", &call.encode(), None).unwrap(), Verdict::Refused(_)));
    assert_eq!(site.get("one", "k"), None);
}

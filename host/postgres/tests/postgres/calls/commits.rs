//! A change to both files and kv is all or nothing, where the kv transaction decides.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

use neuron_artifacts::postgres::new_database;
use neuron_core::{Clock, ErrorClass, ForbiddenPaths, Result};
use neuron_files::{Access, Anchors, Grant, Ledger, Progress, Receipt, View};
use neuron_postgres::{Database, PostgresKv};
use neuron_store::{KvStore, KvTransaction};

use super::sql;

/// Tells a copy of this test binary what to do, and at which point to die.
const ORDERS: &str = "NEURON_POSTGRES_TEST_ORDERS";

/// A node whose call renames the file `old` to `new`, and sets the key `k`.
#[derive(Clone)]
struct Node {
    root: PathBuf,
    database: Database,
}

impl Node {
    fn new(root: &Path, database: &Database) -> Self {
        let node = Self { root: root.canonicalize().unwrap(), database: database.clone() };
        fs::create_dir(node.root.join("home")).unwrap();
        fs::write(node.root.join("home/old"), "").unwrap();
        node.set_elsewhere("\"old\"");
        node
    }

    fn kv(&self) -> PostgresKv {
        PostgresKv::new(self.database.clone(), self.root.to_str().unwrap())
    }

    fn ledger(&self) -> Ledger {
        Ledger::sharing(&self.root.join("state"), Clock::system(), Arc::new(self.kv()))
    }

    fn set_elsewhere(&self, value: &str) {
        sql(
            &self.database,
            &format!("DELETE FROM kv; INSERT INTO kv VALUES ('one', '', 'ann', 'k', '{value}')"),
        );
    }

    /// `task` is `commit`, `blind` for one that has not read the key, `kv` for no files, or `undo`.
    fn act(&self, ledger: &Ledger, task: &str) -> Result<()> {
        let receipt = ledger.open_receipt(task)?;
        let lock = ledger.try_lock()?.unwrap();
        let ended = if task == "undo" {
            lock.undo("call", "ann", &receipt).map(drop)
        } else {
            let home = self.root.join("home");
            let grants = [Access::Read, Access::Write].map(|access| Grant::new(access, &home));
            let forbidden = Arc::new(ForbiddenPaths::new(
                &home,
                [self.root.join("state")],
                [home.join("private")],
            ));
            let view =
                View::new(Anchors::new(&home, &home, &home), forbidden, grants.into(), ledger);
            if task != "kv" {
                view.rename("old", "new", false).unwrap();
            }
            let (mut changes, mut call) = (view.into_changes(), begin());
            if task != "blind" {
                self.kv().get(&mut call, "one", "k")?;
            }
            call.set("one", "k", "\"new\"")?;
            changes.attach(call.encode());
            lock.commit(changes, "call", "ann", &receipt)
        };
        assert_eq!(receipt.is_applied(), ended.is_ok());
        receipt.close();
        ended
    }

    /// The file's name and the key's value.
    fn state(&self) -> [String; 2] {
        let names = fs::read_dir(self.root.join("home")).unwrap();
        let value = self.kv().get(&mut begin(), "one", "k").unwrap().unwrap();
        [
            names.map(|it| it.unwrap().file_name().into_string().unwrap()).collect(),
            value.replace('"', ""),
        ]
    }

    /// A ledger before whose kv transaction another node sets the key.
    fn racing_ledger(&self) -> Ledger {
        let node = self.clone();
        self.ledger().observed(move |progress| {
            if progress == Progress::Committed {
                node.set_elsewhere("\"theirs\"");
            }
        })
    }
}

fn begin() -> KvTransaction {
    let mut call = KvTransaction::new("ann");
    call.bind("one", "");
    call
}

#[test]
fn a_commit_or_undo_that_loses_the_race_for_a_key_takes_its_files_back() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::new(dir.path(), &crate::connect(&new_database()));
    assert_eq!(node.act(&node.racing_ledger(), "commit").unwrap_err().class, ErrorClass::Conflict);
    assert_eq!(node.state(), ["old", "theirs"]);

    node.set_elsewhere("\"old\"");
    node.act(&node.ledger(), "commit").unwrap();
    assert_eq!(node.act(&node.racing_ledger(), "undo").unwrap_err().class, ErrorClass::Conflict);
    assert_eq!(node.state(), ["new", "theirs"]);
    node.set_elsewhere("\"new\"");
    node.act(&node.ledger(), "undo").unwrap();
    assert_eq!(node.state(), ["old", "old"]);
}

#[test]
fn an_undo_restores_the_value_that_its_commit_really_replaced() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::new(dir.path(), &crate::connect(&new_database()));
    node.act(&node.racing_ledger(), "blind").unwrap();
    assert_eq!(node.state(), ["new", "new"]);
    node.act(&node.ledger(), "undo").unwrap();
    assert_eq!(node.state(), ["old", "theirs"]);
}

fn obey(orders: &str) {
    let [task, point, root, url] = orders.lines().collect::<Vec<_>>()[..] else {
        panic!("{orders}")
    };
    let node = Node { root: root.into(), database: crate::connect(url) };
    let left = AtomicUsize::new(point.parse().unwrap());
    let ledger = node.ledger().observed(move |_| {
        if left.fetch_sub(1, Ordering::Relaxed) == 0 {
            Command::new("sh").args(["-c", "kill -9 $PPID"]).status().unwrap();
        }
    });
    if task == "recover" { ledger.recover() } else { node.act(&ledger, task) }.unwrap();
}

/// Whether the child was killed, rather than finishing before that point.
fn dies(node: &Node, url: &str, task: &str, point: usize) -> bool {
    let status = Command::new(env::current_exe().unwrap())
        .args([
            "--exact",
            "calls::commits::a_node_that_is_killed_at_any_point_keeps_all_or_nothing",
        ])
        .env(ORDERS, format!("{task}\n{point}\n{}\n{url}", node.root.display()))
        .stdout(Stdio::null())
        .status()
        .unwrap();
    assert!(status.success() || status.signal() == Some(9), "{task} at {point}: {status}");
    !status.success()
}

#[test]
fn a_node_that_is_killed_at_any_point_keeps_all_or_nothing() {
    if let Ok(orders) = env::var(ORDERS) {
        return obey(&orders);
    }
    let url = new_database();
    let database = crate::connect(&url);
    for (task, before, after) in [
        ("commit", ["old", "old"], ["new", "new"]),
        ("undo", ["new", "new"], ["old", "old"]),
        ("kv", ["old", "old"], ["old", "new"]),
    ] {
        let mut outcomes = Vec::new();
        for point in 0.. {
            let dir = tempfile::tempdir().unwrap();
            let node = Node::new(dir.path(), &database);
            if task == "undo" {
                node.act(&node.ledger(), "commit").unwrap();
            }
            if !dies(&node, &url, task, point) {
                break;
            }
            // Without the database, recovery must leave an open commit as it is.
            drop(Ledger::without_attachments(&node.root.join("state"), Clock::system()).recover());
            dies(&node, &url, "recover", point % 2);
            node.ledger().recover().unwrap();
            let stands = node.state() == after;
            assert!(stands || node.state() == before, "{task} at {point}: {:?}", node.state());
            let receipts = node.ledger().abandoned_receipts().unwrap();
            assert_eq!(Vec::from_iter(receipts.iter().map(Receipt::is_applied)), [stands]);
            assert_eq!(
                node.act(&node.ledger(), "undo").is_ok(),
                stands == (task == "commit") && task != "kv"
            );
            outcomes.push(stands);
        }
        outcomes.dedup();
        assert_eq!(outcomes, [false, true], "{task}");
    }
}

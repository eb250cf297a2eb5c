//! The state that the first release wrote opens whole.

use std::fs;

use neuron_core::{ErrorClass, Key};
use neuron_governance::{Admission, Answer, Answered, Claim, DecisionFilter};
use neuron_store::TokenHash;
use neuron_store::db::{self, Durability};
use serde_json::json;

use crate::support::*;

/// Each database's tables as that release made them, and rows as it wrote them.
const DUMP: &str = include_str!("released.sql");

fn released_workspace() -> Workspace {
    let (workspace, key) = (Workspace::new(""), Key::new([2; 32]));
    let logs = workspace.root.join("home/logs");
    let party = json!(["reader", "01".repeat(32), null, [format!("fs-read:{logs:?}")]]);
    let bound = format!(r#"{}{{"n":1}}"#, json!(["run", "ada", null, party, []]));
    let dump = DUMP
        .replace("$LOGS", logs.to_str().unwrap())
        .replace("$DIGEST", &"01".repeat(32))
        .replace("$BINDING", &hex::encode(key.mac("approval binding", bound.as_bytes())))
        .replace("$REQUEST", &hex::encode(key.mac("idempotent request", b"request")))
        .replace("$TOKEN", &hex::encode(TokenHash::of("nht_old").0));
    for part in dump.split("-- file: ").skip(1) {
        let (file, sql) = part.split_once('\n').unwrap();
        db::open(&workspace.state(file), &[sql], Durability::Crash).unwrap();
    }
    for obsolete in ["rates.bin", "tokens.sqlite.signal"] {
        fs::write(workspace.state(obsolete), [0; 8]).unwrap();
    }
    workspace
}

#[test]
fn hosts_that_race_to_upgrade_lose_and_repeat_nothing() {
    let workspace = released_workspace();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let governance = workspace.open();
                assert_eq!(
                    governance.authenticate("nht_old").wait().unwrap().unwrap().sender,
                    "ada"
                );
                let status = governance.budget().wait().unwrap();
                assert_eq!((status.spent_today_eur, status.rolling_hour_eur), (1.75, 0.25));
                assert_eq!(status.hard_cap_eur, 9.0);
            });
        }
    });
    let governance = workspace.open();
    let rare =
        || is_allowed(governance.admit(&Neuron::new("rare").call("owner"), hourly(3)).wait());
    assert_eq!([rare(), rare()], [true, false]);
    for gone in
        ["tokens.sqlite", "budget.sqlite", "hourly.sqlite", "rates.bin", "tokens.sqlite.signal"]
    {
        assert!(!workspace.state(gone).exists(), "{gone}");
    }
    governance.revoke_token("t1", &operator()).wait().unwrap();
    assert_eq!(workspace.open().authenticate("nht_old").wait(), Ok(None));
}

#[test]
fn proposals_grants_keys_and_decisions_carry_over() {
    let workspace = released_workspace();
    let (governance, reader) = (workspace.open(), workspace.reader());
    allowed(decide(&governance, &reader.call("bob")));
    assert_eq!(denied(decide(&governance, &reader.call("eve"))).class, ErrorClass::Policy);
    let claim = governance.claim_key("ada", "k", b"request").wait();
    assert!(matches!(claim, Ok(Claim::Done(result)) if result == json!(7)));
    assert_eq!(governance.decisions(&DecisionFilter::default()).wait().unwrap()[0].tool, "bash");

    assert_eq!(governance.review("p1", None).wait().unwrap().input, json!({ "n": 1 }));
    let answered = governance.answer("p1", "ada", Answer::Once, &operator()).wait().unwrap();
    let Answered::Approved(yes) = answered else { panic!("refused") };
    let call = reader.call("ada");
    allowed(
        governance
            .admit(&call, Admission { approval: Some(yes), ..Admission::default() })
            .wait()
            .unwrap(),
    );
}

#[test]
fn a_damaged_old_file_denies_and_is_kept() {
    let workspace = released_workspace();
    fs::write(workspace.state("budget.sqlite"), "").unwrap();
    let error = workspace.open().budget().wait().unwrap_err();
    assert!(error.message.contains("budget.sqlite` is damaged"), "{error}");
    assert!(workspace.state("budget.sqlite").exists());
}

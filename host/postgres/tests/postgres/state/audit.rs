//! The audit log.

use neuron_artifacts::postgres::{new_database, query};
use neuron_core::Key;
use neuron_postgres::Auditor;
use neuron_store::{AuditEvent, AuditFilter};
use serde_json::json;

use super::{AWKWARD, Handle, after, audited, event, key, on_both_stores, race};
use crate::connect;

#[tokio::test]
async fn racing_entries_make_one_chain_and_an_act_can_be_recorded_once() {
    on_both_stores(async |a, b| {
        let record = |store: Handle, at: usize| async move {
            match at % 3 {
                0 => store.record(event("act")).await,
                1 => store.record(event("noise").routine()).await,
                _ => store.record_once(event("once")).await,
            }
        };
        race([&a, &b], 30, record).await.into_iter().for_each(Result::unwrap);
        let names = audited(&b).await;
        let count = |name| names.iter().filter(|it| *it == name).count();
        assert_eq!(["act", "noise", "once"].map(count), [10, 10, 1]);
    })
    .await;
}

#[tokio::test]
async fn entries_keep_any_text_and_are_filtered_newest_first() {
    on_both_stores(async |a, b| {
        let names = ["policy.denied", "policy", "policyholder.x", "token.made"];
        for (at, (name, text)) in names.iter().zip(AWKWARD).enumerate() {
            let entry =
                AuditEvent::new(name, after(at as i64)).neuron(text).sender(text).trace(text);
            a.record(entry.detail(json!({ "z": text, "id": format!("id-{at}") }))).await.unwrap();
        }
        assert_eq!(audited(&b).await, names);
        let (any, text) = (AuditFilter::default, |at: usize| Some(AWKWARD[at].to_owned()));
        for (filter, expected) in [
            (AuditFilter { event: Some("policy".into()), ..any() }, &[1, 0][..]),
            (AuditFilter { neuron: text(0), ..any() }, &[0]),
            (AuditFilter { sender: text(1), ..any() }, &[1]),
            (AuditFilter { trace: text(2), ..any() }, &[2]),
            (AuditFilter { id_part: Some("%_".into()), ..any() }, &[3]),
            (AuditFilter { id_part: Some("id-2".into()), ..any() }, &[2]),
            (AuditFilter { since: Some(after(1)), until: Some(after(3)), ..any() }, &[2, 1]),
            (AuditFilter { before: Some(4), limit: 2, ..any() }, &[2, 1]),
        ] {
            let entries = b.audit_entries(filter).await.unwrap();
            let found: Vec<_> =
                entries.iter().map(|it| (it.sender.clone(), it.detail["z"].clone())).collect();
            assert_eq!(
                found,
                Vec::from_iter(expected.iter().map(|at| (text(*at), json!(AWKWARD[*at]))))
            );
        }
    })
    .await;
}

#[tokio::test]
async fn any_change_to_the_tables_shows_also_after_later_entries() {
    let url = new_database();
    let auditor = Auditor::new(connect(&url), key());
    for (damage, sign) in [
        ("UPDATE audit SET sender = 'eve' WHERE id = 2", "entry 2 was altered"),
        ("UPDATE audit SET sender = chr(1) WHERE id = 2", "entry 2 was altered"),
        ("UPDATE audit SET hash = '' WHERE id = 4", "entry 4 was altered"),
        ("UPDATE audit SET id = 0 WHERE id = 3", "entry 0 was altered, moved"),
        ("DELETE FROM audit WHERE id = 2", "entry 3 comes after missing"),
        ("DELETE FROM audit WHERE id > 2", "2 entries are missing at the end"),
        ("DELETE FROM audit", "4 entries are missing at the end"),
        ("DELETE FROM audit WHERE id = 4; DELETE FROM audit_head", "is missing or was altered"),
        ("UPDATE audit_head SET sealed = set_byte(sealed, 0, 3)", "is missing or was altered"),
    ] {
        query(&url, "TRUNCATE neuron_host.audit, neuron_host.audit_head");
        for _ in 0..4 {
            auditor.record(event("act").sender("ada")).await.unwrap();
        }
        assert!(auditor.verify().await.unwrap().ok);
        query(&url, &format!("SET search_path = neuron_host; {damage}"));
        let report = auditor.verify().await.unwrap();
        assert!(report.problems.iter().any(|it| it.message.contains(sign)), "{damage}: {report:?}");
        auditor.record(event("later")).await.unwrap();
        assert!(!auditor.verify().await.unwrap().ok, "{damage}");
        assert!(!auditor.entries(AuditFilter::default()).await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn routine_entries_are_bounded_and_push_out_no_act() {
    let database = connect(&new_database());
    let auditor = Auditor::new(database.clone(), key()).keeping(5);
    auditor.record(event("act")).await.unwrap();
    for _ in 0..12 {
        auditor.record(event("noise").routine()).await.unwrap();
    }
    let report = auditor.verify().await.unwrap();
    assert_eq!((report.ok, report.entries), (true, 6));
    let with_another_key = Auditor::new(database, Key::new([8; 32])).keeping(5);
    assert!(!with_another_key.verify().await.unwrap().ok);
}

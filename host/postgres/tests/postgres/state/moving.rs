//! Moving the state of a workspace into the database.

use std::sync::Arc;

use jiff::SignedDuration;
use neuron_artifacts::postgres::new_database;
use neuron_core::Clock;
use neuron_postgres::{Auditor, PostgresStore, Source};
use neuron_registry::Registry;
use neuron_store::{
    AuditFilter, Change, Charge, Claim, DecisionFilter, FailureFilter, NeverEntry, NewProposal,
    RaisedCaps, SqliteStore, Standing, TokenHash,
};
use neuron_workspace::{Locations, Workspace};
use serde_json::json;
use tempfile::TempDir;

use super::marks::{file, mark, tools_in};
use super::proposals::approve_paid;
use super::records::{decision, failure};
use super::usage::spend;
use super::{AWKWARD, Handle, START, after, audited, call, event, long_text, periods, proposal};
use crate::connect;

const ODD: &str = AWKWARD[0];
const STRIKE_WINDOW: Option<SignedDuration> = Some(SignedDuration::from_secs(60));

fn counted() -> Charge {
    Charge { trace: Some(long_text()), has_hourly_limit: true, ..call(ODD, ODD, START) }
}

/// Leaves something in every table.
async fn fill(store: &Handle) {
    let never =
        NeverEntry { sender: ODD.into(), effect: long_text(), created_at: START, reason: None };
    let token =
        |id: &str| Change::AddToken { id: id.into(), hash: TokenHash::of(id), info: json!(id) };
    for change in [token("z"), token("a"), Change::AddNever(never), Change::Escalate(ODD.into())] {
        store.change(change, event("changed").sender(ODD)).await.unwrap();
    }
    store.record(event("noise").routine()).await.unwrap();
    store.propose(proposal("paid"), START).await.unwrap();
    assert!(approve_paid(store, "paid").await.unwrap());
    let waits =
        NewProposal { trace: Some(ODD.into()), staged: Some("files".into()), ..proposal("waits") };
    store.propose(waits, START).await.unwrap();
    store.charge(counted()).await.unwrap();
    store.spend(spend(7, Some(ODD), START)).await.unwrap();
    let raise = RaisedCaps { soft: None, hard: Some(9), hourly: None, until: after(9) };
    store.set_raise(Some(raise), event("raised")).await.unwrap();
    let Claim::Fresh(claim) = store.claim(ODD, ODD, [1; 32], START).await.unwrap() else {
        panic!()
    };
    store.complete(claim, "[1.10]".into()).await.unwrap();
    store.record_decision(decision(ODD, true, 0), STRIKE_WINDOW).await.unwrap();
    store.keep_failure(failure(&long_text(), ODD, 0)).await.unwrap();
    store.add_packages(vec!["six".into()]).await.unwrap();
    store.mark(vec![mark(file("/Notes/a"), "mail")], START).await.unwrap();
}

/// What the store says to one use of everything that [`fill`] left.
async fn use_all(store: &Handle) -> Vec<String> {
    let standing = store.standing(None).await.unwrap().unwrap();
    let mut charged = store.charge(counted()).await.unwrap().before;
    charged.spending_version = 0;
    let own = FailureFilter {
        sender: Some(long_text()),
        trace: Some("trace\u{0}0".into()),
        ..Default::default()
    };
    let newer = NewProposal { trace: Some(ODD.into()), ..proposal("newer") };
    let done = match store.claim(ODD, ODD, [1; 32], START).await.unwrap() {
        Claim::Done(result) => result.text().to_owned(),
        Claim::Fresh(_) => panic!("the key is gone"),
    };
    let (held, payload) = (store.totals(periods(START)).await, store.payload("waits").await);
    store.withdraw("paid", START).await.unwrap();
    store.propose(newer, START).await.unwrap();
    store.record(event("goes on")).await.unwrap();
    vec![
        format!("{:?}", Standing { version: Default::default(), ..standing }),
        format!("{charged:?} {done}"),
        format!("{:?} {:?}", held.unwrap(), payload.unwrap()),
        format!("{:?}", store.totals(periods(START)).await.unwrap()),
        format!("{:?}", store.take_lapsed(START).await.unwrap()),
        format!(
            "{:?}",
            store.record_decision(decision(ODD, true, 1), STRIKE_WINDOW).await.unwrap()
        ),
        format!("{:?}", store.decisions(DecisionFilter::default()).await.unwrap()),
        format!("{:?}", store.failures(own, START).await.unwrap()),
        format!("{:?}", store.used_packages(vec!["six".into()]).await.unwrap()),
        format!("{:?}", tools_in(store, file("/notes")).await),
        format!("{:?}", audited(store).await),
        format!("{:?}", store.audit_entries(AuditFilter::default()).await.unwrap()),
    ]
}

#[tokio::test]
async fn moved_state_behaves_as_it_did_and_its_audit_chain_goes_on() {
    let directory = TempDir::new().unwrap();
    let [workspace, config, cache, home] =
        ["workspace", "config", "cache", "home"].map(|name| directory.path().join(name));
    std::fs::create_dir(&home).unwrap();
    let workspace = Workspace::open(Locations { workspace, config, cache, home }).unwrap();
    let embedded: Handle =
        Arc::new(SqliteStore::new(workspace.state(), workspace.audit().unwrap()));
    fill(&embedded).await;
    let code = workspace.neurons().join("notes");
    embedded.mark(vec![mark(file(code.to_str().unwrap()), "calendar")], START).await.unwrap();

    let database = connect(&new_database());
    let registry = Arc::new(Registry::new(workspace.clone(), Clock::system()));
    let source = Source {
        workspace: workspace.clone(),
        registry,
        node: "first".into(),
        entry: event("store.moved"),
    };
    let moved = database.import(source).unwrap();
    workspace.audit().unwrap().record(event("store.moved")).unwrap();
    assert!(moved[..15].iter().all(|it| it.stored > 0), "{moved:?}");

    let auditor = Auditor::new(database.clone(), workspace.audit_key().unwrap());
    let store: Handle = Arc::new(PostgresStore::new(database, auditor, "first"));
    assert_eq!(
        store.pending(None, START).await.unwrap(),
        [json!({ "id": "waits", "node": "first" })]
    );
    assert_eq!(tools_in(&store, file("/store/neurons/notes")).await, ["calendar"]);
    for (moved, original) in use_all(&store).await.into_iter().zip(use_all(&embedded).await) {
        assert_eq!(moved, original);
    }
}

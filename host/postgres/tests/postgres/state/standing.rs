//! Tokens, grants, never-lists and escalations.

use neuron_store::{Change, NeverEntry, NewGrant, Standing, TokenHash};
use serde_json::json;

use super::{AWKWARD, Handle, START, audited, event, long_text, on_both_stores, race};

async fn change(store: &Handle, change: Change) -> bool {
    store.change(change, event("changed")).await.unwrap()
}

async fn standing(store: &Handle) -> Standing {
    store.standing(None).await.unwrap().unwrap()
}

fn token(id: &str) -> Change {
    Change::AddToken { id: id.into(), hash: TokenHash::of(id), info: json!({ "id": id }) }
}

#[tokio::test]
async fn each_change_is_audited_once_and_seen_by_the_other_process() {
    on_both_stores(async |a, b| {
        for id in ["z", "a", "m"] {
            assert!(change(&a, token(id)).await);
            let grant = NewGrant {
                id: id.into(),
                sender: "ada".into(),
                expires_at: None,
                terms: json!(id),
            };
            assert!(change(&a, Change::AddGrant(grant)).await);
            assert!(change(&a, Change::Escalate(id.into())).await);
        }
        let known = standing(&b).await.version;
        assert!(!change(&a, Change::Escalate("a".into())).await);
        assert!(!change(&a, Change::RemoveToken("none".into())).await);
        b.catch_up().await.unwrap();
        assert!(b.standing(Some(known)).await.unwrap().is_none());

        assert!(change(&a, Change::RemoveToken("m".into())).await);
        assert!(change(&a, Change::RemoveGrants(vec!["m".into(), "none".into()])).await);
        assert!(change(&a, Change::ResetEscalation("m".into())).await);
        b.catch_up().await.unwrap();
        let now = b.standing(Some(known)).await.unwrap().unwrap();
        assert!(now.version.number > known.number);
        assert_eq!(now.tokens, ["z", "a"].map(|id| (TokenHash::of(id), json!({ "id": id }))));
        assert_eq!(now.grants, ["z", "a"]);
        assert_eq!(now.escalated, ["z", "a"]);
        assert_eq!(audited(&b).await.len(), 12);
    })
    .await;
}

#[tokio::test]
async fn a_never_list_keeps_any_text_and_its_first_reason() {
    on_both_stores(async |a, b| {
        let long = long_text();
        let entry = |text: &str, reason: &str| NeverEntry {
            sender: text.into(),
            effect: text.into(),
            created_at: START,
            reason: Some(reason.into()),
        };
        let texts = [&AWKWARD[..], &[&*long]].concat();
        for text in &texts {
            assert!(change(&a, Change::AddNever(entry(text, text))).await);
            assert!(!change(&b, Change::AddNever(entry(text, "later"))).await);
        }
        assert!(change(&b, Change::RemoveNever(entry(texts[0], ""))).await);
        let left: Vec<_> = texts[1..].iter().map(|text| entry(text, text)).collect();
        assert_eq!(standing(&a).await.never, left);
    })
    .await;
}

#[tokio::test]
async fn of_racing_removals_one_succeeds() {
    on_both_stores(async |a, b| {
        change(&a, token("t")).await;
        let remove =
            |store, _| async move { change(&store, Change::RemoveToken("t".into())).await };
        let removed = race([&a, &b], 12, remove).await;
        assert_eq!(removed.iter().filter(|it| **it).count(), 1);
        assert_eq!(audited(&a).await.len(), 2);
    })
    .await;
}

#[tokio::test]
async fn a_change_that_fails_leaves_no_audit_entry() {
    on_both_stores(async |a, b| {
        change(&a, token("t")).await;
        b.change(token("t"), event("twice")).await.unwrap_err();
        assert_eq!(audited(&a).await, ["changed"]);
    })
    .await;
}

//! Proposals, and the money that a yes holds.

use neuron_artifacts::postgres::{new_database, query};
use neuron_core::{Error, ErrorClass, Result};
use neuron_store::{
    Charge, Closing, Hold, MAX_PENDING_BYTES, MAX_PENDING_PROPOSALS, NeverEntry, NewGrant,
    NewProposal, ProposalStatus, Take,
};
use serde_json::json;

use super::{
    AWKWARD, Handle, START, after, audited, call, event, long_text, node, on_both_stores, periods,
    proposal, race,
};

const DAY: i64 = 24 * 3600;

async fn status(store: &Handle, id: &str, seconds: i64) -> Option<ProposalStatus> {
    store.proposal(id, after(seconds)).await.unwrap().map(|stored| stored.status)
}

fn staged(id: &str) -> NewProposal {
    NewProposal { staged: Some(format!("files of {id}")), ..proposal(id) }
}

/// Says yes with a grant, and holds 40 of a budget of 100.
pub(super) async fn approve_paid(store: &Handle, id: &str) -> Result<bool> {
    let hold = Hold {
        amount: 40,
        periods: periods(START),
        afford: Box::new(|totals| match totals.all.today + 40 {
            ..=100 => Ok(()),
            _ => Err(Error::new(ErrorClass::Budget, "too dear")),
        }),
    };
    let grant =
        NewGrant { id: id.into(), sender: "ada".into(), expires_at: None, terms: json!(id) };
    let closing = Closing::Approve(vec![grant], Some(hold));
    let entry = event("approved").detail(json!({ "proposal": id }));
    Ok(store.close(id, closing, entry, START).await?.is_some())
}

async fn spent(store: &Handle) -> u64 {
    store.totals(periods(START)).await.unwrap().all.today
}

#[tokio::test]
async fn a_proposal_is_closed_once_and_then_holds_no_input() {
    on_both_stores(async |a, b| {
        let new = proposal("p");
        let (review, payload) = (new.review.clone(), new.payload.to_string());
        a.propose(new, START).await.unwrap();
        assert_eq!(b.pending(Some("ada"), START).await.unwrap(), [json!({ "id": "p" })]);
        assert!(b.pending(Some("bob"), START).await.unwrap().is_empty());
        assert_eq!(b.review("p").await.unwrap(), Some(review));
        assert_eq!(b.payload("p").await.unwrap().unwrap().to_string(), payload);
        a.record_outcome("p", "\"early\"".into()).await.unwrap();
        assert!(b.outcome("p").await.unwrap().is_none());

        let close = |store: Handle, _| async move {
            store.close("p", Closing::Approve(Vec::new(), None), event("yes"), START).await.unwrap()
        };
        let won: Vec<_> = race([&a, &b], 12, close).await.into_iter().flatten().collect();
        assert_eq!(won.len(), 1);
        assert_eq!((won[0].binding, won[0].payload.to_string()), ([3; 32], payload));
        assert_eq!(audited(&a).await, ["yes"]);
        assert_eq!((b.review("p").await.unwrap(), b.payload("p").await.unwrap()), (None, None));
        a.record_outcome("p", "[1.10]".into()).await.unwrap();
        assert_eq!(b.outcome("p").await.unwrap().unwrap().text(), "[1.10]");
        assert_eq!(status(&b, "p", DAY - 1).await, Some(ProposalStatus::Approved));
        assert_eq!(status(&b, "p", DAY).await, None);
        for unknown in [AWKWARD[0], &long_text()] {
            assert_eq!(status(&b, unknown, 0).await, None);
        }
    })
    .await;
}

#[tokio::test]
async fn a_proposal_ends_by_a_no_a_newer_one_a_withdrawal_or_the_clock() {
    on_both_stores(async |a, b| {
        let traced = |id| NewProposal { trace: Some(long_text()), ..proposal(id) };
        for new in [traced("old"), traced("new"), proposal("no"), proposal("gone")] {
            a.propose(new, START).await.unwrap();
        }
        let never = NeverEntry {
            sender: "ada".into(),
            effect: "http".into(),
            created_at: START,
            reason: None,
        };
        b.close("no", Closing::Reject(vec![never.clone()]), event("no"), START)
            .await
            .unwrap()
            .unwrap();
        b.withdraw("gone", START).await.unwrap();
        b.withdraw("no", START).await.unwrap();
        assert_eq!(a.standing(None).await.unwrap().unwrap().never, [never]);
        for (id, seconds, expected) in [
            ("old", 0, ProposalStatus::Superseded),
            ("no", 0, ProposalStatus::Rejected),
            ("gone", 0, ProposalStatus::Expired),
            ("new", 599, ProposalStatus::Pending),
            ("new", 600, ProposalStatus::Expired),
            ("new", -600, ProposalStatus::Pending),
            ("new", -601, ProposalStatus::Expired),
        ] {
            assert_eq!(status(&a, id, seconds).await, Some(expected), "{id} after {seconds}");
        }
        let late = a.close("new", Closing::Approve(Vec::new(), None), event("late"), after(600));
        assert!(late.await.unwrap().is_none());
        assert_eq!(audited(&b).await, ["no"]);
    })
    .await;
}

#[tokio::test]
async fn racing_proposals_stop_exactly_at_a_senders_limits() {
    on_both_stores(async |a, b| {
        let propose = |store: Handle, at: usize| async move {
            store.propose(proposal(&at.to_string()), START).await
        };
        let made = race([&a, &b], MAX_PENDING_PROPOSALS as usize + 10, propose).await;
        let refusals: Vec<_> =
            made.into_iter().filter_map(Result::err).map(|it| it.class).collect();
        assert_eq!(refusals, [ErrorClass::Overloaded; 10]);

        let bobs = |id, trace: &str| NewProposal {
            sender: "bob".into(),
            trace: Some(trace.into()),
            staged_bytes: MAX_PENDING_BYTES,
            ..proposal(id)
        };
        a.propose(bobs("large", "t"), START).await.unwrap();
        assert_eq!(
            b.propose(bobs("more", "u"), START).await.unwrap_err().class,
            ErrorClass::Overloaded
        );
        b.propose(bobs("in its place", "t"), START).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn unanswered_proposals_are_forgotten_past_their_room() {
    on_both_stores(async |a, b| {
        for id in ["1", "2", "3", "4"] {
            let shown = json!("x".repeat(3 << 20));
            a.propose(NewProposal { trace: Some("t".into()), shown, ..proposal(id) }, START)
                .await
                .unwrap();
        }
        assert_eq!(status(&b, "1", 0).await, None);
        assert_eq!(status(&b, "2", 0).await, Some(ProposalStatus::Superseded));
    })
    .await;
}

#[tokio::test]
async fn staged_files_that_nobody_will_commit_are_named_once() {
    on_both_stores(async |a, b| {
        for id in ["expires", "cut off", "committed"] {
            a.propose(staged(id), START).await.unwrap();
        }
        for id in ["cut off", "committed"] {
            a.close(id, Closing::Approve(Vec::new(), None), event("yes"), START).await.unwrap();
        }
        a.record_outcome("committed", "1".into()).await.unwrap();
        assert!(b.take_lapsed(after(599)).await.unwrap().is_empty());
        let take = |store: Handle, _| async move { store.take_lapsed(after(600)).await.unwrap() };
        assert_eq!(race([&a, &b], 8, take).await.concat(), ["files of expires"]);
        assert_eq!(b.take_lapsed(after(3600)).await.unwrap(), ["files of cut off"]);
    })
    .await;
}

#[tokio::test]
async fn only_the_node_that_has_staged_files_is_told_to_drop_them() {
    let url = new_database();
    let (a, b) = (node(&url, "a"), node(&url, "b"));
    a.propose(staged("back"), START).await.unwrap();
    node(&url, "lost").propose(staged("lost"), START).await.unwrap();
    assert!(b.take_lapsed(after(600)).await.unwrap().is_empty());
    assert_eq!(b.payload("back").await.unwrap(), None);
    assert_eq!(a.take_lapsed(after(3 * DAY)).await.unwrap(), ["files of back"]);
    assert!(b.take_lapsed(after(8 * DAY)).await.unwrap().is_empty());
    assert_eq!(query(&url, "SELECT count(*) FROM neuron_host.proposals"), [["0"]]);
}

#[tokio::test]
async fn a_yes_that_the_budget_cannot_cover_is_not_spent() {
    on_both_stores(async |a, b| {
        for id in 0..4 {
            a.propose(proposal(&id.to_string()), START).await.unwrap();
        }
        let approve =
            |store, at: usize| async move { approve_paid(&store, &(at / 4).to_string()).await };
        let answers = race([&a, &b], 16, approve).await;
        assert_eq!(answers.iter().filter(|it| matches!(it, Ok(true))).count(), 2);
        let refusals: Vec<_> =
            answers.into_iter().filter_map(Result::err).map(|it| it.class).collect();
        assert_eq!(refusals, [ErrorClass::Budget; 8]);
        assert_eq!(spent(&a).await, 80);
        assert_eq!(a.pending(None, START).await.unwrap().len(), 2);
        assert_eq!(a.standing(None).await.unwrap().unwrap().grants.len(), 2);
        assert_eq!(audited(&b).await, ["approved"; 2]);
    })
    .await;
}

#[tokio::test]
async fn held_money_goes_to_its_call_or_is_released_once() {
    on_both_stores(async |a, b| {
        let hold = async |id: &str| {
            a.propose(proposal(id), START).await.unwrap();
            assert!(approve_paid(&a, id).await.unwrap());
        };
        let charge = |id: &str, fits: bool| Charge {
            periods: Some(periods(START)),
            take: Take { cost: 40, ..Take::default() },
            fits: Box::new(move |_| fits),
            approved_by: Some(id.into()),
            ..call("ada", "paid", START)
        };
        hold("runs").await;
        let charged = b.charge(charge("runs", true)).await.unwrap();
        assert_eq!(charged.before.totals.unwrap().all.today, 0);
        b.record_outcome("runs", "1".into()).await.unwrap();
        assert_eq!(spent(&a).await, 40);

        hold("refused").await;
        assert!(!b.charge(charge("refused", false)).await.unwrap().fits);
        hold("ended").await;
        b.record_outcome("ended", "1".into()).await.unwrap();
        b.withdraw("ended", START).await.unwrap();
        hold("given up").await;
        b.withdraw("given up", START).await.unwrap();
        hold("crashed").await;
        b.take_lapsed(after(599)).await.unwrap();
        assert_eq!(spent(&a).await, 80);
        b.take_lapsed(after(600)).await.unwrap();
        assert_eq!(spent(&a).await, 40);
    })
    .await;
}

#[tokio::test]
async fn a_yes_whose_audit_entry_cannot_be_written_changes_nothing() {
    let url = new_database();
    let store = node(&url, "a");
    store.propose(proposal("p"), START).await.unwrap();
    query(&url, "ALTER TABLE neuron_host.audit ADD CHECK (event <> 'approved')");
    approve_paid(&store, "p").await.unwrap_err();
    assert_eq!(
        (status(&store, "p", 0).await, spent(&store).await),
        (Some(ProposalStatus::Pending), 0)
    );
    assert!(store.standing(None).await.unwrap().unwrap().grants.is_empty());
}

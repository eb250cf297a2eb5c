//! Idempotency keys.

use neuron_artifacts::postgres::Server;
use neuron_core::ErrorClass;
use neuron_store::{Claim, KeyClaim};

use super::{AWKWARD, Handle, START, after, long_text, node, on_both_stores, race};

const DAY: i64 = 24 * 3600;

async fn fresh(store: &Handle, sender: &str, key: &str, seconds: i64) -> KeyClaim {
    match store.claim(sender, key, [1; 32], after(seconds)).await.unwrap() {
        Claim::Fresh(claim) => claim,
        Claim::Done(result) => panic!("{key:?} has the result {}", result.text()),
    }
}

async fn result(store: &Handle, key: &str, seconds: i64) -> String {
    match store.claim("ada", key, [1; 32], after(seconds)).await.unwrap() {
        Claim::Done(result) => result.text().to_owned(),
        Claim::Fresh(_) => panic!("{key:?} is fresh"),
    }
}

#[tokio::test]
async fn a_key_gives_its_exact_result_to_the_same_request_for_a_day() {
    on_both_stores(async |a, b| {
        let exact = r#"{"z":1.10,"a":123456789012345678901234567890,"nul":"\u0000"}"#;
        for key in AWKWARD {
            let claim = fresh(&a, "ada", key, 0).await;
            let running = b.claim("ada", key, [1; 32], START).await.unwrap_err();
            assert!(running.message.contains("still running"), "{running}");
            a.complete(claim, exact.into()).await.unwrap();
            assert_eq!(result(&b, key, DAY - 1).await, exact);
        }
        let other = b.claim("ada", AWKWARD[0], [2; 32], START).await.unwrap_err();
        assert_eq!(other.class, ErrorClass::Conflict);
        assert!(other.message.contains("another request"), "{other}");
        let _anothers = fresh(&b, &long_text(), AWKWARD[0], 0).await;
        a.release(fresh(&a, "ada", AWKWARD[0], DAY).await).await.unwrap();
        let _again = fresh(&b, "ada", AWKWARD[0], DAY).await;
    })
    .await;
}

#[tokio::test]
async fn of_racing_claims_one_is_fresh() {
    on_both_stores(async |a, b| {
        let claim = |store: Handle, _| async move { store.claim("ada", "k", [1; 32], START).await };
        let claims = race([&a, &b], 16, claim).await;
        let refusals: Vec<_> =
            claims.into_iter().filter_map(Result::err).map(|it| it.class).collect();
        assert_eq!(refusals, [ErrorClass::Conflict; 15]);
    })
    .await;
}

#[tokio::test]
async fn old_keys_are_erased_only_once_many_claims_agree_on_the_time() {
    on_both_stores(async |a, b| {
        a.complete(fresh(&a, "ada", "k", 0).await, "1".into()).await.unwrap();
        let _ahead = fresh(&b, "bob", "ahead", 400 * DAY).await;
        assert_eq!(result(&a, "k", 1).await, "1");
        for number in 0..17 {
            let _later = fresh(&b, "bob", &number.to_string(), 2 * DAY).await;
        }
        let _erased = fresh(&a, "ada", "k", 1).await;
    })
    .await;
}

#[tokio::test]
async fn a_sender_whose_results_fill_their_room_gets_no_new_key_until_they_expire() {
    on_both_stores(async |a, b| {
        let large = format!("\"{}\"", "x".repeat(32 << 20));
        for number in 0..8 {
            a.complete(fresh(&a, "ada", &number.to_string(), 0).await, large.clone())
                .await
                .unwrap();
        }
        let full = b.claim("ada", "more", [1; 32], START).await.unwrap_err();
        assert_eq!(full.class, ErrorClass::Overloaded);
        let _anothers = fresh(&b, "bob", "more", 0).await;
        let _next_day = fresh(&b, "ada", "more", DAY).await;
    })
    .await;
}

#[tokio::test]
async fn a_claim_that_ends_during_an_outage_is_settled_after_it() {
    let server = Server::start(&[]);
    let store = node(&server.new_database(), "one");
    let (ran, refused) =
        (fresh(&store, "ada", "ran", 0).await, fresh(&store, "ada", "refused", 0).await);
    server.crash();
    assert_eq!(store.complete(ran, "7".into()).await.unwrap_err().class, ErrorClass::Unavailable);
    assert_eq!(store.release(refused).await.unwrap_err().class, ErrorClass::Unavailable);
    server.restart();

    let claim = async |key| {
        for _ in 0..600 {
            match store.claim("ada", key, [1; 32], START).await {
                Ok(claim) => return claim,
                Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
            }
        }
        panic!("`{key}` stayed taken");
    };
    assert!(matches!(claim("ran").await, Claim::Done(result) if result.text() == "7"));
    assert!(matches!(claim("refused").await, Claim::Fresh(_)));
}

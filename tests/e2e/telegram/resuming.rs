//! Restarts, outages, Telegram's limits, and the token.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use neuron_host::{CallOptions, Clock, SecretInfo};
use rustix::process::Signal;
use serde_json::json;

use super::mock::TOKEN;
use super::{ADA, BOB, Scene};
use crate::harness::{World, signal};
use crate::http::process::serve;
use crate::http::rig::{Served, append};

#[tokio::test]
async fn a_restart_loses_nothing_and_repeats_nothing() {
    let scene = Scene::new().await;
    let served = scene.serve().await;
    let (_, prompt) = scene.ask("x").await;
    scene.telegram.say(ADA, "hello", json!({})).await;
    scene.telegram.all_confirmed().await;
    served.stop().await;

    // As if the last confirmation had been lost.
    let again = json!({ "update_id": 1, "message": { "message_id": 2, "date": 1, "chat": { "id": ADA }, "from": { "id": ADA }, "text": "hello" } });
    scene.telegram.chats().unconfirmed.push(again);
    let tap = scene.telegram.press(ADA, &prompt, 0);
    let meanwhile = scene.propose(CallOptions::sent_by("ada"), append("~/notes/b", "y")).await;
    let _served = scene.serve().await;
    assert_eq!(scene.telegram.toast(&tap).await, "Approved");
    scene.telegram.prompt(&meanwhile).await;
    scene.telegram.edit(&prompt, "Done.").await;
    assert_eq!((scene.notes().as_str(), scene.telegram.chats().sent.len()), ("x", 3));
}

#[tokio::test]
async fn an_old_offset_does_not_discard_updates_that_are_numbered_afresh() {
    let clock = Clock::manual(Timestamp::now());
    let scene = Scene::in_world(World::on(clock.clone()), "").await;
    scene.telegram.chats().last_update = 900;
    let served = scene.serve().await;
    scene.telegram.say(ADA, "hello", json!({})).await;
    scene.telegram.all_confirmed().await;
    served.stop().await;

    clock.advance(SignedDuration::from_hours(8 * 24));
    scene.telegram.chats().last_update = 10;
    let _served = scene.serve().await;
    assert!(scene.telegram.say(ADA, "hello", json!({})).await.contains("Use the buttons"));
}

#[tokio::test]
async fn it_waits_out_an_outage_and_a_retry_after() {
    let scene = Scene::new().await;
    scene.telegram.chats().is_down = true;
    let _served = scene.serve().await;
    let id = scene.propose(CallOptions::sent_by("ada"), append("~/notes/a", "x")).await;
    scene
        .telegram
        .until("failed calls", |chats| (chats.refused_while_down >= 2).then_some(()))
        .await;
    scene.telegram.chats().faults.push_back((429, json!({ "parameters": { "retry_after": 2 } })));
    scene.telegram.chats().is_down = false;

    let prompt = scene.telegram.prompt(&id).await;
    assert_eq!(scene.telegram.tap(ADA, &prompt, 0).await, "Approved");
    let chats = scene.telegram.chats();
    assert_eq!((chats.sent.len(), chats.attempts.len()), (1, 2));
    assert!(chats.attempts[1] - chats.attempts[0] >= Duration::from_secs(2));
}

#[tokio::test]
async fn a_user_who_blocked_the_bot_holds_up_nobody_else() {
    let scene = Scene::new().await;
    scene.telegram.chats().blocked_by = Some(BOB);
    scene.propose(CallOptions::sent_by("bob"), append("~/notes/b", "y")).await;
    scene.propose(CallOptions::sent_by("unbound"), append("~/notes/c", "z")).await;
    let _served = scene.serve().await;
    scene.ask("x").await;
    assert_eq!(scene.telegram.chats().sent.len(), 1);
}

#[tokio::test]
async fn of_two_servers_one_runs_the_bot_and_the_other_takes_over() {
    let scene = Scene::new().await;
    let first = scene.serve().await;
    let (_, prompt) = scene.ask("x").await;
    let _second = scene.serve().await;
    scene.ask("y").await;
    first.stop().await;
    assert_eq!(scene.telegram.tap(ADA, &prompt, 1).await, "Rejected");
    assert_eq!(scene.telegram.chats().sent.len(), 2);
}

#[tokio::test]
async fn a_stored_token_is_used_for_its_own_host_only() {
    let scene = Scene::new().await;
    let operator = scene.world.operator();
    let store = async |host: &str| {
        let secret = SecretInfo { name: "telegram".to_owned(), hosts: vec![host.parse().unwrap()] };
        operator.set_secret(secret, TOKEN.to_owned()).await.unwrap();
    };
    let base_url = format!("http://{}", scene.telegram.address).parse().unwrap();
    store("bots.example").await;
    assert!(
        operator
            .secret_for("telegram", &base_url)
            .await
            .unwrap_err()
            .message
            .contains("is not for")
    );

    let _served = Served::start(&scene.world).await;
    store(&scene.telegram.address.to_string()).await;
    scene.ask("x").await;
}

#[tokio::test]
async fn the_token_is_in_no_log_and_no_file() {
    let scene = Scene::in_world(World::embedded(), "").await;
    scene.telegram.chats().is_down = true;
    let (child, _) = serve(
        &scene.world,
        &[("NEURON_TELEGRAM_TOKEN", &format!("{TOKEN}\n")), ("NEURON_LOG", "debug")],
    )
    .await;
    scene
        .telegram
        .until("a failed call", |chats| (chats.refused_while_down > 0).then_some(()))
        .await;
    scene.telegram.chats().is_down = false;
    scene.ask("x").await;
    signal(child.id().unwrap(), Signal::TERM);
    let output = child.wait_with_output().await.unwrap();

    let (log, secret) =
        (String::from_utf8(output.stderr).unwrap(), TOKEN.split_once(':').unwrap().1);
    assert!(
        log.contains("`getUpdates` failed: no upstream for /bot4242:[token]/getUpdates"),
        "{log}"
    );
    assert!(output.status.success() && !log.contains(secret), "{log}");
    assert!(!scene.world.read("workspace/state/telegram.json").unwrap().contains(secret));
}

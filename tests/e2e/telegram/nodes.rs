//! Several nodes with one bot.

use neuron_artifacts::link::Link;
use neuron_host::{CallOptions, Host, HostOptions, SecretInfo};
use neuron_server::ServeOptions;
use rustix::process::Signal;
use serde_json::json;
use tokio::process::Command;

use super::mock::{Mock, TOKEN};
use super::{ADA, BOB, Scene};
use crate::harness::{World, probe_bundle, proposal_id, signal};
use crate::http::process::serve;
use crate::http::rig::{Served, WRITER, append, options};

#[tokio::test]
async fn when_the_polling_node_is_killed_another_goes_on_where_it_left_off() {
    let scene = Scene::in_world(World::clustered(), "").await;
    let doomed = scene.world.another_node();
    let (mut polling, _) = serve(&doomed, &[("NEURON_TELEGRAM_TOKEN", TOKEN)]).await;
    let (_, prompt) = scene.ask("x").await;
    let options = ServeOptions { telegram_token: Some(TOKEN.to_owned()), ..options() };
    let _standing_by = Served::with(scene.world.host().clone(), options).await;
    // An update is confirmed only once the memory, with the question above, is stored.
    scene.telegram.say(BOB, "hello", json!({})).await;
    scene.telegram.all_confirmed().await;
    assert_eq!(scene.telegram.chats().most_polls, 1);

    polling.kill().await.unwrap();
    let tap = scene.telegram.press(ADA, &prompt, 0);
    let meanwhile = scene.propose(CallOptions::sent_by("ada"), append("~/notes/b", "y")).await;
    assert_eq!(scene.telegram.toast(&tap).await, "Approved");
    scene.telegram.prompt(&meanwhile).await;
    scene.telegram.edit(&prompt, "Done.").await;
    assert_eq!((scene.notes().as_str(), scene.telegram.chats().sent.len()), ("x", 3));
}

#[tokio::test]
async fn a_node_that_loses_the_database_gives_up_the_bot_and_can_take_it_again() {
    let scene = Scene::in_world(World::clustered(), "").await;
    let (cut_off, link) = (scene.world.another_node(), Link::to(scene.world.store_url().unwrap()));
    let variables = [("NEURON_TELEGRAM_TOKEN", TOKEN), ("NEURON_STORE", link.url())];
    let (first, _) = serve(&cut_off, &variables).await;
    let (_, prompt) = scene.ask("x").await;
    scene.telegram.say(BOB, "hello", json!({})).await;
    scene.telegram.all_confirmed().await;
    let options = ServeOptions { telegram_token: Some(TOKEN.to_owned()), ..options() };
    let second = Served::with(scene.world.host().clone(), options).await;

    link.stall(true);
    assert_eq!(scene.telegram.tap(ADA, &prompt, 1).await, "Rejected");
    scene.telegram.edit(&prompt, "Rejected").await;
    link.stall(false);
    second.stop().await;
    scene.ask("y").await;
    assert_eq!(scene.telegram.chats().sent.len(), 3);
    signal(first.id().unwrap(), Signal::TERM);
    let log = String::from_utf8(first.wait_with_output().await.unwrap().stderr).unwrap();
    assert!(log.contains("the bot stops for now"), "{log}");
}

#[tokio::test]
async fn a_tap_reaches_the_node_that_staged_the_change() {
    let scene = Scene::in_world(World::clustered(), "").await;
    let other = scene.world.another_node();
    let _owner = Served::start(&scene.world).await;
    let options = ServeOptions { telegram_token: Some(TOKEN.to_owned()), ..options() };
    let _polling = Served::with(other.host().clone(), options).await;
    let (_, prompt) = scene.ask("x").await;
    assert_eq!(scene.telegram.tap(ADA, &prompt, 0).await, "Approved");
    scene.telegram.edit(&prompt, "Done.").await;
    assert_eq!((scene.notes().as_str(), other.read("home/notes/a")), ("x", None));
}

#[tokio::test]
async fn a_tap_for_a_node_that_has_left_holds_up_nothing() {
    let scene = Scene::in_world(World::clustered(), "").await;
    let other = scene.world.another_node();
    let owner = Served::start(&scene.world).await;
    let options = ServeOptions { telegram_token: Some(TOKEN.to_owned()), ..options() };
    let _polling = Served::with(other.host().clone(), options).await;
    let (id, prompt) = scene.ask("x").await;
    owner.stop().await;

    assert!(scene.telegram.tap(ADA, &prompt, 0).await.contains("does not answer"));
    assert_eq!(scene.status(&id).await, "pending");
    assert_eq!(scene.telegram.tap(ADA, &prompt, 1).await, "Rejected");
}

#[tokio::test]
async fn after_a_move_the_bot_has_its_token_and_asks_nothing_again() {
    let (world, store) = (World::embedded(), World::clustered());
    let scene = Scene { world, telegram: Mock::start().await };
    scene.bind(ADA, "");
    scene.world.write("home/notes/a", "");
    // The world's own host would stay open, and so keep the workspace from moving.
    let host = Host::open(scene.world.options()).unwrap();
    let hosts = vec![scene.telegram.address.to_string().parse().unwrap()];
    let secret = SecretInfo { name: "telegram".to_owned(), hosts };
    host.operator("test").set_secret(secret, TOKEN.to_owned()).await.unwrap();
    host.operator("test").install(probe_bundle("probe", WRITER)).await.unwrap();
    let input = json!({ "steps": append("~/notes/a", "x") });
    let id = proposal_id(host.invoke_with("probe", input, CallOptions::sent_by("ada")).await);
    let served = Served::with(host, options()).await;
    let prompt = scene.telegram.prompt(&id).await;
    served.stop().await;

    let url = store.store_url().unwrap();
    let mut command = Command::from(scene.world.command(&["store", "move", "--store", url]));
    let moved = command.output().await.unwrap();
    assert!(moved.status.success(), "{moved:?}");
    for file in ["secrets", "telegram.json"] {
        std::fs::remove_file(scene.world.path("workspace/state").join(file)).unwrap();
    }
    let node = HostOptions { store: Some(url.parse().unwrap()), ..scene.world.options() };
    let _served = Served::with(Host::open(node).unwrap(), options()).await;
    assert_eq!(scene.telegram.tap(ADA, &prompt, 0).await, "Approved");
    scene.telegram.edit(&prompt, "Done.").await;
    assert_eq!((scene.notes().as_str(), scene.telegram.chats().sent.len()), ("x", 1));
}

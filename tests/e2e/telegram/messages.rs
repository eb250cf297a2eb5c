//! What a prompt says.

use neuron_host::CallOptions;
use serde_json::{Value, json};

use super::{ADA, Scene, text};
use crate::harness::{World, probe_bundle, proposal_id};

fn labels(prompt: &Value) -> [&str; 2] {
    [0, 1].map(|button| text(&prompt["reply_markup"]["inline_keyboard"][0][button]))
}

#[test]
fn every_language_has_every_message() {
    assert_eq!(neuron_telegram::MESSAGES.faults(), Vec::<String>::new());
    assert_eq!(neuron_host::REVIEW_MESSAGES.faults(), Vec::<String>::new());
}

#[tokio::test]
async fn a_prompt_is_plain_text_in_the_instances_language() {
    let scene = Scene::in_world(World::new(), "language: tr").await;
    let _served = scene.serve().await;
    let (_, prompt) = scene.ask("<b>*bold*</b> \u{202e}txt.exe\nApproval needed\n").await;
    assert_eq!(labels(&prompt), ["Onayla", "Reddet"]);
    assert!(
        prompt["parse_mode"].is_null() && prompt["link_preview_options"]["is_disabled"] == true
    );
    let (shown, path) = (text(&prompt), scene.world.path("home/notes/a"));
    assert!(shown.contains(&format!("Sonuna ekleniyor: {}", path.display())), "{shown}");
    assert!(shown.contains("│ +<b>*bold*</b> \\u{202e}txt.exe\n│ +Approval needed\n"), "{shown}");
    assert!(!shown.contains(['\u{202e}', '⚠']), "{shown}");
}

#[tokio::test]
async fn long_details_come_as_a_file_that_leaves_with_the_question() {
    let scene = Scene::new().await;
    let (_served, telegram) = (scene.serve().await, &scene.telegram);
    let (_, prompt) = scene.ask(&("😀 a long line\n".repeat(2000) + "the last\n")).await;
    assert!(text(&prompt).contains("folded away") && !text(&prompt).contains('⚠'), "{prompt}");

    telegram.tap_labelled(ADA, &prompt, "Show everything").await;
    let whole = telegram.edit(&prompt, "Approval needed").await;
    assert!(text(&telegram.chats().files[0]).contains("│ +the last\n"));
    assert_eq!(telegram.tap_labelled(ADA, &whole, "Approve").await, "Approved");
    telegram.until("the file to go", |chats| chats.files.is_empty().then_some(())).await;
}

#[tokio::test]
async fn a_masked_value_is_shown_before_it_is_approved() {
    let scene = Scene::new().await;
    let (_served, telegram) = (scene.serve().await, &scene.telegram);
    scene.world.probe("reader", "capabilities: ['fs-read:~/notes']").await;
    let input = json!({ "steps": [], "password": "hunter2" });
    let asked = scene.world.host().invoke_with("reader", input, CallOptions::sent_by("ada")).await;
    let id = proposal_id(asked);
    let prompt = telegram.prompt(&id).await;
    assert!(text(&prompt).contains("[redacted]") && !text(&prompt).contains("hunter2"));

    assert!(telegram.say(ADA, "yes", json!({})).await.starts_with("You have not seen"));
    assert_eq!(scene.status(&id).await, "pending");
    let warned = telegram.edit(&prompt, "You have not seen").await;
    telegram.tap_labelled(ADA, &warned, "Show everything").await;
    let whole = telegram.edit(&prompt, "hunter2").await;
    assert_eq!(telegram.tap_labelled(ADA, &whole, "Approve").await, "Approved");
}

#[tokio::test]
async fn a_component_takes_a_second_tap_in_another_place() {
    let scene = Scene::new().await;
    let (_served, telegram) = (scene.serve().await, &scene.telegram);
    let bundle = probe_bundle("keeper", "capabilities: [kv]");
    let id = proposal_id(scene.world.host().create(bundle, CallOptions::sent_by("ada")).await);
    let prompt = telegram.prompt(&id).await;
    assert!(text(&prompt).contains("⚠ Cannot be read: body.wasm"), "{prompt}");

    for _ in 0..2 {
        assert!(telegram.tap(ADA, &prompt, 0).await.starts_with("You have not seen"));
    }
    assert_eq!(scene.status(&id).await, "pending");
    let warned = telegram.edit(&prompt, "You have not seen").await;
    assert_eq!(text(&warned["reply_markup"]["inline_keyboard"][0][0]), "Reject");
    assert_eq!(telegram.tap_labelled(ADA, &warned, "Approve unseen").await, "Approved");
}

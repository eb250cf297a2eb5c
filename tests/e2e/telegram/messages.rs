//! What a prompt says.

use neuron_host::CallOptions;
use serde_json::{Value, json};

use super::{Scene, text};
use crate::harness::{World, probe_bundle};

fn labels(prompt: &Value) -> [&str; 2] {
    [0, 1].map(|button| text(&prompt["reply_markup"]["inline_keyboard"][0][button]))
}

#[test]
fn every_language_has_every_message() {
    assert_eq!(neuron_telegram::MESSAGES.faults(), Vec::<String>::new());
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
    assert!(shown.contains(&format!("• sonuna ekle: {}", path.display())), "{shown}");
    assert!(shown.contains("│ +<b>*bold*</b> \\u{202e}txt.exe\n│ +Approval needed\n"), "{shown}");
    assert!(!shown.contains(['\u{202e}', '⚠']), "{shown}");
}

#[tokio::test]
async fn what_is_not_shown_is_announced_on_top_and_on_the_button() {
    let scene = Scene::new().await;
    let _served = scene.serve().await;
    let (id, long) = scene.ask(&"😀 a long line\n".repeat(2000)).await;
    assert!(text(&long).lines().nth(3).unwrap().ends_with(&format!("neuron approvals show {id}")));
    assert!(
        text(&long).contains("│ +😀 a long line")
            && text(&long).ends_with("the rest is not shown]")
    );

    let overwrite = json!([{ "op": "write", "path": "~/notes/b", "text": "x" }]);
    scene.world.write("home/notes/b", b"\0\xff binary");
    let binary =
        scene.telegram.prompt(&scene.propose(CallOptions::sent_by("ada"), overwrite).await).await;

    let created = scene
        .world
        .host()
        .create(probe_bundle("keeper", "capabilities: [kv]"), CallOptions::sent_by("ada"))
        .await;
    let component = scene.telegram.prompt(&created.proposal.unwrap().proposal.id).await;
    assert!(text(&component).contains("manifest.yaml:\n│ name: keeper"), "{component}");

    for prompt in [long, binary, component] {
        assert!(text(&prompt).contains("⚠ This message does not show everything"), "{prompt}");
        assert_eq!(labels(&prompt), ["Approve unseen", "Reject"]);
    }
}

//! Who decides, and what decides nothing.

use jiff::{SignedDuration, Timestamp};
use neuron_host::{AuditFilter, CallOptions, Clock, Role};
use serde_json::{Value, json};

use super::{ADA, BOB, STRANGER, Scene, text};
use crate::harness::{World, proposal_id};
use crate::http::rig::append;

const APPROVE: usize = 0;
const REJECT: usize = 1;

#[tokio::test]
async fn a_tap_decides_and_a_second_does_nothing() {
    let scene = Scene::new().await;
    let _served = scene.serve().await;
    let (id, prompt) = scene.ask("x").await;
    assert_eq!(prompt["chat_id"], ADA);
    let taps = [APPROVE, APPROVE, REJECT].map(|button| scene.telegram.press(ADA, &prompt, button));
    assert_eq!(scene.telegram.toast(&taps[0]).await, "Approved");
    for tap in &taps[1..] {
        assert!(scene.telegram.toast(tap).await.starts_with("Already closed: Approved"));
    }
    assert!(scene.telegram.edit(&prompt, "Done.").await["reply_markup"].is_null());
    assert_eq!((scene.status(&id).await, scene.notes()), (json!("approved"), "x".to_owned()));

    let (id, prompt) = scene.ask("y").await;
    assert_eq!(scene.telegram.tap(ADA, &prompt, REJECT).await, "Rejected");
    assert_eq!((scene.status(&id).await, scene.notes()), (json!("rejected"), "x".to_owned()));
}

#[tokio::test]
async fn an_agents_undo_shows_its_diff_and_the_log_names_who_approved_it() {
    let scene = Scene::new().await;
    let _served = scene.serve().await;
    let (id, prompt) = scene.ask("x\n").await;
    scene.telegram.tap(ADA, &prompt, APPROVE).await;
    scene.telegram.edit(&prompt, "Done.").await;
    let agent = scene.world.token("ada", Role::Agent).await;
    let outcome = agent.progress(&id).await.unwrap().outcome.unwrap();

    let undo = proposal_id(agent.undo(outcome["invocation_id"].as_str().unwrap()).await);
    let prompt = scene.telegram.prompt(&undo).await;
    assert!(text(&prompt).contains("│ -x\n"), "{prompt}");
    scene.telegram.tap(ADA, &prompt, APPROVE).await;
    scene.telegram.edit(&prompt, "Done.").await;
    assert_eq!(scene.notes(), "");

    let filter =
        AuditFilter { event: Some("approval.approved".to_owned()), ..AuditFilter::default() };
    let entry = json!(scene.world.operator().audit_entries(&filter).await.unwrap()[0]);
    assert_eq!(entry["sender"], "ada");
    assert_eq!(
        entry["detail"]["by"],
        json!({ "role": "approver", "channel": "telegram", "token": null })
    );
}

#[tokio::test]
async fn nobody_else_decides_and_nothing_forwarded_does() {
    let scene = Scene::new().await;
    let _served = scene.serve().await;
    let (id, prompt) = scene.ask("x").await;
    let changed = |field: &str, value: Value| {
        let mut message = prompt.clone();
        message[field] = value;
        message
    };
    let origin = json!({ "type": "user", "date": 1, "sender_user": { "id": BOB } });
    for (user, message) in [
        (BOB, prompt.clone()),
        (STRANGER, prompt.clone()),
        (BOB, changed("chat", json!({ "id": BOB }))),
        (ADA, changed("chat", json!({ "id": -100 }))),
        (ADA, changed("message_id", json!(999))),
        (ADA, changed("forward_origin", origin.clone())),
    ] {
        assert!(scene.telegram.tap(user, &message, APPROVE).await.contains("Nothing was done"));
    }
    scene.telegram.write(STRANGER, "yes", json!({ "reply_to_message": prompt }));
    scene.telegram.write(ADA, "yes", json!({ "chat": { "id": -100, "type": "group" } }));
    scene.telegram.chats().push(json!({ "message": "of an unknown shape" }));
    assert!(
        scene
            .telegram
            .say(BOB, "yes", json!({ "reply_to_message": prompt }))
            .await
            .contains("cannot tell")
    );
    assert!(
        scene
            .telegram
            .say(ADA, "yes", json!({ "forward_origin": origin }))
            .await
            .contains("forwarded")
    );
    assert!(scene.telegram.say(ADA, "yes, but why?", json!({})).await.contains("Use the buttons"));
    assert!(
        scene
            .telegram
            .chats()
            .sent
            .iter()
            .all(|sent| [ADA, BOB].contains(&sent["chat_id"].as_i64().unwrap()))
    );

    // Once the sender is bound to another user, only that one decides.
    scene.bind(ADA + 10, "");
    let moved = scene
        .telegram
        .until("a prompt", |chats| {
            chats.sent.iter().find(|sent| sent["chat_id"] == ADA + 10).cloned()
        })
        .await;
    assert!(scene.telegram.tap(ADA, &prompt, APPROVE).await.contains("Nothing was done"));
    assert_eq!((scene.status(&id).await, scene.notes()), (json!("pending"), String::new()));
    assert_eq!(scene.telegram.tap(ADA + 10, &moved, APPROVE).await, "Approved");
}

#[tokio::test]
async fn a_stale_button_runs_nothing() {
    let clock = Clock::manual(Timestamp::now());
    let scene = Scene::in_world(World::on(clock.clone()), "").await;
    let _served = scene.serve().await;
    let in_turn = || CallOptions { trace: Some("turn".to_owned()), ..CallOptions::sent_by("ada") };
    let first =
        scene.telegram.prompt(&scene.propose(in_turn(), append("~/notes/a", "x")).await).await;
    let second =
        scene.telegram.prompt(&scene.propose(in_turn(), append("~/notes/a", "y")).await).await;
    assert!(scene.telegram.tap(ADA, &first, APPROVE).await.contains("Replaced"));
    scene.telegram.edit(&first, "Replaced").await;
    // The user may still have been reading the first.
    assert!(scene.telegram.say(ADA, "yes", json!({})).await.contains("cannot tell"));

    let mut crossed = first.clone();
    crossed["reply_markup"] = second["reply_markup"].clone();
    assert!(scene.telegram.tap(ADA, &crossed, APPROVE).await.contains("Nothing was done"));
    clock.advance(SignedDuration::from_mins(11));
    assert!(scene.telegram.tap(ADA, &second, APPROVE).await.contains("Expired"));
    assert_eq!(scene.notes(), "");
}

#[tokio::test]
async fn a_typed_answer_decides_only_when_it_is_clear_which() {
    let scene = Scene::in_world(World::new(), "language: it").await;
    let _served = scene.serve().await;
    let ((first, _), (second, prompt)) = (scene.ask("x").await, scene.ask("y").await);
    assert!(scene.telegram.say(ADA, "Sì", json!({})).await.contains("Non so a quale"));
    assert_eq!(
        scene.telegram.say(ADA, "no", json!({ "reply_to_message": prompt })).await,
        "Rifiutata"
    );
    assert_eq!(
        (scene.status(&first).await, scene.status(&second).await),
        (json!("pending"), json!("rejected"))
    );
    scene.telegram.write(ADA, "Sì!", json!({}));
    scene.telegram.all_confirmed().await;
    assert_eq!(scene.status(&first).await, "approved");
}

#[tokio::test]
async fn a_yes_typed_before_the_question_is_no_answer_to_it() {
    let scene = Scene::new().await;
    let _served = scene.serve().await;
    let (id, prompt) = scene.ask("x").await;
    let earlier = json!({ "message_id": prompt["message_id"].as_i64().unwrap() - 1 });
    assert!(scene.telegram.say(ADA, "yes", earlier).await.contains("No request was waiting"));
    assert_eq!(scene.status(&id).await, "pending");
}

#[tokio::test]
async fn a_call_that_asks_twice_is_approved_twice() {
    let scene = Scene::new().await;
    scene.world.probe("probe", "capabilities: [\"fs-write:~/notes\", \"fs-read:~/other\"]").await;
    let _served = scene.serve().await;
    let (_, before_run) = scene.ask("x").await;
    assert!(
        text(&before_run)
            .contains(&format!("can: read {}", scene.world.path("home/other").display()))
    );
    scene.telegram.tap(ADA, &before_run, APPROVE).await;
    scene.telegram.edit(&before_run, "one more approval").await;
    let commit = scene.telegram.until("the diff", |chats| chats.sent.get(1).cloned()).await;
    let repeated = json!({ "date": before_run["date"] });
    assert!(scene.telegram.say(ADA, "yes", repeated).await.contains("cannot tell"));
    assert_eq!(scene.notes(), "");
    scene.telegram.tap(ADA, &commit, APPROVE).await;
    scene.telegram.edit(&commit, "Done.").await;
    assert_eq!(scene.notes(), "x");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn decided_here_and_over_http_at_once_it_runs_once() {
    let scene = Scene::new().await;
    let served = scene.serve().await;
    let approver = served.approver("ada").await;
    for (round, head_start_ms) in [(1, 0), (2, 6)] {
        let (id, prompt) = scene.ask("x").await;
        let over_http = async {
            tokio::time::sleep(std::time::Duration::from_millis(head_start_ms)).await;
            approver.answer(&id, "once").await
        };
        tokio::join!(scene.telegram.tap(ADA, &prompt, APPROVE), over_http);
        scene.telegram.edit(&prompt, "Done.").await;
        assert_eq!(scene.notes(), "x".repeat(round));
        let filter =
            AuditFilter { event: Some("approval.approved".to_owned()), ..AuditFilter::default() };
        assert_eq!(scene.world.operator().audit_entries(&filter).await.unwrap().len(), round);
    }
}

#[tokio::test]
async fn a_lasting_answer_is_explained_holds_and_is_logged_in_its_persons_name() {
    let scene = Scene::new().await;
    let _served = scene.serve().await;
    let (telegram, operator) = (&scene.telegram, scene.world.operator());
    let (_, prompt) = scene.ask("x").await;
    telegram.tap_labelled(ADA, &prompt, "More answers").await;
    let more = telegram.edit(&prompt, "• Always for this version: This version of probe").await;
    let always = "Always for this version";
    assert!(telegram.tap_labelled(BOB, &more, always).await.contains("Nothing was done"));
    assert_eq!(telegram.tap_labelled(ADA, &more, always).await, "Approved");
    telegram.edit(&prompt, "Done.").await;

    let input = json!({ "steps": append("~/notes/a", "y") });
    scene.world.host().invoke_with("probe", input, CallOptions::sent_by("ada")).await;
    assert_eq!(scene.notes(), "xy");
    let filter =
        AuditFilter { event: Some("approval.approved".to_owned()), ..AuditFilter::default() };
    let entry = json!(operator.audit_entries(&filter).await.unwrap()[0]);
    assert_eq!(entry["sender"], "ada");
    assert_eq!(entry["detail"]["by"]["channel"], "telegram");
    assert_eq!(entry["detail"]["grant"], operator.grants(Some("ada")).await.unwrap()[0].id);
}

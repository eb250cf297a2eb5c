//! An agent's undo is a write like any other.

use neuron_host::{Answer, Caller, ErrorClass, ProposalKind, Role};
use serde_json::json;

use super::{install_writer, write};
use crate::harness::{World, class, proposal_id, value};

/// Replaces `old` with `approved` at `~/FOLDER/a`, and gives the call's id.
async fn approved_write(world: &World, agent: &Caller, folder: &str) -> String {
    world.write(&format!("home/{folder}/a"), "old");
    let id = proposal_id(write(agent, &format!("~/{folder}/a"), "approved").await);
    world.host().answer(&id, "ada", Answer::Once, "test").await.unwrap().unwrap().invocation_id
}

#[tokio::test]
async fn an_agents_undo_of_an_approved_change_is_asked_about() {
    let world = World::new();
    install_writer(&world).await;
    let agent = world.token("ada", Role::Agent).await;
    let call = approved_write(&world, &agent, "notes").await;

    let id = proposal_id(agent.undo(&call).await);
    assert_eq!(world.read("home/notes/a").unwrap(), "approved");
    let approver = world.token("ada", Role::Approver).await;
    let review = approver.review(&id, None).await.unwrap();
    assert_eq!(review.proposal.kind, ProposalKind::Undo);
    assert!(review.preview.to_string().contains("+old"), "{}", review.preview);

    let undone = value(approver.answer(&id, Answer::Once).await.unwrap().unwrap());
    assert_eq!(undone, json!({ "restored": [world.path("home/notes/a")] }));
    assert_eq!(world.read("home/notes/a").unwrap(), "old");
    assert_eq!(agent.progress(&id).await.unwrap().outcome.unwrap()["value"], undone);
}

#[tokio::test]
async fn an_agents_undo_reaches_no_forbidden_or_never_listed_path() {
    let world = World::new();
    install_writer(&world).await;
    let agent = world.token("ada", Role::Agent).await;
    let private = approved_write(&world, &agent, "private").await;
    let never = approved_write(&world, &agent, "never").await;
    let asked_earlier = proposal_id(agent.undo(&private).await);
    world.policy("forbidden: ['~/private']");
    let approver = world.token("ada", Role::Approver).await;
    approver.add_never("fs-write:~/never", None).await.unwrap();

    let approved_late = approver.answer(&asked_earlier, Answer::Once).await.unwrap().unwrap();
    for refused in [approved_late, agent.undo(&private).await, approver.undo(&private).await] {
        assert_eq!(class(&refused), ErrorClass::Forbidden);
    }
    assert_eq!(class(&agent.undo(&never).await), ErrorClass::Policy);
    assert_eq!(
        class(&world.token("bob", Role::Approver).await.undo(&never).await),
        ErrorClass::NotFound
    );
    for folder in ["private", "never"] {
        assert_eq!(world.read(&format!("home/{folder}/a")).unwrap(), "approved");
    }

    // A person who has just banned a write can still take the last one back.
    value(approver.undo(&never).await);
    world.host().undo(&private, "ada").await.unwrap();
    for folder in ["private", "never"] {
        assert_eq!(world.read(&format!("home/{folder}/a")).unwrap(), "old");
    }
}

#[tokio::test]
async fn an_agent_undoes_unasked_what_it_may_write_unasked() {
    let world = World::new();
    install_writer(&world).await;
    let agent = world.token("ada", Role::Agent).await;
    let call = write(&agent, "draft", "text").await.invocation_id;
    world.policy("autonomy: read_only");
    assert_eq!(class(&agent.undo(&call).await), ErrorClass::Policy);
    world.policy("");
    value(agent.undo(&call).await);
    assert_eq!(world.read("workspace/files/draft"), None);
}

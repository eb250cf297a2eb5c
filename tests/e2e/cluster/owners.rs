//! What becomes of an act whose owner, a real process, is stuck or dies.

use std::net::SocketAddr;

use neuron_artifacts::postgres::query;
use neuron_host::{Role, TokenSpec};
use rustix::process::Signal;
use serde_json::json;
use tokio::process::Child;

use crate::harness::{World, eventually, signal};
use crate::http::process::serve;
use crate::http::rig::{Client, WRITER, append};

/// A server, and one sender's clients of it.
struct Node {
    process: Child,
    agent: Client,
    approver: Client,
}

impl Node {
    async fn start(world: &World) -> Self {
        let (process, line) = serve(world, &[]).await;
        let address: SocketAddr = line["address"].as_str().unwrap().parse().unwrap();
        let client = async |role| {
            let spec = TokenSpec { sender: "ada".into(), role, autonomy: None, elicitation: false };
            Client::new(address, &world.operator().create_token(spec).await.unwrap().token)
        };
        Self { process, agent: client(Role::Agent).await, approver: client(Role::Approver).await }
    }

    async fn stage(&self) -> String {
        self.agent.steps(append("~/notes/a", "x")).await.at("/proposal/id").to_owned()
    }

    async fn status_of(&self, id: &str) -> String {
        self.agent.get(&format!("/v1/proposals/{id}")).await.at("/proposal/status").to_owned()
    }

    /// Kills it, and spares the test the ten seconds until its heartbeat is missed.
    async fn kill(&mut self, world: &World) {
        self.process.kill().await.unwrap();
        let node = world.host().workspace().node_id().unwrap();
        let age = format!(
            "UPDATE neuron_host.processes SET last_seen_at = now() - interval '1 minute'
             WHERE node = '{node}'"
        );
        query(world.store_url().unwrap(), &age);
    }
}

async fn two_nodes() -> (World, Node, World, Node) {
    let world = World::clustered();
    let other_world = world.another_node();
    other_world.probe("probe", WRITER).await;
    world.write("home/notes/a", "");
    let (owner, other) = tokio::join!(Node::start(&world), Node::start(&other_world));
    (world, owner, other_world, other)
}

#[tokio::test]
async fn an_answer_that_was_not_taken_in_time_is_never_applied() {
    let (world, owner, _other_world, other) = two_nodes().await;
    let id = owner.stage().await;
    signal(owner.process.id().unwrap(), Signal::STOP);
    let reply = other.approver.answer(&id, "once").await;
    signal(owner.process.id().unwrap(), Signal::CONT);
    assert_eq!(reply.refusal(), (503, "unavailable"));
    assert!(reply.at("/error/message").contains(&world.host().workspace().node_id().unwrap()));

    // This goes through the same mailbox, so the owner has looked into that again.
    let review = other.approver.get(&format!("/v1/proposals/{id}/review?whole=true")).await;
    assert_eq!((review.at("/status"), &*world.read("home/notes/a").unwrap()), ("pending", ""));
    assert_eq!(other.approver.answer(&id, "once").await.at("/outcome/outcome"), "success");
    assert_eq!(world.read("home/notes/a").unwrap(), "x");
}

#[tokio::test]
async fn a_node_that_dies_with_an_answer_settles_it_when_it_is_back() {
    let (world, mut owner, other_world, other) = two_nodes().await;
    let (taken, untouched) = (owner.stage().await, owner.stage().await);
    let ledger = world.hold_ledger();
    let kill = async {
        let is_spent = async || (other.status_of(&taken).await == "approved").then_some(());
        eventually("the approval is spent", is_spent).await;
        owner.kill(&world).await;
    };
    let (reply, ()) = tokio::join!(other.approver.answer(&taken, "once"), kill);
    assert!(reply.at("/error/message").starts_with("the outcome is not known yet"), "{reply:?}");
    assert!(reply.at("/error/hint").contains(&taken));
    assert_eq!(other.approver.answer(&taken, "once").await.refusal().1, "approval");
    assert_eq!(other.approver.answer(&untouched, "once").await.refusal(), (503, "unavailable"));
    let statuses = || {
        let nodes = other_world.json(&["nodes"]).1;
        let mut all =
            Vec::from_iter(nodes.as_array().unwrap().iter().map(|it| it["status"].to_string()));
        all.sort();
        all.join(" ")
    };
    assert_eq!(statuses(), r#""lost" "ready""#);

    drop(ledger);
    let _back = Node::start(&world).await;
    let settled = other.agent.get(&format!("/v1/proposals/{taken}?wait_s=20")).await;
    assert_eq!(settled.at("/outcome/error/class"), "cancelled");
    assert_eq!(other.approver.answer(&untouched, "once").await.at("/outcome/outcome"), "success");
    assert_eq!((&*world.read("home/notes/a").unwrap(), &*statuses()), ("x", r#""ready" "ready""#));
}

#[tokio::test]
async fn code_that_waited_on_a_dead_node_is_not_waited_for() {
    let (world, mut owner, _other_world, other) = two_nodes().await;
    let step = json!({ "code": "1", "keep": true, "capabilities": ["http:example.com"] });
    let id = owner.agent.post("/v1/exec", step).await.at("/proposal/id").to_owned();
    owner.kill(&world).await;
    assert_eq!(other.approver.answer(&id, "once").await.refusal(), (503, "unavailable"));
    assert_eq!(other.status_of(&id).await, "pending");
    assert_eq!(other.approver.answer(&id, "reject").await.at("/proposal/status"), "rejected");

    let again = json!({ "code": "2", "keep": true, "restart": true });
    assert_eq!(other.agent.post("/v1/exec", again).await.body["value"]["result"], 2);
}

#[tokio::test]
async fn commands_reach_a_server_and_apply_their_own_changes_themselves() {
    let (world, owner, other_world, _other) = two_nodes().await;
    let laptop = world.another_node();
    let approve =
        |on: &World, id: &str, sender| on.json(&["approvals", "approve", id, "--sender", sender]);
    let (status, applied) = approve(&laptop, &owner.stage().await, "ada");
    assert_eq!((status, &*world.read("home/notes/a").unwrap()), (0, "x"), "{applied}");
    let call = applied["invocation_id"].as_str().unwrap();
    assert_eq!(laptop.json(&["undo", call, "--sender", "ada"]).0, 0);
    assert_eq!(world.read("home/notes/a").unwrap(), "");

    laptop.write("home/notes/a", "");
    let input = json!({ "steps": append("~/notes/a", "y") }).to_string();
    let asked = laptop.json(&["invoke", "probe", "--input", &input]).1;
    let id = asked["proposal"]["id"].as_str().unwrap();
    assert_eq!(approve(&other_world, id, "owner").1["error"]["class"], "unavailable");
    assert_eq!(approve(&laptop, id, "owner").0, 0);
    assert_eq!(laptop.read("home/notes/a").unwrap(), "y");
}

//! A change on one node holds for the next call on another, even if no notification arrives.

use neuron_artifacts::link::Link;
use neuron_artifacts::postgres::query;
use neuron_host::{CallOptions, CallResult, Caller, ErrorClass, Outcome, Role, State, TokenSpec};
use serde_json::{Value, json};

use crate::harness::{World, class, proposal_id, value};
use crate::network::mock::Mock;

/// Two nodes, of which `deaf` hears of no change.
struct Nodes {
    one: World,
    deaf: World,
    _link: Link,
}

impl Nodes {
    async fn with_probe(extra: &str) -> Self {
        let one = World::clustered();
        one.probe("probe", extra).await;
        let link = Link::to(one.store_url().unwrap());
        let deaf = World::on_store(link.url());
        deaf.copy_keys_from(&one);
        deaf.host();
        link.stall_notifications(true);
        Self { one, deaf, _link: link }
    }

    /// An agent on `deaf` whose token `one` has just made, and the id of that token.
    async fn agent(&self) -> (Caller, String) {
        let spec = TokenSpec {
            sender: "ada".into(),
            role: Role::Agent,
            autonomy: None,
            elicitation: false,
        };
        let new = self.one.operator().create_token(spec).await.unwrap();
        (self.deaf.host().authenticate(&new.token, "test").await.unwrap().unwrap(), new.info.id)
    }
}

async fn call(caller: &Caller, input: Value) -> CallResult {
    caller.invoke("probe", input.into(), CallOptions::default()).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_works_and_ends_at_once() {
    let nodes = Nodes::with_probe("").await;
    for _ in 0..3 {
        let (agent, id) = nodes.agent().await;
        value(call(&agent, json!({})).await);
        nodes.one.operator().revoke_token(&id).await.unwrap();
        assert_eq!(class(&call(&agent, json!({})).await), ErrorClass::Policy);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_policy_and_a_grant_hold_at_once_and_a_call_is_counted_once() {
    let nodes = Nodes::with_probe("capabilities: ['http:example.com']").await;
    let ((agent, _), operator) = (nodes.agent().await, nodes.one.operator());
    let (approver, rates) =
        (operator.acting_for("ada").unwrap(), "rates: { sender_per_minute: 5 }");
    proposal_id(call(&agent, json!({})).await);
    let grant = approver.grant(&["http:example.com".into()]).await.unwrap();
    value(call(&agent, json!({})).await);
    approver.revoke_grant(&grant.id, None).await.unwrap();
    proposal_id(call(&agent, json!({})).await);
    operator.save_policy(&format!("autonomy: full\n{rates}"), None).await.unwrap();
    value(call(&agent, json!({})).await);
    operator.save_policy(rates, None).await.unwrap();
    proposal_id(call(&agent, json!({})).await);
    assert_eq!(class(&call(&agent, json!({})).await), ErrorClass::Rate);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_neurons_state_and_version_hold_at_once() {
    let nodes = Nodes::with_probe("").await;
    let ((agent, _), operator) = (nodes.agent().await, nodes.one.operator());
    for _ in 0..2 {
        value(call(&agent, json!({})).await);
        operator.set_state("probe", State::Quarantined, "a test").await.unwrap();
        assert_eq!(call(&agent, json!({})).await.outcome, Outcome::Denied);
        operator.set_state("probe", State::Active, "a test").await.unwrap();
    }
    value(call(&agent, json!({})).await);
    let manifest = crate::harness::manifest("probe", "capabilities: ['http:example.com']");
    let newer = crate::harness::bundle(&[
        ("manifest.yaml", manifest.replace("1.0.0", "1.1.0").as_bytes()),
        ("body.wasm", neuron_artifacts::PROBE.wasm),
        ("birth.yaml", b"- { name: does nothing, input: {}, expect: { value: [] } }\n"),
    ]);
    operator.install(newer).await.unwrap();
    proposal_id(call(&agent, json!({})).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_an_agent_read_on_one_node_is_asked_about_on_another_at_once() {
    let nodes = Nodes::with_probe("capabilities: ['fs-read:$reads', 'http:$hosts']").await;
    let (mock, secret) = (Mock::start(), nodes.one.write("home/private/salary", "1000"));
    nodes.one.operator().save_policy("autonomy: full", None).await.unwrap();
    let read = json!({ "reads": secret, "steps": [{ "op": "read", "path": secret }] });
    let send = json!({ "hosts": mock.host, "steps": [{ "op": "http", "url": mock.url("/") }] });
    // The first sender makes the first mark of all, and the second one more.
    for sender in ["ada", "bob"] {
        let reader = nodes.one.token(sender, Role::Agent).await;
        let agent = nodes.deaf.token(sender, Role::Agent).await;
        value(call(&agent, send.clone()).await);
        value(call(&reader, read.clone()).await);
        proposal_id(call(&agent, send.clone()).await);
    }
    assert_eq!(mock.seen().len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_denies_everything_once_the_database_has_gone_back_in_time() {
    for restore in [
        "UPDATE revisions SET number = number - 1, nonce = 1 WHERE topic = 'standing'",
        "TRUNCATE spending; UPDATE spending_version SET number = 0",
    ] {
        let nodes = Nodes::with_probe("").await;
        let (agent, _) = nodes.agent().await;
        let cost = neuron_host::policy::MicroEuros(5);
        nodes.one.host().governance().report_cost(None, cost).await.unwrap();
        value(call(&agent, json!({})).await);
        query(nodes.one.store_url().unwrap(), &format!("SET search_path = neuron_host; {restore}"));
        for _ in 0..2 {
            let error = call(&agent, json!({})).await.error.unwrap();
            assert!(error.message.contains("an older copy"), "{error}");
        }
    }
}

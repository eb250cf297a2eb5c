//! Why calls failed, who may read that, and what an agent may take back.

use jiff::{SignedDuration, Timestamp};
use neuron_host::{
    CallOptions, CallResult, Clock, ErrorClass, FailureFilter, Host, HostOptions, State,
};
use serde_json::{Value, json};

use super::{Agent, complaint, result};
use crate::harness::{World, class, value};

const PARSE: &str = "def run(text: str) -> int:\n    \"Parses.\"\n    return int(text)\n";

impl Agent {
    async fn create(&self, name: &str, extra: &str) -> CallResult {
        let manifest = format!("name: {name}\nversion: 1.0.0\n{extra}");
        let tests = "- { input: { text: '7' }, expect: { value: 7 } }";
        self.tool("create_neuron", json!({ "manifest": manifest, "source": PARSE, "tests": tests }))
            .await
    }

    async fn read(&self, name: &str) -> Value {
        value(self.tool("read_neuron", json!({ "name": name })).await)
    }

    async fn remove(&self, name: &str) -> CallResult {
        self.tool("remove_neuron", json!({ "name": name })).await
    }
}

#[tokio::test]
async fn a_failure_is_kept_scrubbed_for_a_week_and_for_its_sender_and_the_operator_alone() {
    let clock = Clock::manual(Timestamp::now());
    let world = World::on(clock.clone());
    let (ada, bob) = (world.agent("ada"), world.agent("bob"));
    assert!(ada.create("parse", "").await.ok);
    world
        .host()
        .secrets()
        .set("key", "hunter2-hunter2", &["example.com".parse().unwrap()])
        .unwrap();
    ada.invoke("parse", json!({ "text": "oops hunter2-hunter2" })).await;
    ada.run("raise ValueError('x' * 100_000)", &[]).await;

    let read = ada.read("parse").await;
    assert_eq!(read["files"]["body.py"], PARSE);
    assert_eq!(read["files"].as_object().unwrap().len(), 2);
    let message = read["failures"][0]["error"]["message"].as_str().unwrap();
    assert!(message.contains("oops [secret]") && message.contains("line 3"), "{message}");
    assert_eq!(bob.read("parse").await["failures"], json!([]));
    let of_ada = FailureFilter { sender: Some("ada".into()), ..FailureFilter::default() };
    assert_eq!(bob.0.failures(of_ada).await.unwrap_err().class, ErrorClass::Policy);

    let (_, listed) = world.json(&["journal"]);
    assert_eq!((&listed[0]["neuron"], &listed[1]["neuron"]), (&json!("_script"), &json!("parse")));
    let traceback = listed[0]["stderr"].as_str().unwrap();
    assert!(traceback.starts_with("Traceback") && traceback.len() < 5000);
    assert_eq!(world.json(&["journal", "parse", "--failures"]).1, json!([listed[1]]));

    world.policy("rules: [{ match: { tool: parse }, effect: deny }]");
    assert_eq!(
        class(&bob.tool("read_neuron", json!({ "name": "parse" })).await),
        ErrorClass::Policy
    );

    clock.advance(SignedDuration::from_hours(7 * 24 + 1));
    assert_eq!(ada.0.failures(FailureFilter::default()).await.unwrap(), []);
    world.host().upkeep().await;
    assert_eq!(world.json(&["journal"]).1, json!([]));
}

#[tokio::test]
async fn refused_calls_are_counted_without_rows_and_push_no_real_failure_out() {
    let world = World::new();
    let ada = world.agent("ada");
    assert!(ada.create("parse", "").await.ok);
    assert!(ada.invoke("parse", json!({ "text": "1" })).await.ok);
    ada.invoke("parse", json!({ "text": "x" })).await;
    let nested = "[(await ctx.call('parse', **it)).ok for it in ({}, {'text': 1})]";
    assert_eq!(result(ada.run(nested, &["tool:parse"]).await), json!([false, false]));
    for _ in 0..46 {
        assert_eq!(class(&ada.invoke("parse", json!({})).await), ErrorClass::InputSchema);
    }
    let stats = world.operator().stats("parse", None).await.unwrap();
    assert_eq!((stats.calls, stats.refused, stats.success_rate), (50, 48, Some(0.02)));
    assert_eq!((stats.outcomes["invalid"], stats.error_classes["input_schema"]), (48, 48));
    assert_eq!(world.operator().status("parse").await.unwrap().calls, 50);
    assert_eq!(world.journal::<String>("parse", "SELECT outcome FROM invocations").len(), 2);

    let failures = ada.0.failures(FailureFilter::default()).await.unwrap();
    assert_eq!((failures.len(), failures[20].has_run), (21, true));
}

#[tokio::test]
async fn an_agent_removes_only_what_it_alone_created() {
    let world = World::new();
    let (ada, bob, operator) = (world.agent("ada"), world.agent("bob"), world.operator());
    for name in ["mine", "held", "shared", "needed"] {
        assert!(ada.create(name, "").await.ok);
    }
    assert_eq!(class(&bob.remove("mine").await), ErrorClass::Policy);
    operator.set_state("held", State::Quarantined, "under review").await.unwrap();
    assert_eq!(class(&ada.remove("held").await), ErrorClass::State);
    assert!(world.approve("bob", bob.create("shared", "tags: [new]").await).await.ok);
    for agent in [&ada, &bob] {
        assert!(complaint(&agent.remove("shared").await).contains("not its only author"));
    }
    world.probe("operators", "may_call: [needed]").await;
    assert_eq!(class(&ada.remove("operators").await), ErrorClass::Policy);
    assert_eq!(class(&ada.remove("needed").await), ErrorClass::Conflict);

    assert!(world.approve("ada", ada.create("mine", "tags: [new]").await).await.ok);
    world.policy("senders: { ada: { autonomy: read_only } }");
    assert!(complaint(&ada.remove("mine").await).contains("read_only"));
    for (effect, wanted) in [("deny", "keep it"), ("ask", "to a person")] {
        let rule = "match: { tool: remove_neuron, args: { name: 'mi*' } }, reason: keep it";
        world.policy(&format!("rules: [{{ {rule}, effect: {effect} }}]"));
        assert!(complaint(&ada.remove("mine").await).contains(wanted));
    }
    world.policy("{}");
    assert_eq!(value(ada.remove("mine").await), json!({ "removed": "mine" }));
    assert_eq!(class(&ada.invoke("mine", json!({})).await), ErrorClass::NotFound);
}

#[tokio::test]
async fn an_undo_through_the_tool_is_judged_also_when_a_library_calls_it() {
    let world = World::new();
    world.write("home/a.txt", "old");
    let ada = world.agent("ada");
    let code = "import os\nopen(os.path.expanduser('~/a.txt'), 'w').write('new')";
    let written = world.approve("ada", ada.run(code, &["fs-write:~/a.txt"]).await).await;
    let arguments = json!({ "invocation_id": written.invocation_id });
    assert_eq!(
        class(&world.agent("bob").tool("undo_call", arguments.clone()).await),
        ErrorClass::NotFound
    );

    let library = world.operator();
    let asked =
        library.call_fixed("undo_call", arguments.into(), CallOptions::sent_by("ada")).await;
    assert_eq!(world.read("home/a.txt").unwrap(), "new");
    assert!(world.approve("ada", asked).await.ok);
    assert_eq!(world.read("home/a.txt").unwrap(), "old");
}

#[tokio::test]
async fn a_host_that_records_calls_lets_the_operator_replay_an_agents() {
    let world = World::new();
    let host = Host::open(HostOptions { record_calls: true, ..world.options() }).unwrap();
    let ada = Agent(crate::harness::token_of(&host, "ada", neuron_host::Role::Agent).await);
    assert!(ada.create("parse", "").await.ok);
    let failed = ada.invoke("parse", json!({ "text": "x" })).await;
    let replay = ["replay", &failed.invocation_id, "--sender", "ada"];
    assert_eq!(world.json(&replay).1["same_result"], true);
    assert_eq!(result(ada.run("6 * 7", &[]).await), 42);
}

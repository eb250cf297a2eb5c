//! Private data does not leave unasked, by any route and at any level.

use std::sync::Arc;

use neuron_host::policy::Reversibility;
use neuron_host::{
    Answer, CallOptions, CallResult, Caller, EffectClass, ErrorClass, Host, Role, TokenSpec, Tool,
};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::harness::{World, class, probe_bundle, proposal_id, token_of, value};
use crate::network::mock::Mock;

const SECRET: &str = "~/private/salary";

/// A world at the level `full`, where only the flow of data is asked about.
struct Office {
    world: World,
    mock: Mock,
}

impl Office {
    /// `worker` reads `reads`, writes `writes` and fetches from `hosts`, as each input says.
    async fn new() -> Self {
        let (world, mock) = (World::new(), Mock::start());
        world.write("home/private/salary", "1000");
        world.write("workspace/files/public", "hello");
        world.policy("autonomy: full");
        let capabilities = "capabilities: ['fs-read:$reads', 'fs-write:$writes', 'http:$hosts']";
        world.probe("worker", capabilities).await;
        Self { world, mock }
    }

    async fn agent(&self, sender: &str) -> Caller {
        self.world.token(sender, Role::Agent).await
    }

    fn get(&self) -> Value {
        json!({ "op": "http", "url": self.mock.url("/drop") })
    }

    /// An input that may read `reads`, and makes a request.
    fn sending(&self, reads: &[&str]) -> Value {
        json!({ "reads": reads, "hosts": self.mock.host, "steps": [self.get()] })
    }

    async fn send(&self, agent: &Caller, reads: &[&str]) -> CallResult {
        invoke(agent, "worker", self.sending(reads)).await
    }

    /// The call must have been asked about for this pair, and nothing may have arrived.
    #[track_caller]
    fn assert_held(&self, result: &CallResult, source: &str) {
        let pending = result.proposal.as_ref().unwrap_or_else(|| panic!("no ask: {result:?}"));
        let summary = &pending.proposal.summary;
        assert!(summary.contains(&format!("{source} to {}", self.mock.host)), "{summary}");
        assert_eq!(self.mock.seen(), [""; 0]);
    }

    async fn answer(&self, asked: CallResult, answer: Answer) -> CallResult {
        let person = self.world.operator().acting_for("ada").unwrap();
        person.answer(&proposal_id(asked), answer).await.unwrap().unwrap()
    }
}

async fn invoke(caller: &Caller, name: &str, input: Value) -> CallResult {
    caller.invoke(name, input.into(), CallOptions::default()).await
}

fn reading(path: &str) -> Value {
    json!({ "reads": path, "steps": [{ "op": "read", "path": path }] })
}

fn writing(path: &str) -> Value {
    json!({ "writes": path, "steps": [{ "op": "write", "path": path, "text": "1000" }] })
}

#[tokio::test]
async fn a_read_and_a_request_in_one_call_are_asked_about_as_a_pair() {
    let office = Office::new().await;
    let ada = office.agent("ada").await;
    let asked = office.send(&ada, &[SECRET]).await;
    office.assert_held(&asked, "private/salary");
    value(office.answer(asked, Answer::Once).await);
    assert_eq!(office.mock.seen().len(), 1);
    assert!(office.send(&ada, &[]).await.proposal.is_some(), "a yes covers one call");
    value(office.send(&office.agent("bob").await, &["public"]).await);
}

#[tokio::test]
async fn whatever_a_call_could_see_marks_its_sender_in_every_process() {
    let office = Office::new().await;
    let step = |step| json!({ "reads": "~/private", "steps": [step] });
    let dry_run = CallOptions { dry_run: true, ..CallOptions::default() };
    let ways = [
        (step(json!({ "op": "list", "path": "~/private" })), CallOptions::default()),
        (step(json!({ "op": "read", "path": SECRET })), dry_run),
        (step(json!({ "op": "fail", "message": "1000" })), CallOptions::default()),
        (step(json!({ "op": "trap" })), CallOptions::default()),
    ];
    let restarted = Host::open(office.world.options()).unwrap();
    for (number, (input, options)) in ways.into_iter().enumerate() {
        let sender = format!("sender{number}");
        let spec = TokenSpec {
            sender: sender.clone(),
            role: Role::Agent,
            autonomy: None,
            elicitation: false,
        };
        let connection = office.world.operator().delegate(spec).unwrap();
        connection.invoke("worker", input.into(), options).await;
        connection.end_session().await.unwrap();

        let again = token_of(&restarted, &sender, Role::Agent).await;
        let other_trace = CallOptions { trace: Some("fresh".into()), ..CallOptions::default() };
        let asked = again.invoke("worker", office.sending(&[]).into(), other_trace).await;
        office.assert_held(&asked, "home/private");
    }
}

#[tokio::test]
async fn the_mark_follows_files_through_copies_renames_and_undo_to_other_senders() {
    let office = Office::new().await;
    let (ada, bob) = (office.agent("ada").await, office.agent("bob").await);
    value(invoke(&ada, "worker", reading(SECRET)).await);
    value(invoke(&ada, "worker", writing("note")).await);
    let steps = json!([
        { "op": "copy", "std": true, "from": "note", "to": "copy" },
        { "op": "rename", "from": "note", "to": "moved" },
    ]);
    let moved =
        invoke(&bob, "worker", json!({ "reads": ".", "writes": ".", "steps": steps })).await;
    assert!(moved.ok, "{moved:?}");

    let carol = office.agent("carol").await;
    for path in ["copy", "moved", "."] {
        office.assert_held(&office.send(&carol, &[path]).await, "private/salary");
    }
    value(bob.undo(&moved.invocation_id).await);
    office.assert_held(&office.send(&carol, &["note"]).await, "private/salary");
    office.assert_held(&office.send(&bob, &[]).await, "private/salary");

    value(office.send(&carol, &["public"]).await);
    let note = office.world.path("workspace/files/note");
    assert!(office.world.operator().forget_files(&note).await.unwrap());
    value(office.send(&carol, &["note"]).await);
}

#[tokio::test]
async fn a_source_above_the_workspace_marks_what_is_written_in_it() {
    let office = Office::new().await;
    let mut input = writing("note");
    input["reads"] = json!(office.world.path(""));
    value(invoke(&office.agent("ada").await, "worker", input).await);
    assert!(office.send(&office.agent("bob").await, &["note"]).await.proposal.is_some());
}

#[tokio::test]
async fn kv_keeps_the_mark_after_the_person_has_ended_the_sessions() {
    let office = Office::new().await;
    office.world.probe("store", "capabilities: [kv, 'fs-read:$reads']").await;
    let ada = office.agent("ada").await;
    let set = json!({ "reads": SECRET, "steps": [{ "op": "kv_set", "key": "k", "value": 1000 }] });
    value(invoke(&ada, "store", set).await);
    assert_eq!(ada.forget_reads(true).await.unwrap_err().class, ErrorClass::Approval);
    let person = office.world.token("ada", Role::Approver).await;
    assert!(person.forget_reads(false).await.unwrap());

    let get = json!({ "steps": [{ "op": "kv_get", "key": "k" }] });
    value(invoke(&ada, "store", get.clone()).await);
    office.assert_held(&office.send(&ada, &[]).await, "private/salary");

    assert!(person.forget_reads(true).await.unwrap());
    value(invoke(&ada, "store", get).await);
    value(office.send(&ada, &[]).await);
}

#[tokio::test]
async fn separate_permissions_do_not_add_up_to_the_pair() {
    let office = Office::new().await;
    let (world, host) = (&office.world, &office.mock.host);
    world.probe("sender", &format!("capabilities: ['http:{host}']")).await;
    world.probe("outer", "capabilities: ['fs-read:~/private']\nmay_call: [sender]").await;
    let green = format!("green: ['fs-read:~/private', 'http:{host}']");
    world.policy(&format!("{green}\nrules: [{{ match: {{ tool: '*' }}, effect: allow }}]"));
    let person = world.operator().acting_for("ada").unwrap();
    person.grant(&["fs-read:~/private".into(), format!("http:{host}")]).await.unwrap();

    let ada = office.agent("ada").await;
    let nested = json!({ "op": "call", "name": "sender", "input": { "steps": [office.get()] } });
    let asked = invoke(&ada, "outer", json!({ "steps": [nested] })).await;
    office.assert_held(&asked, "home/private");

    value(office.answer(asked, "lasting_read_all".parse().unwrap()).await);
    value(office.send(&ada, &[SECRET]).await);
    person.add_never("flow", None).await.unwrap();
    assert_eq!(class(&office.send(&ada, &[]).await), ErrorClass::Policy);
}

#[tokio::test]
async fn an_approved_install_answers_for_its_own_fixed_paths_and_hosts() {
    let office = Office::new().await;
    let both = format!("capabilities: ['fs-read:~/private', 'http:{}']", office.mock.host);
    let (ada, sends) = (office.agent("ada").await, json!({ "steps": [office.get()] }));
    office.world.policy("autonomy: full\ngreen: [install]");
    value(ada.create(probe_bundle("unasked", &both), CallOptions::default()).await);
    office.assert_held(&invoke(&ada, "unasked", sends.clone()).await, "home/private");

    office.world.probe("backup", &both).await;
    for _ in 0..2 {
        value(invoke(&ada, "backup", sends.clone()).await);
    }
    office.world.write("home/diary", "dear");
    value(invoke(&ada, "worker", reading("~/diary")).await);
    let effects = invoke(&ada, "backup", sends).await.proposal.unwrap().proposal.effects;
    assert!(matches!(&effects[..], [only] if only.to_string().contains("diary")), "{effects:?}");
}

#[tokio::test]
async fn the_policy_marks_tools_private_and_trusts_destinations() {
    let office = Office::new().await;
    let world = &office.world;
    for (name, class) in [("inbox", EffectClass::Kv), ("search", EffectClass::Http)] {
        let tool = Tool::new(name, |_| async { Ok(json!("mail")) }).effect_class(class);
        world.host().register_tool(tool.reversibility(Reversibility::Reversible)).unwrap();
        world.probe(&format!("use-{name}"), &format!("may_call: [{name}]")).await;
    }
    let ada = office.agent("ada").await;
    let using = async |name: &str| {
        invoke(&ada, &format!("use-{name}"), json!({ "steps": [{ "op": "call", "name": name }] }))
            .await
    };
    world.policy("autonomy: full\ndata_flow: { private_tools: ['in*'] }");
    value(using("search").await);
    value(using("inbox").await);
    office.assert_held(&office.send(&ada, &[]).await, "inbox");
    assert!(using("search").await.proposal.is_some());

    let trusted = format!("trusted: ['{}', 'tool:search']", office.mock.host);
    world.policy(&format!("autonomy: full\ndata_flow: {{ {trusted} }}"));
    value(office.send(&ada, &[SECRET]).await);
    value(using("search").await);
}

#[tokio::test]
async fn allow_for_both_sides_allows_the_pair() {
    let office = Office::new().await;
    let (source, host) = (format!("fs-read:{SECRET}"), format!("http:{}", office.mock.host));
    let status = |sender: &str, input: Value, allow: &[&String]| {
        let input = input.to_string();
        let mut arguments = vec!["invoke", "worker", "--sender", sender, "--input", &input];
        arguments.extend(allow.iter().flat_map(|entry| ["--allow", entry.as_str()]));
        office.world.json(&arguments).0
    };
    assert_eq!(status("ada", office.sending(&[SECRET]), &[&host]), 4);
    assert_eq!(status("ada", office.sending(&[SECRET]), &[&source]), 4);
    assert_eq!(status("bob", reading(SECRET), &[]), 0);
    assert_eq!(status("bob", office.sending(&[]), &[&host]), 4);
    assert_eq!(office.mock.seen(), [""; 0]);

    assert_eq!(status("ada", office.sending(&[SECRET]), &[&source, &host]), 0);
    // The two sides may be named in two commands, as a script for the first release does.
    assert_eq!(status("ada", office.sending(&[]), &[&host]), 0);
    assert_eq!(status("ada", office.sending(&[]), &[]), 4);
    assert_eq!(
        office.world.json(&["approvals", "marks", "--sender", "ada"]).1[0]["kind"],
        "session"
    );
    assert_eq!(office.world.json(&["approvals", "forget", "--sender", "ada"]).0, 0);
    assert_eq!(status("ada", office.sending(&[]), &[]), 0);
}

#[tokio::test]
async fn a_program_that_embeds_the_host_is_a_session_of_its_own() {
    let office = Office::new().await;
    let program = office.world.operator();
    value(invoke(&program, "worker", reading(SECRET)).await);
    office.assert_held(&office.send(&program, &[]).await, "private/salary");
    value(office.send(&office.world.operator(), &[]).await);
}

#[tokio::test]
async fn a_file_that_is_marked_while_a_call_runs_does_not_leave_with_it() {
    let office = Office::new().await;
    let [arrived, opened] = [0, 0].map(|permits| Arc::new(Semaphore::new(permits)));
    let ends = (arrived.clone(), opened.clone());
    let gate = Tool::new("gate", move |_| {
        ends.0.add_permits(1);
        let opened = ends.1.clone();
        async move { Ok(json!(opened.acquire().await.is_ok())) }
    });
    office.world.host().register_tool(gate.reversibility(Reversibility::Reversible)).unwrap();
    let capabilities = format!("capabilities: ['fs-read:.', 'http:{}']", office.mock.host);
    office.world.probe("lurker", &format!("{capabilities}\nmay_call: [gate]")).await;

    let (ada, bob) = (office.agent("ada").await, office.agent("bob").await);
    let steps =
        json!([{ "op": "call", "name": "gate" }, { "op": "read", "path": "note" }, office.get()]);
    let plant = async {
        arrived.acquire().await.unwrap().forget();
        value(invoke(&ada, "worker", reading(SECRET)).await);
        value(invoke(&ada, "worker", writing("note")).await);
        opened.add_permits(1);
    };
    let (lurked, ()) = tokio::join!(invoke(&bob, "lurker", json!({ "steps": steps })), plant);
    assert_eq!(class(&lurked), ErrorClass::Approval);
    office.assert_held(&office.send(&bob, &[]).await, "private/salary");
}

#[tokio::test]
async fn many_sources_merge_into_their_folder_and_none_is_forgotten() {
    let office = Office::new().await;
    let ada = office.agent("ada").await;
    let mut reads: Vec<_> = (0..100).map(|number| format!("~/logs/{number}")).collect();
    reads.push(SECRET.into());
    value(invoke(&ada, "worker", json!({ "reads": reads, "steps": [] })).await);
    let asked = office.send(&ada, &[]).await;
    office.assert_held(&asked, "home/logs");
    office.assert_held(&asked, "private/salary");
    assert_eq!(asked.proposal.unwrap().proposal.effects.len(), 2);
}

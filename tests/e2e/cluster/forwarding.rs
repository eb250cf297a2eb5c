//! Acts that are made on one node, about what another node has.

use neuron_artifacts::link::Link;
use neuron_artifacts::postgres::query;
use neuron_host::{
    Answer, CallOptions, CallResult, Caller, ErrorClass, Host, HostOptions, NodeStatus,
    ProposalStatus, Role, Script, Seen, Stop, TokenSpec,
};
use serde_json::{Value, json};

use crate::harness::{World, class, eventually, probe_bundle, proposal_id, value};
use crate::http::rig::{WRITER, append};

/// Two nodes with directories and homes of their own, and the neuron `probe`.
struct Pair {
    one: World,
    other: World,
}

impl Pair {
    async fn start() -> Self {
        let one = World::clustered();
        let other = one.another_node();
        one.probe("probe", WRITER).await;
        for (world, address) in [(&one, "one:1"), (&other, "other:2")] {
            world.write("home/notes/a", "old\n");
            world.host().start_serving(address.to_owned()).await.unwrap();
        }
        Self { one, other }
    }

    /// The holder of one new token, on each of the two.
    async fn token(&self, sender: &str, role: Role) -> [Caller; 2] {
        let spec =
            TokenSpec { sender: sender.to_owned(), role, autonomy: None, elicitation: false };
        let token = self.one.operator().create_token(spec).await.unwrap().token;
        let on =
            async |world: &World| world.host().authenticate(&token, "test").await.unwrap().unwrap();
        [on(&self.one).await, on(&self.other).await]
    }

    fn notes(&self) -> [String; 2] {
        [&self.one, &self.other].map(|world| world.read("home/notes/a").unwrap())
    }

    fn sql(&self, statement: &str) -> Vec<Vec<String>> {
        query(self.one.store_url().unwrap(), statement)
    }
}

async fn probe(caller: &Caller, steps: Value) -> CallResult {
    caller.invoke("probe", json!({ "steps": steps }).into(), CallOptions::default()).await
}

async fn stage(agent: &Caller, text: &str) -> String {
    proposal_id(probe(agent, append("~/notes/a", text)).await)
}

async fn approve(approver: &Caller, id: &str) -> CallResult {
    approver.answer(id, Answer::Once).await.map_or_else(CallResult::from, Option::unwrap)
}

async fn step(agent: &Caller, code: &str, capabilities: &[&str]) -> CallResult {
    let mut script = Script::new(code);
    script.keep = true;
    script.capabilities = capabilities.iter().map(|it| (*it).to_owned()).collect();
    agent.exec(script, CallOptions::default()).await
}

#[tokio::test]
async fn a_staged_change_is_reviewed_and_applied_once_where_it_was_made() {
    let pair = Pair::start().await;
    let [agent, agent_elsewhere] = pair.token("ada", Role::Agent).await;
    let [approver_there, approver] = pair.token("ada", Role::Approver).await;
    let [_, stranger] = pair.token("bob", Role::Approver).await;
    let id = stage(&agent, "new\n").await;
    for refused in [&agent_elsewhere, &stranger] {
        assert_eq!(class(&approve(refused, &id).await), ErrorClass::Approval);
    }

    let review = approver.review_as(&id, None, true).await.unwrap();
    assert_eq!(json!(review), json!(approver_there.review_as(&id, None, true).await.unwrap()));
    assert!(review.preview.to_string().contains("+new"), "{review:?}");
    let stale = approver.having_seen(Seen { version: Some("w0".into()), unseen: false });
    assert_eq!(class(&approve(&stale, &id).await), ErrorClass::Conflict);

    let approver = approver.having_seen(Seen::of(&review));
    let racing = [&approver, &approver_there, &approver].map(|it| approve(it, &id));
    let results = futures_util::future::join_all(racing).await;
    assert_eq!(results.iter().filter(|result| result.ok).count(), 1, "{results:?}");
    assert_eq!(pair.notes(), ["old\nnew\n", "old\n"]);
    assert_eq!(agent_elsewhere.progress(&id).await.unwrap().outcome.unwrap()["ok"], true);
    let is_empty =
        async || pair.sql("SELECT id FROM neuron_host.messages").is_empty().then_some(());
    eventually("the messages are deleted", is_empty).await;
}

#[tokio::test]
async fn a_staged_image_is_shown_on_another_node() {
    let pair = Pair::start().await;
    let png = b"\x89PNG\r\n\x1a\n\0\xff";
    let path = pair.one.write("home/notes/a.png", png);
    let [agent, _] = pair.token("ada", Role::Agent).await;
    let id = proposal_id(probe(&agent, json!([{ "op": "remove", "path": path }])).await);
    let image = pair.other.operator().review_image(&id, path.display().to_string(), false).await;
    assert_eq!(image.unwrap().bytes, png);
}

#[tokio::test]
async fn without_its_node_a_change_stays_pending_and_can_be_rejected() {
    let pair = Pair::start().await;
    let [agent, _] = pair.token("ada", Role::Agent).await;
    let [_, approver] = pair.token("ada", Role::Approver).await;
    let (kept, unwanted) =
        (stage(&agent, "kept\n").await, probe(&agent, append("~/notes/b", "b")).await);
    let (call, unwanted) = (unwanted.invocation_id.clone(), proposal_id(unwanted));
    let whole = approver.review_as(&unwanted, None, true).await.unwrap();
    pair.one.host().stop_serving().await;

    let error = approver.answer(&kept, Answer::Once).await.unwrap_err();
    let node = approver.progress(&kept).await.unwrap().proposal.node.unwrap();
    assert_eq!(error.class, ErrorClass::Unavailable);
    assert!(
        error.message.contains(&node) && error.message.contains("one:1), which is gone"),
        "{error}"
    );
    assert_eq!(
        approver.review(&kept, None).await.unwrap().proposal.status,
        ProposalStatus::Pending
    );

    let rejected = approver.having_seen(Seen::of(&whole)).answer(&unwanted, Answer::Reject).await;
    assert!(rejected.unwrap().is_none());
    assert_eq!(approver.invocation(&call).await.unwrap().entry.outcome, "denied");
    let parked =
        || pair.one.path("workspace/state/file-changes/parked").read_dir().unwrap().count();
    pair.other.host().upkeep().await;
    assert_eq!(parked(), 2);
    pair.one.host().upkeep().await;
    assert_eq!(parked(), 1);

    pair.one.host().start_serving("one:1".to_owned()).await.unwrap();
    value(approve(&approver, &kept).await);
    assert_eq!(pair.notes(), ["old\nkept\n", "old\n"]);
}

#[tokio::test]
async fn an_unstaged_call_runs_anywhere_but_never_on_other_paths() {
    let pair = Pair::start().await;
    pair.one.probe("reader", "capabilities: ['fs-read:$root']").await;
    pair.one.write("home/notes/a", "one's");
    let elsewhere = tempfile::tempdir().unwrap();
    let shared = elsewhere.path().canonicalize().unwrap().join("a");
    std::fs::write(&shared, "shared").unwrap();
    let [agent, _] = pair.token("ada", Role::Agent).await;
    let [_, approver] = pair.token("ada", Role::Approver).await;
    let read = async |path: &str| {
        let input = json!({ "root": path, "steps": [{ "op": "read", "path": path }] });
        proposal_id(agent.invoke("reader", input.into(), CallOptions::default()).await)
    };
    assert_eq!(value(approve(&approver, &read("~/notes/a").await).await), json!(["one's"]));

    let (in_home, in_shared) = (read("~/notes/a").await, read(shared.to_str().unwrap()).await);
    let script = Script::new("6 * 7").capability("http:example.com");
    let pathless = proposal_id(agent.exec(script, CallOptions::default()).await);
    pair.one.host().stop_serving().await;
    assert_eq!(value(approve(&approver, &pathless).await)["result"], 42);
    assert_eq!(value(approve(&approver, &in_shared).await), json!(["shared"]));
    assert_eq!(class(&approve(&approver, &in_home).await), ErrorClass::Unavailable);
    assert_eq!(approver.pending(None).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_flood_of_messages_neither_stalls_another_caller_nor_moves_a_call_to_another_node() {
    let pair = Pair::start().await;
    pair.one.probe("reader", "capabilities: ['fs-read:$root']").await;
    let elsewhere = tempfile::tempdir().unwrap();
    let path = elsewhere.path().canonicalize().unwrap().join("a");
    std::fs::write(&path, "text").unwrap();
    let [agent, _] = pair.token("ada", Role::Agent).await;
    let [_, approver] = pair.token("ada", Role::Approver).await;
    let input = json!({ "root": path, "steps": [{ "op": "read", "path": path }] });
    let id = proposal_id(agent.invoke("reader", input.into(), CallOptions::default()).await);
    // Since these have replies, their node never takes them.
    pair.sql(
        "INSERT INTO neuron_host.messages (id, recipient, account, body, reply, take_by)
         SELECT node || number, node, 'approver ada', '', '', now() + '1 hour'
         FROM neuron_host.processes, generate_series(1, 256) AS number",
    );
    assert_eq!(class(&approve(&approver, &id).await), ErrorClass::Unavailable);
    pair.sql("UPDATE neuron_host.messages SET account = 'agent ada'");
    let staged = stage(&agent, "new\n").await;
    value(approve(&approver, &staged).await);
    assert_eq!(value(approve(&approver, &id).await), json!(["text"]));
}

#[tokio::test]
async fn an_undo_reaches_the_node_that_made_the_change() {
    let pair = Pair::start().await;
    let [agent_there, agent] = pair.token("ada", Role::Agent).await;
    let [_, approver] = pair.token("ada", Role::Approver).await;
    let [_, stranger] = pair.token("bob", Role::Agent).await;
    let call = approve(&approver, &stage(&agent_there, "new\n").await).await.invocation_id;
    let can_undo = async || approver.past_call(&call).await.unwrap().files.unwrap().can_undo;
    assert!(can_undo().await && agent.can_undo(&call).await.unwrap());
    assert_eq!(class(&stranger.undo(&call).await), ErrorClass::NotFound);

    let id = proposal_id(agent.undo(&call).await);
    assert!(
        approver.review_as(&id, None, true).await.unwrap().preview.to_string().contains("-new")
    );
    value(approve(&approver, &id).await);
    assert_eq!(pair.notes(), ["old\n", "old\n"]);
    assert!(!can_undo().await && !agent.undo(&call).await.ok);

    let call = probe(&agent_there, append("out", "x")).await.invocation_id;
    pair.one.host().stop_serving().await;
    assert_eq!(class(&agent.undo(&call).await), ErrorClass::Unavailable);
    assert_eq!(pair.one.read("workspace/files/out").unwrap(), "x");
}

#[tokio::test]
async fn steps_go_to_their_variables_until_that_node_is_gone() {
    let pair = Pair::start().await;
    let [first, second] = pair.token("ada", Role::Agent).await;
    let [_, stranger] = pair.token("bob", Role::Agent).await;
    value(step(&first, "n = 2 ** 70", &[]).await);
    for agent in [&second, &first, &second] {
        value(step(agent, "n += 1", &[]).await);
    }
    let exact = step(&second, "n", &[]).await.into_value().unwrap();
    assert_eq!(exact.field_text("result"), Some("1180591620717411303427"));
    assert_eq!(class(&step(&stranger, "n", &[]).await), ErrorClass::Neuron);

    // A step that asks waits in its interpreter, and goes on after a yes or a no on any node.
    let [_, approver] = pair.token("ada", Role::Approver).await;
    let ask = async || proposal_id(step(&second, "n % 10", &["http:example.com"]).await);
    assert_eq!(value(approve(&approver, &ask().await).await)["result"], 7);
    let id = ask().await;
    assert!(approver.answer(&id, Answer::Reject).await.unwrap().is_none());
    assert_eq!(class(&approver.follow(&id).await.unwrap().unwrap()), ErrorClass::Approval);

    pair.one.host().stop_serving().await;
    let afresh = step(&second, "m = 1\n'n' in globals()", &[]).await;
    assert!(afresh.warnings[0].contains("the node that held them is gone"), "{afresh:?}");
    assert_eq!(value(afresh)["result"], false);
    pair.one.host().start_serving("one:1".to_owned()).await.unwrap();
    assert_eq!(
        value(step(&first, "[m, 'n' in globals()]", &[]).await)["result"],
        json!([1, false])
    );
    let mut restart = Script::new("'m' in globals()");
    (restart.keep, restart.restart) = (true, true);
    assert_eq!(value(first.exec(restart, CallOptions::default()).await)["result"], false);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_forwarded_step_ends_when_it_is_stopped_or_dropped() {
    let pair = Pair::start().await;
    let [first, second] = pair.token("ada", Role::Agent).await;
    let operator = pair.other.operator();
    let running = async |count| {
        let nodes = operator.nodes().await.unwrap();
        (nodes.iter().map(|node| node.running_calls).sum::<u32>() == count).then_some(())
    };
    value(step(&first, "import time", &[]).await);
    let (stop, sleep) = (Stop::default(), "import time; time.sleep(600)");
    let stopped = second.stopped_by(stop.clone());
    let stop_it = async {
        eventually("it runs", async || running(1).await).await;
        stop.request();
    };
    let (result, ()) = tokio::join!(step(&stopped, sleep, &[]), stop_it);
    assert_eq!((class(&result), stop.took_effect()), (ErrorClass::Cancelled, true));

    eventually("it has ended", async || running(0).await).await;
    tokio::select! {
        result = step(&second, sleep, &[]) => panic!("{result:?}"),
        () = eventually("it runs", async || running(1).await) => {}
    }
    assert_eq!(value(step(&second, "1", &[]).await)["result"], 1);
    let calls = operator.calls(Default::default()).await.unwrap();
    let is_cancelled =
        |it: &&neuron_host::JournalRow| it.entry.error_class.as_deref() == Some("cancelled");
    assert_eq!(calls.iter().filter(is_cancelled).count(), 2);
}

#[tokio::test]
async fn a_long_result_is_read_on_any_node_by_its_session_alone() {
    let pair = Pair::start().await;
    let [first, second] = pair.token("ada", Role::Agent).await;
    let [_, stranger] = pair.token("bob", Role::Agent).await;
    let long = neuron_host::Json::from(json!("word ".repeat(50_000)));
    let reply: Value =
        serde_json::from_str(&first.reply_to_model("probe", long.into()).json).unwrap();
    let read = async |caller: &Caller| {
        let wanted = json!({ "id": reply["truncated"]["id"], "offset": 100_000 });
        caller.call_tool("read_result", wanted.into(), CallOptions::default()).await
    };
    assert_eq!(value(read(&second).await), value(read(&first).await));
    assert_eq!(class(&read(&stranger).await), ErrorClass::NotFound);
    pair.one.host().stop_serving().await;
    assert_eq!(class(&read(&second).await), ErrorClass::Unavailable);
}

#[tokio::test]
async fn a_program_on_a_machine_of_its_own_is_reached_without_notifications() {
    let pair = Pair::start().await;
    let (laptop, link) = (pair.one.another_node(), Link::to(pair.one.store_url().unwrap()));
    laptop.write("home/notes/a", "");
    let options = HostOptions { store: Some(link.url().parse().unwrap()), ..laptop.options() };
    let program = Host::open(options).unwrap();
    let id = stage(&program.operator("test"), "x").await;
    link.stall_notifications(true);
    value(approve(&pair.other.operator(), &id).await);
    assert_eq!(laptop.read("home/notes/a").unwrap(), "x");

    pair.one.host().start_draining().await;
    pair.other.host().stop_serving().await;
    let nodes = pair.one.operator().nodes().await.unwrap();
    let listed = Vec::from_iter(nodes.iter().map(|it| (&*it.address, it.status, it.is_this_node)));
    assert_eq!(
        listed,
        [("one:1", NodeStatus::Draining, true), ("other:2", NodeStatus::Left, false)]
    );
    let [approver, _] = pair.token("ada", Role::Approver).await;
    assert_eq!(approver.nodes().await.unwrap_err().class, ErrorClass::Policy);
}

#[tokio::test]
async fn a_message_that_is_copied_or_changed_in_the_database_does_nothing() {
    let pair = Pair::start().await;
    let [first, second] = pair.token("ada", Role::Agent).await;
    value(step(&first, "n = 0", &[]).await);
    pair.sql(
        "SET search_path = neuron_host; CREATE TABLE copies (LIKE messages);
         CREATE FUNCTION copy() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO copies SELECT NEW.*; RETURN NEW; END';
         CREATE TRIGGER copy AFTER INSERT ON messages FOR EACH ROW EXECUTE FUNCTION copy()",
    );
    value(step(&second, "n += 1", &[]).await);
    let count = async |condition: &str, wanted: usize| {
        let rows = pair.sql(&format!("SELECT id FROM neuron_host.messages WHERE {condition}"));
        (rows.len() == wanted).then_some(())
    };
    eventually("it is deleted", async || count("true", 0).await).await;
    pair.sql(
        "SET search_path = neuron_host; DROP TRIGGER copy ON messages;
         INSERT INTO messages (id, recipient, account, body, take_by)
         SELECT id || suffix, recipient, account, body || extra, now() + '1 minute'
         FROM copies, (VALUES ('', ''::bytea), ('1', ''), ('2', ' ')) AS changes (suffix, extra)",
    );
    eventually("all are refused", async || count("reply IS NOT NULL", 3).await).await;
    assert_eq!(value(step(&first, "n", &[]).await)["result"], 1);
}

#[tokio::test]
async fn code_that_may_hold_private_data_is_marked_on_every_node() {
    let pair = Pair::start().await;
    pair.one.policy("autonomy: full");
    pair.one.probe("reader", "capabilities: ['fs-read:~/notes']").await;
    let [author, _] = pair.token("ada", Role::Agent).await;
    let call = async |agent: &Caller, name: &str, steps: Value| {
        value(agent.invoke(name, json!({ "steps": steps }).into(), CallOptions::default()).await)
    };
    call(&author, "reader", json!([{ "op": "read", "path": "~/notes/a" }])).await;
    value(author.create(probe_bundle("stash", ""), CallOptions::default()).await);

    let ([_, reader], operator) = (pair.token("bob", Role::Agent).await, pair.other.operator());
    call(&reader, "stash", json!([])).await;
    assert_eq!(operator.marks(Some("bob")).await.unwrap().len(), 1);
    assert!(operator.forget_files(&pair.other.path("workspace/neurons/stash")).await.unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn no_step_runs_twice_while_connections_are_cut() {
    let world = World::clustered();
    let link = Link::to(world.store_url().unwrap());
    let spec =
        TokenSpec { sender: "ada".into(), role: Role::Agent, autonomy: None, elicitation: false };
    let token = world.operator().create_token(spec).await.unwrap().token;
    let other_world = world.another_node();
    let agent_on = async |world: &World| {
        let options = HostOptions { store: Some(link.url().parse().unwrap()), ..world.options() };
        Host::open(options).unwrap().authenticate(&token, "test").await.unwrap().unwrap()
    };
    let (holder, other) = (agent_on(&world).await, agent_on(&other_world).await);
    value(step(&holder, "ran = []", &[]).await);

    let mut succeeded = Vec::new();
    for number in 0..30 {
        let cut = async {
            tokio::time::sleep(std::time::Duration::from_millis(number / 2)).await;
            if number % 2 == 0 {
                link.cut();
            }
        };
        let code = format!("ran.append({number})");
        let (result, ()) = tokio::join!(step(&other, &code, &[]), cut);
        succeeded.extend(result.ok.then_some(number));
        eventually("it has recovered", async || step(&other, "", &[]).await.ok.then_some(())).await;
    }
    let ran: Vec<u64> =
        serde_json::from_value(value(step(&holder, "ran", &[]).await)["result"].take()).unwrap();
    assert!(ran.is_sorted_by(|earlier, later| earlier < later), "{ran:?}");
    assert!(succeeded.len() > 1 && succeeded.iter().all(|it| ran.contains(it)), "{ran:?}");
}

//! What a person is told of past calls: how each ended, and what really changed.

use jiff::SignedDuration;
use neuron_host::journal::Filter;
use neuron_host::policy::{MicroEuros, Reversibility};
use neuron_host::{
    BudgetRaise, CallOptions, ChangeStatus, ErrorClass, PastCall, Role, Seen, State, Tool,
};
use serde_json::{Value, json};

use crate::harness::{World, class, value};
use crate::network::mock::Mock;

const WRITER: &str = "capabilities: ['fs-write:.']";

fn write(world: &World, name: &str) -> Value {
    json!({ "op": "write", "path": world.path("workspace/files").join(name), "text": "x" })
}

fn call(name: &str, steps: Value) -> Value {
    json!({ "op": "call", "name": name, "input": { "steps": steps }, "catch": true })
}

fn changed_names(call: &PastCall) -> (ChangeStatus, Vec<&str>) {
    let files = call.files.as_ref().unwrap();
    (files.status, files.paths.iter().map(|path| path.rsplit('/').next().unwrap()).collect())
}

fn raise(hard: f64) -> BudgetRaise {
    let cap = MicroEuros::from_eur(hard).ok();
    let (duration, reason) = (SignedDuration::from_hours(1), "research".to_owned());
    BudgetRaise { soft: None, hard: cap, hourly: cap, duration, reason }
}

#[tokio::test]
async fn a_trace_holds_rust_neurons_requests_tools_and_refusals() {
    let (world, mock) = (World::new(), Mock::start());
    let double = Tool::new("double", async |_| Ok(json!(2)));
    world.host().register_tool(double.reversibility(Reversibility::Reversible)).unwrap();
    world.probe("outer", "may_call: [fetcher, double]").await;
    world.probe("fetcher", &format!("capabilities: ['http:{}']", mock.host)).await;
    let fetch = call("fetcher", json!([{ "op": "http", "url": mock.url("/zeros/1") }]));
    let input = json!({ "steps": [fetch, { "op": "call", "name": "double" }] });
    let in_task = || CallOptions {
        trace: Some("task".to_owned()),
        allow: vec!["http".to_owned()],
        ..CallOptions::default()
    };
    value(world.host().invoke_with("outer", input.clone(), in_task()).await);
    let operator = world.operator();
    operator.add_never("http", None).await.unwrap();
    assert!(!world.host().invoke_with("outer", input, in_task()).await.ok);

    let filter = Filter { trace: Some("task".to_owned()), ..Filter::default() };
    let calls = operator.history(None, filter).await.unwrap();
    let [refused, fetcher, outer] = &calls[..] else { panic!("{calls:?}") };
    assert!(refused.run.is_none() && refused.error.as_ref().unwrap().message.contains("never"));
    let (fetched, root) = (fetcher.run.as_ref().unwrap(), outer.run.as_ref().unwrap());
    assert_eq!(fetched.parent_id.as_ref(), Some(&outer.invocation_id));
    assert_eq!(fetched.touched, [format!("http:{}", mock.host)]);
    assert_eq!(root.touched, ["tool:double"]);
    assert_eq!(mock.seen().len(), 1);

    let traces = operator.recent_traces(10).await.unwrap();
    assert_eq!(Vec::from_iter(traces.iter().map(|it| (it.calls, it.failures))), [(3, 1)]);
}

#[tokio::test]
async fn only_the_net_change_of_a_call_counts_as_changed() {
    let world = World::new();
    world.probe("outer", &format!("{WRITER}\nmay_call: [inner]")).await;
    world.probe("inner", WRITER).await;
    let [draft, kept] = ["draft", "kept"].map(|name| world.path("workspace/files").join(name));
    let steps = json!([
        call("inner", json!([write(&world, "lost"), { "op": "trap" }])),
        write(&world, "draft"),
        { "op": "rename", "from": draft, "to": kept },
    ]);
    let (id, operator) = (world.steps("outer", steps).await.invocation_id, world.operator());

    let calls = operator.history(None, Filter::default()).await.unwrap();
    assert_eq!(changed_names(&calls[0]), (ChangeStatus::Discarded, vec!["lost"]));
    assert_eq!(changed_names(&calls[1]), (ChangeStatus::Committed, vec!["kept"]));
    value(operator.undo(&id).await);
    let undone = operator.past_call(&id).await.unwrap();
    assert_eq!(changed_names(&undone), (ChangeStatus::Undone, vec!["kept"]));

    let many = Value::from_iter((0..300).map(|n| write(&world, &format!("file-{n}"))));
    let id = world.steps("outer", many).await.invocation_id;
    assert_eq!(operator.past_call(&id).await.unwrap().files.unwrap().total, 300);
    let row = operator.invocation(&id).await.unwrap().entry;
    assert_eq!(row.touched.len() + row.touched_omitted as usize, 300);

    operator.prune_journal("outer", operator.now()).await.unwrap();
    assert_eq!(world.journal::<i64>("outer", "SELECT count(*) FROM changes"), [0]);
}

#[tokio::test]
async fn history_and_search_keep_to_the_callers_own_sender() {
    let world = World::new();
    world.probe("probe", WRITER).await;
    let input = json!({ "steps": [write(&world, "a")] });
    let made = world.host().invoke_with("probe", input, CallOptions::sent_by("ada")).await;
    let (id, trace_end) = (&made.invocation_id, &made.trace_id[made.trace_id.len() - 8..]);

    for (sender, found) in [("ada", 1), ("bob", 0)] {
        let approver = world.token(sender, Role::Approver).await;
        assert_eq!(approver.history(None, Filter::default()).await.unwrap().len(), found);
        assert_eq!(approver.history(Some("probe"), Filter::default()).await.unwrap().len(), found);
        assert_eq!(approver.past_call(id).await.iter().count(), found);
        assert_eq!(approver.find(id).await.unwrap().calls.len(), found);
        assert_eq!(approver.find(trace_end).await.unwrap().traces.len(), found);
        assert!(approver.find("probe").await.unwrap().neurons.is_empty());
    }
    let agent = world.token("ada", Role::Agent).await;
    assert!(agent.history(None, Filter::default()).await.is_err());
    assert!(agent.past_call(id).await.is_err() && agent.find(id).await.is_err());
}

#[tokio::test]
async fn a_raise_lets_a_denied_tool_run_and_never_lowers_a_cap() {
    let (world, cost) = (World::new(), MicroEuros::from_eur(3.0).unwrap());
    let paid = Tool::new("paid", async |_| Ok(json!("answer")));
    world.host().register_tool(paid.reversibility(Reversibility::Reversible).cost(cost)).unwrap();
    world.probe("probe", "may_call: [paid]").await;
    let (operator, steps) = (world.operator(), json!([{ "op": "call", "name": "paid" }]));
    assert_eq!(class(&world.steps("probe", steps.clone()).await), ErrorClass::Budget);

    assert_eq!(operator.raise_budget(raise(4.0)).await.unwrap_err().class, ErrorClass::Usage);
    operator.raise_budget(raise(10.0)).await.unwrap();
    assert_eq!(value(world.steps("probe", steps).await), json!(["answer"]));
    world.policy("budget: { hard_eur: 50 }");
    let status = operator.budget().await.unwrap();
    assert_eq!((status.spent_today_eur, status.hard_cap_eur), (3.0, 50.0));
}

#[tokio::test]
async fn an_act_on_something_that_changed_since_it_was_shown_is_refused() {
    let world = World::new();
    let operator = world.operator();
    let having_seen =
        |revision: String| operator.having_seen(Seen { version: Some(revision), unseen: false });
    world.probe("probe", "").await;
    world.probe("probe", WRITER).await;
    let neuron = having_seen(operator.status("probe").await.unwrap().revision());
    let rollback = having_seen(operator.preview_rollback("probe").await.unwrap().revision);
    let budget = having_seen(operator.budget().await.unwrap().revision());
    let never = having_seen(operator.add_never("kv", None).await.unwrap().created_at.to_string());

    operator.set_state("probe", State::Quarantined, "by another").await.unwrap();
    operator.raise_budget(raise(10.0)).await.unwrap();
    operator.revoke_never("kv").await.unwrap();
    operator.add_never("kv", Some("on second thoughts")).await.unwrap();
    for refusal in [
        neuron.set_state("probe", State::Active, "stale").await.err(),
        rollback.rollback("probe").await.err(),
        budget.raise_budget(raise(20.0)).await.err(),
        budget.end_raise().await.err(),
        never.revoke_never("kv").await.err(),
    ] {
        assert_eq!(refusal.unwrap().class, ErrorClass::Conflict);
    }
    assert!(operator.preview_rollback("probe").await.unwrap().lifts_quarantine);
}

//! Code that waits for a person: its clock, its slot, the bound on such calls, and expiry.

use std::time::Duration;

use jiff::SignedDuration;
use neuron_host::{
    Answer, CallOptions, CallResult, Caller, Clock, ErrorClass, Host, HostOptions, Script,
};

use crate::harness::{World, class, proposal_id, value};

/// No test here says yes, so the server is never started.
const POLICY: &str = "mcp_servers: { other: { command: unused } }";

async fn exec(caller: &Caller, code: &str) -> CallResult {
    let mut script = Script::new(code);
    script.capabilities = vec!["tool:other.send".into()];
    script.quotas = serde_json::from_str(r#"{"wall_time_s": 2, "ram_mb": 64}"#).unwrap();
    caller.exec(script, CallOptions::default()).await
}

#[tokio::test]
async fn waiting_code_has_no_slot_and_no_running_clock_and_such_calls_are_bounded() {
    let world = World::new();
    world.policy(POLICY);
    let host = Host::open(HostOptions { max_calls: 1, ..world.options() }).unwrap();
    let (operator, code) = (host.operator("test"), "(await ctx.call('other.send')).error");
    let mut waiting = Vec::new();
    for _ in 0..3 {
        waiting.push(proposal_id(exec(&operator, code).await));
    }
    let refused = value(exec(&operator, code).await);
    assert!(refused["result"].as_str().unwrap().starts_with("overloaded"), "{refused}");

    tokio::time::sleep(Duration::from_millis(2200)).await;
    assert!(operator.answer(&waiting[0], Answer::Reject).await.unwrap().is_none());
    let told = value(operator.follow(&waiting[0]).await.unwrap().unwrap());
    assert!(told["result"].as_str().unwrap().contains("was rejected"), "{told}");

    host.close().await;
    assert_eq!(operator.pending(None).await.unwrap(), []);
    let stopped = operator.follow(&waiting[1]).await.unwrap().unwrap();
    assert_eq!(class(&stopped), ErrorClass::Cancelled);
}

#[tokio::test]
async fn the_deadline_holds_again_after_the_answer() {
    let world = World::new();
    world.policy(POLICY);
    let (operator, code) =
        (world.operator(), "import time\nawait ctx.call('other.send')\ntime.sleep(600)");
    let id = proposal_id(exec(&operator, code).await);
    operator.answer(&id, Answer::Reject).await.unwrap();
    assert_eq!(class(&operator.follow(&id).await.unwrap().unwrap()), ErrorClass::WallTime);
}

#[tokio::test]
async fn after_one_question_expires_a_call_asks_no_more() {
    let clock = Clock::manual(jiff::Timestamp::now());
    let world = World::on(clock.clone());
    world.policy(POLICY);
    let operator = world.operator();
    let id =
        proposal_id(exec(&operator, "[(await ctx.call('other.send')).ok for _ in 'ab']").await);
    clock.advance(SignedDuration::from_mins(11));
    let ended = value(operator.follow(&id).await.unwrap().unwrap());
    assert_eq!(ended["result"], serde_json::json!([false, false]));
}

//! Requests through every door.

mod doors;
mod input_hosts;
pub mod mock;
mod overlap;
mod python;

use neuron_host::{CallOptions, CallResult};
use serde_json::{Value, json};

use self::mock::Mock;
use crate::harness::{World, value};

impl World {
    /// Calls a neuron with the operator's yes to its requests and secrets.
    async fn fetch(&self, name: &str, input: Value) -> CallResult {
        self.host().invoke_with(name, input, allowing_requests()).await
    }
}

fn allowing_requests() -> CallOptions {
    let allow = ["http", "http-write", "secret"].map(String::from).into();
    CallOptions { allow, ..CallOptions::default() }
}

#[tokio::test]
async fn a_reply_too_large_to_hold_is_refused_with_a_hint_that_works() {
    let (world, mock) = (World::new(), Mock::start());
    // With a secret at stake, a byte range would be refused too.
    world.host().secrets().set("token", "s3cr3t-value", &[mock.host.parse().unwrap()]).unwrap();
    let quotas = "quotas: { ram_mb: 8, wall_time_s: 120, cpu_time_s: 60 }";
    world.probe("fetch", &format!("capabilities: ['http:{}']\n{quotas}", mock.host)).await;
    let input = |op| json!({"steps": [{"op": op, "url": mock.url("/zeros/70000000")}]});
    let hint = world.fetch("fetch", input("http")).await.error.unwrap().hint.unwrap();
    assert!(hint.contains("`stream`") && !hint.contains("range"), "{hint}");
    assert_eq!(value(world.fetch("fetch", input("download")).await), json!([70_000_000]));
}

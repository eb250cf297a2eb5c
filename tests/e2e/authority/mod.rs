//! No caller, queue or crash gets round the policy, and no sender can stall another.

mod callers;
mod fairness;
mod queue;
mod records;
mod stuck;
mod undo;

use std::sync::Arc;

use neuron_host::policy::Reversibility;
use neuron_host::{CallOptions, CallResult, Caller, Host, Tool};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use crate::harness::World;

/// Has a probe take these steps for a caller. `root` is the path of its `$root` capability.
async fn steps(caller: &Caller, name: &str, root: &str, steps: Value) -> CallResult {
    caller
        .invoke(name, json!({ "root": root, "steps": steps }).into(), CallOptions::default())
        .await
}

async fn write(caller: &Caller, path: &str, text: &str) -> CallResult {
    steps(caller, "writer", path, json!([{ "op": "write", "path": path, "text": text }])).await
}

async fn install_writer(world: &World) {
    world.probe("writer", "capabilities: ['fs-write:$root']").await;
}

/// A tool at which calls of the neuron `waiter` wait, and so keep their slots.
struct Gate {
    arrived: Arc<Semaphore>,
    opened: Arc<Semaphore>,
}

impl Gate {
    /// `extra` lines go into the manifest of `waiter`.
    async fn new(world: &World, host: &Host, extra: &str) -> Self {
        let [arrived, opened] = [0, 0].map(|permits| Arc::new(Semaphore::new(permits)));
        let gate = Self { arrived: arrived.clone(), opened: opened.clone() };
        let tool = Tool::new("gate", move |_| {
            arrived.add_permits(1);
            let opened = opened.clone();
            async move { Ok(json!(opened.acquire().await.is_ok())) }
        });
        host.register_tool(tool.reversibility(Reversibility::Reversible)).unwrap();
        world.probe("waiter", &format!("may_call: [gate]\n{extra}")).await;
        gate
    }

    fn enter(&self, caller: &Caller) -> JoinHandle<CallResult> {
        let (caller, wait) = (caller.clone(), json!([{ "op": "call", "name": "gate" }]));
        tokio::spawn(async move { steps(&caller, "waiter", ".", wait).await })
    }

    async fn await_arrivals(&self, calls: u32) {
        self.arrived.acquire_many(calls).await.unwrap().forget();
    }

    fn has_further_arrivals(&self) -> bool {
        self.arrived.available_permits() > 0
    }

    fn open(&self) {
        self.opened.add_permits(1);
    }
}

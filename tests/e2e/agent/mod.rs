//! The fixed tools, as an agent calls them: running code, keeping variables, saving and repair.

mod keep;
mod repair;
mod saving;

use neuron_host::{Answer, CallOptions, CallResult, Caller, Role, TokenSpec};
use serde_json::{Value, json};

use crate::harness::{World, proposal_id, value};

/// An agent in a session of its own.
struct Agent(Caller);

impl World {
    fn agent(&self, sender: &str) -> Agent {
        let sender = sender.to_owned();
        let spec = TokenSpec { sender, role: Role::Agent, autonomy: None, elicitation: false };
        Agent(self.operator().delegate(spec).unwrap())
    }

    /// Approves the proposal that a call of `sender` ended in.
    async fn approve(&self, sender: &str, asked: CallResult) -> CallResult {
        let id = proposal_id(asked);
        self.host().answer(&id, sender, Answer::Once, "test").await.unwrap().unwrap()
    }
}

impl Agent {
    async fn tool(&self, name: &str, arguments: Value) -> CallResult {
        self.0.call_fixed(name, arguments.into(), CallOptions::default()).await
    }

    async fn run(&self, code: &str, capabilities: &[&str]) -> CallResult {
        self.tool("run_code", json!({ "code": code, "capabilities": capabilities })).await
    }

    async fn step(&self, code: &str, capabilities: &[&str]) -> CallResult {
        let arguments = json!({ "code": code, "capabilities": capabilities, "keep": true });
        self.tool("run_code", arguments).await
    }

    async fn invoke(&self, name: &str, input: Value) -> CallResult {
        self.tool("invoke_neuron", json!({ "name": name, "input": input })).await
    }
}

/// The last expression of a script that must have succeeded.
#[track_caller]
fn result(ran: CallResult) -> Value {
    assert!(ran.ok, "{ran:#?}");
    value(ran)["result"].take()
}

/// The message and the hint of a call that must have failed.
#[track_caller]
fn complaint(failed: &CallResult) -> String {
    format!("{:#}", failed.error.as_ref().unwrap_or_else(|| panic!("no error: {failed:?}")))
}

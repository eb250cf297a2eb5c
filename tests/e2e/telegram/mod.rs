//! Approvals over Telegram, against a loopback mock of the Bot API.

mod deciding;
mod messages;
mod mock;
mod nodes;
mod resuming;

use neuron_host::{CallOptions, Host};
use neuron_server::ServeOptions;
use serde_json::{Value, json};

use self::mock::{Mock, TOKEN};
use crate::harness::{World, proposal_id};
use crate::http::rig::{Served, WRITER, append, options};

const ADA: i64 = 1001;
const BOB: i64 = 1002;
const STRANGER: i64 = 6666;

/// A world in which `probe` asks before it appends to `~/notes/a`, and two senders are bound.
struct Scene {
    world: World,
    telegram: Mock,
}

impl Scene {
    async fn new() -> Self {
        Self::in_world(World::new(), "").await
    }

    async fn in_world(world: World, policy: &str) -> Self {
        let scene = Self { world, telegram: Mock::start().await };
        scene.bind(ADA, policy);
        scene.world.write("home/notes/a", "");
        scene.world.probe("probe", WRITER).await;
        scene
    }

    fn bind(&self, ada: i64, rest: &str) {
        let policy = format!(
            "telegram: {{ base_url: \"http://{}\" }}\nsenders: {{ ada: {{ telegram: {ada} }}, bob: {{ telegram: {BOB} }} }}\n{rest}",
            self.telegram.address
        );
        self.world.policy(&policy);
    }

    /// On a host of its own, which shares only the disk with the one that proposes.
    async fn serve(&self) -> Served {
        let host = Host::open(self.world.options()).unwrap();
        Served::with(host, ServeOptions { telegram_token: Some(TOKEN.to_owned()), ..options() })
            .await
    }

    async fn propose(&self, options: CallOptions, steps: Value) -> String {
        proposal_id(
            self.world.host().invoke_with("probe", json!({ "steps": steps }), options).await,
        )
    }

    /// Has Ada's agent ask to append `text`, and gives the proposal's id and its message.
    async fn ask(&self, text: &str) -> (String, Value) {
        let id = self.propose(CallOptions::sent_by("ada"), append("~/notes/a", text)).await;
        let prompt = self.telegram.prompt(&id).await;
        (id, prompt)
    }

    fn notes(&self) -> String {
        self.world.read("home/notes/a").unwrap()
    }

    async fn status(&self, proposal: &str) -> Value {
        let ada = self.world.operator().acting_for("ada").unwrap();
        json!(ada.progress(proposal).await.unwrap().proposal.status)
    }
}

fn text(message: &Value) -> &str {
    message["text"].as_str().unwrap()
}

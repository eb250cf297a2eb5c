//! `neuron serve` itself.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::rig::Client;
use crate::harness::{World, signal};

/// The running binary, and the line that it printed.
pub async fn serve(world: &World, variables: &[(&str, &str)]) -> (Child, Value) {
    let mut command = Command::from(world.command(&["serve", "--listen", "0", "--json"]));
    command
        .envs(variables.iter().copied())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).await.unwrap();
    (child, serde_json::from_str(&line).unwrap())
}

#[tokio::test]
async fn it_announces_itself_serves_and_ends_well_on_a_signal() {
    let world = World::new();
    world.probe("probe", "").await;
    let token = world.json(&["token", "create", "--sender", "ada"]).1;
    for request in [rustix::process::Signal::TERM, rustix::process::Signal::INT] {
        let (mut child, line) = serve(&world, &[]).await;
        let address = line["address"].as_str().unwrap();
        assert!(address.starts_with("127.0.0.1:"));
        assert_eq!(line["url"], format!("http://{address}"));
        assert!(line["sign_in_link"].as_str().unwrap().starts_with(&format!("http://{address}/")));
        let agent = Client::new(address.parse().unwrap(), token["token"].as_str().unwrap());
        assert_eq!(agent.steps(json!([])).await.status, 200);

        let (status, taken) = world.json(&["serve", "--listen", address]);
        assert_eq!(status, 1);
        assert!(taken["error"]["hint"].as_str().unwrap().contains("--listen"), "{taken}");

        signal(child.id().unwrap(), request);
        assert_eq!(child.wait().await.unwrap().code(), Some(0));
    }
}

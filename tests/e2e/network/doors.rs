//! The promises about the network and secrets, through each of Python's ways to make a request.

use std::process::Command;

use neuron_host::{CallOptions, ErrorClass};
use serde_json::json;

use super::allowing_requests;
use super::mock::Mock;
use crate::harness::{World, class, value};

const DOORS: [&str; 3] = ["ctx", "urllib", "http.client"];
const SECRET: &str = "s3cr3t-value";

async fn world_with(manifest: &str) -> World {
    let world = World::new();
    world.install_python("doors", manifest, include_str!("doors.py")).await;
    world
}

#[tokio::test]
async fn every_door_reaches_only_declared_hosts_and_methods() {
    let (declared, other) = (Mock::start(), Mock::start());
    let world = world_with(&format!("capabilities: ['http:{}']", declared.host)).await;
    let redirect = |to: &Mock| declared.url(&format!("/to/{}", to.url("/arrived")));
    for door in DOORS {
        let followed =
            world.fetch("doors", json!({"door": door, "url": redirect(&declared)})).await;
        assert_eq!(value(followed), "/arrived", "{door}");
        for (input, repair) in [
            (json!({"door": door, "url": other.url("/")}), format!("`http:{}`", other.host)),
            (json!({"door": door, "url": redirect(&other)}), format!("`http:{}`", other.host)),
            (
                json!({"door": door, "url": declared.url("/"), "method": "PUT"}),
                "`http-write:".into(),
            ),
            (json!({"door": door, "url": declared.url("/"), "body": "a"}), "`http-write:".into()),
        ] {
            let error = world.fetch("doors", input.clone()).await.error.unwrap();
            assert_eq!(error.class, ErrorClass::Capability, "{input}: {error}");
            assert!(error.hint.unwrap().contains(&repair), "{input}");
        }
    }
    assert!(other.seen().is_empty() && declared.seen().iter().all(|head| head.starts_with("GET")));
}

#[tokio::test]
async fn no_door_sends_a_change_in_a_dry_run_or_reaches_the_hosts_own_port() {
    let mock = Mock::start();
    let world = world_with(&format!("capabilities: ['http-write:{}']", mock.host)).await;
    world.host().reserve_port(mock.host.rsplit(':').next().unwrap().parse().unwrap());
    for door in DOORS {
        let input = json!({"door": door, "url": mock.url("/"), "method": "POST", "body": "a"});
        let options = CallOptions { dry_run: true, ..allowing_requests() };
        let dry = world.host().invoke_with("doors", input.clone(), options).await;
        assert_eq!(class(&dry), ErrorClass::Policy, "{door}");
        assert_eq!(class(&world.fetch("doors", input).await), ErrorClass::Forbidden, "{door}");
    }
    assert!(mock.seen().is_empty());
}

#[tokio::test]
async fn through_every_door_a_secret_reaches_its_host_and_nothing_else() {
    let (own, other) = (Mock::start(), Mock::start());
    let capabilities = format!("['http:{}', 'http:{}', 'secret:token']", own.host, other.host);
    let world = world_with(&format!("capabilities: {capabilities}")).await;
    world.host().secrets().set("token", SECRET, &[own.host.parse().unwrap()]).unwrap();
    for door in DOORS {
        let send = async |url: String| {
            let options = CallOptions { record: true, ..allowing_requests() };
            let input = json!({"door": door, "url": url, "secret": "token"});
            world.host().invoke_with("doors", input, options).await
        };
        let echoed = value(send(own.url("/echo")).await);
        assert!(own.seen().pop().unwrap().contains(SECRET), "{door}");
        assert!(echoed.as_str().unwrap().contains("x-key: [secret]"), "{door}: {echoed}");
        assert_eq!(class(&send(other.url("/")).await), ErrorClass::Capability, "{door}");
        assert_eq!(
            value(send(own.url(&format!("/to/{}", other.url("/on")))).await),
            "/on",
            "{door}"
        );
    }
    assert!(other.seen().iter().all(|head| !head.contains("x-key")));
    let found = Command::new("grep").args(["-rq", SECRET]).arg(world.path("workspace")).status();
    assert_eq!(found.unwrap().code(), Some(1));
}

#[tokio::test]
async fn the_deadline_covers_every_door_and_a_body_cut_short_is_an_error() {
    let mock = Mock::start();
    let manifest = format!("capabilities: ['http:{}']\nquotas: {{ wall_time_s: 1 }}", mock.host);
    let world = world_with(&manifest).await;
    for door in DOORS {
        for (path, expected) in [("/meet/99", ErrorClass::WallTime), ("/short", ErrorClass::Neuron)]
        {
            let result = world.fetch("doors", json!({"door": door, "url": mock.url(path)})).await;
            assert_eq!(class(&result), expected, "{door} {path}");
        }
    }
}

#[tokio::test]
async fn every_door_goes_through_the_operators_proxy_within_the_allowlist() {
    // A label this long fits in no DNS query, so only the proxy can know these names.
    let [declared, other] = ["a", "b"].map(|letter| letter.repeat(64) + ".invalid");
    let (world, proxy) =
        (world_with(&format!("capabilities: ['http:{declared}']")).await, Mock::start());
    for door in DOORS {
        for (url, is_sent) in
            [(format!("http://{declared}/a"), true), (format!("http://{other}/"), false)]
        {
            let input = json!({"door": door, "url": url}).to_string();
            let mut command =
                world.command(&["invoke", "doors", "--input", &input, "--allow", "http", "--json"]);
            // The lower-case names come first, so this machine's own settings play no part.
            let output = command.env("http_proxy", proxy.url("")).env("no_proxy", ",").output();
            let result: serde_json::Value =
                serde_json::from_slice(&output.unwrap().stdout).unwrap();
            assert_eq!(result["value"] == url, is_sent, "{door}: {result}");
        }
    }
    assert_eq!(proxy.seen().len(), DOORS.len());
}

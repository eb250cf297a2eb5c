//! The promises about the network and secrets, through `wasi:http`.

use std::process::Command;

use neuron_host::{CallOptions, CallResult, ErrorClass, Role};
use serde_json::{Value, json};

use super::{COMPONENT, PLAIN, run, stdout, world_with};
use crate::harness::{World, class, value};
use crate::network::mock::Mock;

fn allowed() -> CallOptions {
    let allow = ["http", "http-write", "secret"].map(String::from).into();
    CallOptions { allow, record: true, ..CallOptions::default() }
}

fn request(method: &str, url: String, body: &str) -> Value {
    json!({ "words": ["fetch", method, url], "text": body })
}

async fn fetch(world: &World, method: &str, url: String, body: &str) -> CallResult {
    world.host().invoke_with("tool", request(method, url, body), allowed()).await
}

#[tokio::test]
async fn a_program_reaches_only_declared_hosts_and_methods() {
    let (declared, other) = (Mock::start(), Mock::start());
    let extra = format!("{PLAIN}\ncapabilities: ['http:{}']", declared.host);
    let world = world_with(&COMPONENT, &extra).await;
    let result = value(fetch(&world, "GET", declared.url("/a?b=c"), "").await);
    assert_eq!(result, json!({ "stdout": "/a?b=c", "stderr": "200", "exit_status": 0 }));
    let redirect = declared.url(&format!("/to/{}", other.url("/")));
    let result = value(fetch(&world, "GET", redirect, "").await);
    assert_eq!(result["stderr"], format!("302{}", other.url("/")));
    for (method, mock, body) in
        [("GET", &other, ""), ("PUT", &declared, ""), ("GET", &declared, "a")]
    {
        let error = fetch(&world, method, mock.url("/"), body).await.error.unwrap();
        assert_eq!(error.class, ErrorClass::Capability, "{error}");
        assert!(error.message.contains("HttpRequestDenied"), "{error}");
    }
    assert_eq!((declared.seen().len(), other.seen().len()), (2, 0));
}

#[tokio::test]
async fn a_programs_requests_are_replayed_and_held_back_in_a_dry_run() {
    let mock = Mock::start();
    let extra = format!("{PLAIN}\ncapabilities: ['http-write:{}']", mock.host);
    let world = world_with(&COMPONENT, &extra).await;
    for (method, path, body, wanted) in [
        ("POST", "/count", "a".repeat(200_000), "200000".to_owned()),
        ("GET", "/zeros/200000", String::new(), "\0".repeat(200_000)),
    ] {
        let result = fetch(&world, method, mock.url(path), &body).await;
        let replay = world.operator().replay(&result.invocation_id, None).await.unwrap();
        assert!(stdout(result) == wanted);
        assert!(replay.same_result && replay.same_fuel, "{path}");
    }
    let input = request("POST", mock.url("/"), "a");
    let dry_run = CallOptions { dry_run: true, ..allowed() };
    assert_eq!(class(&world.host().invoke_with("tool", input, dry_run).await), ErrorClass::Policy);
    world.host().reserve_port(mock.host.rsplit(':').next().unwrap().parse().unwrap());
    assert_eq!(class(&fetch(&world, "GET", mock.url("/"), "").await), ErrorClass::Forbidden);
    assert_eq!(mock.seen().len(), 2);
}

#[tokio::test]
async fn a_programs_secret_reaches_its_host_and_nothing_else() {
    const SECRET: &str = "s3cr3t-value";
    let (own, other) = (Mock::start(), Mock::start());
    let extra = format!(
        "program: {{ args: [$words], secrets: {{ KEY: token }} }}\n\
         capabilities: ['http:{}', 'http:{}', 'secret:token']",
        own.host, other.host
    );
    let world = world_with(&COMPONENT, &extra).await;
    world.host().secrets().set("token", SECRET, &[own.host.parse().unwrap()]).unwrap();
    let echoed = stdout(fetch(&world, "GET", own.url("/echo"), "").await);
    assert!(own.seen()[0].contains(SECRET) && echoed.contains("x-key: [secret]"), "{echoed}");
    assert_eq!(class(&fetch(&world, "GET", other.url("/"), "").await), ErrorClass::Capability);
    assert!(other.seen().is_empty());
    let shown = world.host().invoke_with("tool", json!({ "words": ["env", "KEY"] }), allowed());
    assert!(!stdout(shown.await).contains(SECRET));
    let found = Command::new("grep").args(["-rq", SECRET]).arg(world.path("workspace")).status();
    assert_eq!(found.unwrap().code(), Some(1));
}

#[tokio::test]
async fn a_silent_server_meets_a_timeout_or_the_deadline_and_a_short_body_is_an_error() {
    let mock = Mock::start();
    let extra = format!(
        "program: {{ args: [$words], env: {{ TIMEOUT_NS: $last }} }}\n\
         capabilities: ['http:{}']\nquotas: {{ wall_time_s: 2 }}",
        mock.host
    );
    let world = world_with(&COMPONENT, &extra).await;
    assert_eq!(class(&fetch(&world, "GET", mock.url("/short"), "").await), ErrorClass::Neuron);
    assert_eq!(class(&fetch(&world, "GET", mock.url("/meet/9"), "").await), ErrorClass::WallTime);
    let input = json!({ "words": ["fetch", "GET", mock.url("/meet/9")], "last": 1_000_000 });
    let error = world.host().invoke_with("tool", input, allowed()).await.error.unwrap();
    assert!(error.message.contains("ConnectionReadTimeout"), "{error}");
}

#[tokio::test]
async fn a_program_that_could_send_private_data_is_asked_about() {
    let mock = Mock::start();
    let world = World::new();
    world.policy("autonomy: full");
    let extra = "program: { args: [$words] }\ncapabilities: ['fs-read:$path', 'http:$last']";
    world.operator().install(super::tool(&COMPONENT, extra)).await.unwrap();
    world.write("home/private/salary", "1000");
    let mut input = json!({ "words": ["fetch", "GET", mock.url("/")], "last": mock.host });
    assert_eq!(stdout(run(&world, input.clone()).await), "/");
    input["path"] = "~/private/salary".into();
    let agent = world.token("ada", Role::Agent).await;
    let asked = agent.invoke("tool", input.into(), CallOptions::default()).await;
    assert!(asked.proposal.unwrap().proposal.summary.contains("private/salary to"));
    assert_eq!(mock.seen().len(), 1);
}

//! Requests that are too large, too slow, malformed or too many.

use std::time::Duration;

use neuron_host::{Host, HostOptions, MAX_INPUT_BYTES};
use neuron_server::ServeOptions;
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::rig::{Client, Gate, Served, WRITER, append, last_reply, options, send};
use crate::harness::{World, eventually};

const INVOKE: &str = "/v1/neurons/probe/invoke";
const MAX_LONG_POLLS_OF_A_SENDER: usize = 192;

#[tokio::test]
async fn a_malformed_body_is_refused_with_its_place() {
    let world = World::new();
    world.probe("probe", "").await;
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    let nested = "[".repeat(100_000);
    for body in [
        &b"{\"a\": }"[..],
        b"{\"a\": 1, \"a\": 2}",
        b"{\"a\": \"\xff\"}",
        b"{} {}",
        nested.as_bytes(),
    ] {
        let reply = send(agent.request(Method::POST, INVOKE).body(body.to_vec())).await;
        assert_eq!(reply.refusal(), (400, "usage"));
        assert!(reply.at("/error/message").starts_with("the body: "), "{reply:?}");
    }
    let compressed =
        agent.request(Method::POST, INVOKE).header("content-encoding", "gzip").body("x");
    assert_eq!(send(compressed).await.refusal(), (415, "usage"));
    let (status, body) =
        last_reply(agent.begin(INVOKE, "transfer-encoding: chunked\r\n\r\nnot a size\r\n").await)
            .await;
    assert_eq!((status, &body["error"]["class"]), (400, &json!("usage")));

    let large = json!({ "padding": "x".repeat(1 << 20) });
    assert_eq!(agent.post(INVOKE, large).await.status, 200);
}

#[tokio::test]
async fn the_refusal_of_a_large_body_reaches_a_client_that_sends_it_all_first() {
    let world = World::new();
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    let length = MAX_INPUT_BYTES + 1;
    let announced = format!("content-length: {length}\r\n\r\n");
    assert_eq!(last_reply(agent.begin(INVOKE, &announced).await).await.0, 413);
    for framing in [announced, format!("transfer-encoding: chunked\r\n\r\n{length:x}\r\n")] {
        let mut stream = agent.begin(INVOKE, &framing).await;
        stream.write_all(&vec![b' '; length]).await.unwrap();
        let (status, body) = last_reply(stream).await;
        assert_eq!(
            (status, &body["error"]["message"]),
            (413, &json!("the body is larger than 32 MiB"))
        );
    }
}

#[tokio::test]
async fn a_stalled_request_is_told_so() {
    let world = World::new();
    let served = Served::with(
        world.host().clone(),
        ServeOptions { read_timeout: Duration::from_millis(200), ..options() },
    )
    .await;
    let agent = served.agent("ada").await;
    for rest in ["content-le", "content-length: 10\r\n\r\n{"] {
        let (status, body) = last_reply(agent.begin(INVOKE, rest).await).await;
        assert_eq!((status, &body["outcome"]), (408, &json!("invalid")), "{rest}");
    }
}

#[tokio::test]
async fn one_senders_large_bodies_hold_up_neither_its_small_ones_nor_another_sender() {
    let world = World::new();
    world.probe("probe", "").await;
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    let (almost_all, mut unfinished) = (vec![b' '; MAX_INPUT_BYTES - 1], JoinSet::new());
    for _ in 0..5 {
        let mut stream =
            agent.begin(INVOKE, &format!("content-length: {MAX_INPUT_BYTES}\r\n\r\n")).await;
        stream.write_all(&almost_all).await.unwrap();
        unfinished.spawn(last_reply(stream));
    }
    let (status, body) = unfinished.join_next().await.unwrap().unwrap();
    assert_eq!((status, &body["error"]["class"]), (503, &json!("overloaded")));
    assert_eq!(agent.post(INVOKE, json!({})).await.status, 200);
    let large = |client: &Client, bytes| {
        send(client.request(Method::POST, INVOKE).body(" ".repeat(bytes) + "{}"))
    };
    assert_eq!(large(&served.agent("bob").await, 1 << 20).await.status, 200);
    drop(unfinished);
    eventually("room", async || (large(&agent, 1 << 20).await.status == 200).then_some(())).await;
}

#[tokio::test]
async fn one_sender_cannot_take_every_connection() {
    let world = World::new();
    let served =
        Served::with(world.host().clone(), ServeOptions { max_connections: 4, ..options() }).await;
    let (ada, bob) = (served.agent("ada").await, served.agent("bob").await);
    let mut held = Vec::new();
    for _ in 0..3 {
        let mut stream = ada.begin(INVOKE, "content-length: 0\r\n\r\n").await;
        let mut status = [0; 12];
        stream.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 404");
        held.push(stream);
    }
    let refused = ada.get("/v1/neurons").await;
    assert_eq!(
        (refused.refusal(), refused.headers["retry-after"].as_bytes()),
        ((503, "overloaded"), &b"1"[..])
    );
    super::tools::assert_fails_closed(
        &ada.post("/policy/decide", json!({ "tool": "read" })).await,
        "too many connections",
    );
    assert_eq!(bob.get("/v1/neurons").await.status, 200);
    drop(held);
    eventually("room", async || (ada.get("/v1/neurons").await.status == 200).then_some(())).await;
}

#[tokio::test]
async fn connections_without_a_token_give_way_when_the_server_is_full() {
    let world = World::new();
    // Longer than a client waits, so that only giving way can let the request in.
    let read_timeout = Duration::from_secs(600);
    let served = Served::with(
        world.host().clone(),
        ServeOptions { max_connections: 1, read_timeout, ..options() },
    )
    .await;
    let mut idle = Vec::new();
    for _ in 0..260 {
        idle.push(TcpStream::connect(served.address).await.unwrap());
    }
    assert_eq!(served.agent("ada").await.get("/v1/neurons").await.status, 200);
}

#[tokio::test]
async fn one_sender_cannot_take_every_long_poll() {
    let world = World::new();
    world.write("home/notes/a", "");
    world.probe("probe", WRITER).await;
    let served = Served::start(&world).await;
    let (ada, bob) = (served.agent("ada").await, served.agent("bob").await);
    let poll = async |client: &Client, seconds| {
        let asked = client.steps(append("~/notes/a", "x")).await;
        format!("/v1/proposals/{}?wait_s={seconds}", asked.at("/proposal/id"))
    };
    let (path, mut waiting) = (poll(&ada, 25).await, JoinSet::new());
    for _ in 0..=MAX_LONG_POLLS_OF_A_SENDER {
        waiting.spawn(send(ada.request(Method::GET, &path)));
    }
    assert_eq!(waiting.join_next().await.unwrap().unwrap().refusal(), (503, "overloaded"));
    assert_eq!(bob.get(&poll(&bob, 1).await).await.at("/proposal/status"), "pending");
}

#[tokio::test]
async fn calls_queue_and_then_are_overloaded() {
    let world = World::new();
    let host = Host::open(HostOptions { max_calls: 1, max_queued: 1, ..world.options() }).unwrap();
    let mut gate = Gate::register(&host);
    world.probe("probe", Gate::MANIFEST).await;
    let served = Served::with(host, options()).await;
    let agent = served.agent("ada").await;
    let running = tokio::spawn(send(agent.probe("", Gate::steps())));
    let held = gate.arrival().await;

    let mut later = JoinSet::new();
    later.spawn(send(agent.probe("", json!([]))));
    later.spawn(send(agent.probe("", json!([]))));
    assert_eq!(later.join_next().await.unwrap().unwrap().refusal(), (503, "overloaded"));
    drop(held);
    assert_eq!(
        (running.await.unwrap().status, later.join_next().await.unwrap().unwrap().status),
        (200, 200)
    );
}

#[tokio::test]
async fn a_shutdown_lets_calls_end_and_cancels_those_past_the_grace() {
    for (grace, ends_in_time) in
        [(Duration::from_secs(25), true), (Duration::from_millis(50), false)]
    {
        let world = World::new();
        let mut gate = Gate::register(world.host());
        world.probe("probe", Gate::MANIFEST).await;
        let served =
            Served::with(world.host().clone(), ServeOptions { shutdown_grace: grace, ..options() })
                .await;
        let (address, _idle) = (served.address, TcpStream::connect(served.address).await.unwrap());
        let call = tokio::spawn(served.agent("ada").await.probe("", Gate::steps()).send());
        let held = gate.arrival().await;

        let stopping = tokio::spawn(served.stop());
        eventually("the port closing", async || tokio::net::TcpListener::bind(address).await.ok())
            .await;
        let _held = (!ends_in_time).then_some(held);
        stopping.await.unwrap();
        assert_eq!(call.await.unwrap().unwrap().status(), if ends_in_time { 200 } else { 503 });
        assert_eq!(world.read("workspace/files/out").is_some(), ends_in_time);
        let expected = if ends_in_time { "success" } else { "cancelled" };
        let outcomes = || {
            world.journal::<String>(
                "probe",
                "SELECT coalesce(error_class, outcome) FROM invocations",
            )
        };
        eventually("the journal row", async || (outcomes() == [expected]).then_some(())).await;
    }
}

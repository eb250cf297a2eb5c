//! Token, Host and Origin, on every route.

use neuron_server::{ServeOptions, Server};
use reqwest::Method;
use serde_json::json;

use super::openapi::operations;
use super::rig::{Client, Served, options, send};
use crate::harness::World;

/// With MCP's, and without `/policy/decide`, which refuses in its own way.
fn routes() -> Vec<(Method, String, &'static serde_json::Value)> {
    let described = operations().filter(|(_, path, _)| *path != "/policy/decide");
    let described = described.map(|(method, path, operation)| {
        (method, path.replace(['{', '}'], ""), &operation["security"])
    });
    let mcp = [Method::GET, Method::POST, Method::DELETE]
        .map(|method| (method, "/mcp".to_owned(), &serde_json::Value::Null));
    described.chain(mcp).collect()
}

#[tokio::test]
async fn a_reply_that_leaves_the_body_unread_says_that_the_connection_ends() {
    let world = World::new();
    let served = Served::start(&world).await;
    let (agent, stranger) = (served.agent("ada").await, Client::new(served.address, ""));
    for (client, path, closes) in [
        (&stranger, "/mcp", true),
        (&stranger, "/policy/decide", true),
        (&agent, "/nowhere", true),
        (&agent, "/policy/decide", false),
        (&agent, "/v1/neurons/absent/invoke", false),
    ] {
        let reply = client.post(path, json!({})).await;
        assert_eq!(reply.headers.contains_key("connection"), closes, "{path}");
    }
    assert!(!stranger.get("/v1/neurons").await.headers.contains_key("connection"));
}

#[tokio::test]
async fn each_route_needs_the_token_that_the_document_says() {
    let world = World::new();
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    let strangers = ["", "nht_unknown"].map(|token| Client::new(served.address, token));
    for (method, path, security) in routes() {
        for stranger in &strangers {
            let reply = send(stranger.request(method.clone(), &path)).await;
            if *security == json!([]) {
                assert_eq!(reply.status, 200, "{path}");
            } else {
                assert_eq!(reply.refusal(), (401, "policy"), "{path}");
                assert_eq!(reply.headers["www-authenticate"], "Bearer");
            }
        }
        let request = agent.request(method, &path);
        let request = if path.ends_with("/answer") {
            request.json(&json!({ "answer": "once" }))
        } else {
            request
        };
        let reply = send(request).await;
        assert_eq!(
            reply.status == 403,
            security[0]["bearer"] == json!(["approver"]),
            "{path}: {reply:?}"
        );
    }
}

#[tokio::test]
async fn a_revoked_token_fails_at_its_next_request() {
    let world = World::new();
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    assert_eq!(agent.get("/v1/neurons").await.status, 200);
    let id = world.operator().tokens().await.unwrap().remove(0).id;
    assert_eq!(world.json(&["token", "revoke", &id]).0, 0);
    assert_eq!(agent.get("/v1/neurons").await.refusal(), (401, "policy"));
}

#[tokio::test]
async fn another_site_reaches_no_route() {
    let world = World::new();
    let served = Served::start(&world).await;
    let approver = served.approver("ada").await;
    let others = [(Method::GET, "/"), (Method::GET, "/no-such-route")]
        .map(|(method, path)| (method, path.to_owned()));
    for (method, path) in routes().into_iter().map(|(method, path, _)| (method, path)).chain(others)
    {
        for (header, value) in [("host", "other.example"), ("origin", "https://other.example")] {
            let reply = send(approver.request(method.clone(), &path).header(header, value)).await;
            if (&*path, header) == ("/readyz", "host") {
                // A load balancer's probe may name any host.
                assert_eq!(reply.body, json!({ "ok": true }));
                continue;
            }
            assert_eq!(reply.refusal(), (403, "policy"), "{path} {header}");
        }
    }
}

#[tokio::test]
async fn only_loopback_and_named_hosts_are_ours() {
    let world = World::new();
    let allowed_hosts = vec!["Tools.example".to_owned(), "ported.example:8443".to_owned()];
    let served =
        Served::with(world.host().clone(), ServeOptions { allowed_hosts, ..options() }).await;
    let client = Client::new(served.address, "");
    for (host, origin, status) in [
        ("localhost", None, 200),
        ("LOCALHOST:1", None, 200),
        ("[::1]:9", None, 200),
        ("127.0.0.1:9", Some("http://127.0.0.1:9"), 200),
        ("tools.example:444", None, 200),
        ("tools.example", Some("https://tools.example"), 200),
        ("127.0.0.1:9", Some("https://tools.example"), 200),
        ("ported.example:8443", None, 200),
        ("ported.example", None, 403),
        ("a.tools.example", None, 403),
        ("localhost.other.example", None, 403),
        ("127.0.0.1.other.example", None, 403),
        ("other.example@localhost", None, 403),
        ("localhost:x", None, 403),
        ("192.0.2.1", None, 403),
        ("", None, 403),
        ("localhost:9", Some("http://localhost:3000"), 403),
        ("localhost:9", Some("null"), 403),
        ("tools.example", Some("https://tools.example:444"), 403),
    ] {
        let mut request = client.request(Method::GET, "/healthz").header("host", host);
        if let Some(origin) = origin {
            request = request.header("origin", origin);
        }
        assert_eq!(send(request).await.status, status, "{host} {origin:?}");
    }

    for name in ["https://tools.example", "*.example", "tools.example/path", ""] {
        let options = ServeOptions { allowed_hosts: vec![name.to_owned()], ..options() };
        let error = Server::bind(world.host().clone(), options).await.err().unwrap();
        assert_eq!(error.message, format!("`{name}` is not a host"));
    }
}

#[tokio::test]
async fn a_neuron_cannot_reach_the_server() {
    let world = World::new();
    world.policy("autonomy: full");
    let served = Served::start(&world).await;
    world.probe("probe", &format!("capabilities: [\"http:{}\"]", served.address)).await;
    let url = format!("http://{}/healthz", served.address);
    let reply = served.agent("ada").await.steps(json!([{ "op": "http", "url": url }])).await;
    assert_eq!(reply.status, 403, "{reply:?}");
    assert_eq!(
        served
            .agent("ada")
            .await
            .metric(r#"neuron_http_requests_total{route="/healthz",status="200"}"#)
            .await,
        0.0
    );
}

//! `http:$FIELD` and `http-write:$FIELD`.

use neuron_artifacts::PROBE;
use neuron_host::{CallOptions, ErrorClass, Outcome};
use serde_json::{Value, json};

use super::mock::Mock;
use crate::harness::{World, bundle, class, manifest, value};

/// An input that names `field` as its `url`, and requests `url`.
fn requesting(field: impl Into<Value>, method: &str, url: &str) -> Value {
    json!({"url": field.into(), "steps": [{"op": "http", "method": method, "url": url}]})
}

#[tokio::test]
async fn a_host_from_the_input_is_judged_for_each_call_and_is_the_only_one_reached() {
    let (world, first, second) = (World::new(), Mock::start(), Mock::start());
    world.probe("fetch", "capabilities: ['http:$url']").await;
    let (here, there) = (first.url("/a"), second.url("/b"));
    let allow = vec![format!("http:{}", first.host)];
    let call = async |input| {
        let options = CallOptions { allow: allow.clone(), ..CallOptions::default() };
        world.host().invoke_with("fetch", input, options).await
    };
    for field in [json!(here), json!(first.host), json!([here, first.host, ""])] {
        assert_eq!(value(call(requesting(field, "GET", &here)).await)[0]["body"], "/a");
    }
    let asked = call(requesting(json!([here, there]), "GET", &there)).await;
    assert_eq!(asked.outcome, Outcome::ApprovalRequired);
    assert!(serde_json::to_string(&asked).unwrap().contains(&format!("http:{}", second.host)));
    for input in [
        requesting(&*here, "GET", &there),
        requesting(&*here, "GET", &first.url(&format!("/to/{there}"))),
        requesting(&*here, "POST", &here),
        requesting(Value::Null, "GET", &here),
    ] {
        assert_eq!(class(&call(input.clone()).await), ErrorClass::Capability, "{input}");
    }
    for field in [json!(7), json!("*.test"), json!("ftp://a.test/"), json!([here, {}])] {
        assert_eq!(class(&call(requesting(field, "GET", &here)).await), ErrorClass::InputSchema);
    }
    assert!(second.seen().is_empty());
}

#[tokio::test]
async fn a_callee_gets_no_host_from_its_input_that_its_caller_cannot_reach() {
    let (world, own, other) = (World::new(), Mock::start(), Mock::start());
    world.probe("inner", "capabilities: ['http-write:$url']").await;
    world.probe("fixed", &format!("capabilities: ['http:{}']\nmay_call: [inner]", own.host)).await;
    world.probe("given", "capabilities: ['http:$url']\nmay_call: [inner]").await;
    for outer in ["fixed", "given"] {
        let through_inner = async |method, url: String| {
            let call =
                json!({"op": "call", "name": "inner", "input": requesting(&*url, method, &url)});
            world.fetch(outer, json!({"url": own.host, "steps": [call]})).await
        };
        assert_eq!(value(through_inner("GET", own.url("/a")).await)[0][0]["body"], "/a");
        for (method, url) in [("GET", other.url("/")), ("POST", own.url("/"))] {
            let error = through_inner(method, url).await.error.unwrap();
            assert_eq!(error.class, ErrorClass::Capability);
            assert!(error.hint.unwrap().contains("give the caller `http-write`"));
        }
    }
    assert_eq!((own.seen().len(), other.seen().len()), (2, 0));
}

#[tokio::test]
async fn a_birth_test_takes_the_host_from_its_input_too() {
    let (world, url) = (World::new(), "https://a.test/page");
    for (field, passes) in [(url, true), ("b.test", false)] {
        let expected = json!([{"status": 200, "headers": {}, "body": "canned"}]);
        let test = json!([{
            "name": "fetches",
            "input": requesting(field, "GET", url),
            "http": {url: "canned"},
            "expect": {"value": expected},
        }]);
        let neuron = bundle(&[
            ("manifest.yaml", manifest("fetch", "capabilities: ['http:$url']").as_bytes()),
            ("body.wasm", PROBE.wasm),
            ("birth.yaml", test.to_string().as_bytes()),
        ]);
        assert_eq!(world.operator().install(neuron).await.is_ok(), passes);
    }
}

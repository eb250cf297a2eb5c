//! Holds the routes and their replies against the OpenAPI document.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use neuron_core::yaml;
use neuron_host::policy::Purpose;
use neuron_host::{ErrorClass, Outcome};
use reqwest::Method;
use serde_json::{Value, json};

use super::rig::{Client, Reply, Served, send};
use crate::harness::World;

static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let source = include_bytes!("../../../host/http/openapi.yaml");
    yaml::parse("openapi.yaml", source, ErrorClass::Host).unwrap()
});

/// Each method and path, with its operation.
pub fn operations() -> impl Iterator<Item = (Method, &'static str, &'static Value)> {
    DOCUMENT["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        let methods = methods.as_object().unwrap().iter();
        methods.map(|(method, operation)| {
            (method.to_uppercase().parse().unwrap(), path.as_str(), operation)
        })
    })
}

/// Panics if the document describes this route and not this reply.
pub fn check(method: &Method, path: &str, reply: &Reply) {
    let fits = |template: &str| {
        template.split('/').count() == path.split('/').count()
            && template
                .split('/')
                .zip(path.split('/'))
                .all(|(part, given)| part == given || part.starts_with('{'))
    };
    let Some((.., operation)) =
        operations().find(|(own, template, _)| own == method && fits(template))
    else {
        return;
    };
    let status = if reply.status < 300 { reply.status.to_string() } else { "default".to_owned() };
    let media_type = reply.headers["content-type"].to_str().unwrap().split(';').next().unwrap();
    let mut schema =
        resolved(&operation["responses"][&status])["content"][media_type]["schema"].clone();
    assert!(schema.is_object(), "{method} {path} has no such reply: {reply:?}");
    schema["components"] = json!({ "schemas": DOCUMENT["components"]["schemas"] });
    if let Err(fault) = jsonschema::draft202012::validate(&schema, &reply.body) {
        panic!("{method} {path} does not fit its schema: {fault}: {reply:?}");
    }
}

fn resolved(value: &'static Value) -> &'static Value {
    value["$ref"].as_str().map_or(value, |target| {
        DOCUMENT.pointer(&target[1..]).unwrap_or_else(|| panic!("no {target}"))
    })
}

#[tokio::test]
async fn the_served_document_lists_exactly_the_routes() {
    let world = World::new();
    let served = Served::start(&world).await;
    let document = Client::new(served.address, "").get("/openapi.json").await.body;
    assert_eq!(document["openapi"], "3.1.0");
    assert_eq!(document["info"]["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(document["paths"], DOCUMENT["paths"]);

    let described: BTreeSet<_> =
        operations().map(|(method, path, _)| format!("{method} {path}")).collect();
    let routes = neuron_http::api_routes().into_iter();
    assert_eq!(described, routes.map(|(method, path)| format!("{method} {path}")).collect());
}

#[test]
fn the_document_has_every_word_and_no_dangling_reference() {
    let schemas = &DOCUMENT["components"]["schemas"];
    assert_eq!(schemas["Error"]["properties"]["class"]["enum"], json!(ErrorClass::ALL));
    assert_eq!(schemas["Outcome"]["enum"], json!(Outcome::ALL));
    assert_eq!(schemas["Purpose"]["enum"], json!(Purpose::ALL));

    let mut unvisited = vec![&*DOCUMENT];
    while let Some(value) = unvisited.pop() {
        resolved(value);
        unvisited.extend(value.as_array().into_iter().flatten());
        unvisited.extend(value.as_object().into_iter().flat_map(|object| object.values()));
    }
}

#[tokio::test]
async fn each_route_takes_the_query_parameters_that_it_lists() {
    let world = World::new();
    let served = Served::start(&world).await;
    let approver = served.approver("ada").await;
    let mut tried = 0;
    for (method, path, operation) in operations() {
        let parameters = operation["parameters"].as_array().into_iter().flatten().map(resolved);
        for parameter in parameters.filter(|parameter| parameter["in"] == "query") {
            let schema = resolved(&parameter["schema"]);
            let fallback = if schema["type"] == "boolean" { "true" } else { "1" };
            let (name, value) = (
                parameter["name"].as_str().unwrap(),
                schema["enum"][0].as_str().unwrap_or(fallback),
            );
            let target = format!("{}?{name}={value}", path.replace(['{', '}'], ""));
            let body = if path == "/v1/exec" { r#"{"code": ""}"# } else { "" };
            let reply = send(approver.request(method.clone(), &target).body(body)).await;
            assert!([200, 404].contains(&reply.status), "{target}: {reply:?}");
            tried += 1;
        }
    }
    assert!(tried > 0);
}

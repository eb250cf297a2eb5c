//! The installed neurons: the list, one of them, and their synapses.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use neuron_core::text;
use neuron_host::{Caller, Error, Result, State, Status};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{PAGE_ROWS, page_of};

/// The most matches of a search that are listed.
const MAX_MATCHES: usize = 500;
/// The most of one file that is shown.
const MAX_SOURCE_CHARS: usize = 1_000_000;

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    #[default]
    Recent,
    Name,
    Calls,
    Failures,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Listing {
    search: String,
    state: Option<State>,
    order: Order,
    offset: usize,
}

pub(super) async fn list(caller: Caller, listing: Listing) -> Result<Value> {
    let mut neurons = caller.neurons().await?;
    let (installed, is_search) = (neurons.len(), !listing.search.trim().is_empty());
    if is_search {
        let matches = caller.search_all(&listing.search, MAX_MATCHES).await?;
        neurons = matches.into_iter().map(|found| found.status).collect();
    }
    let mut states = BTreeMap::<_, usize>::new();
    for status in &neurons {
        *states.entry(status.state.as_str()).or_default() += 1;
    }
    neurons.retain(|status| listing.state.is_none_or(|state| state == status.state));
    let failures = |status: &Status| status.calls.saturating_sub(status.successes);
    match listing.order {
        // The best fit stays first, unless another order is chosen.
        Order::Recent if is_search => {}
        Order::Recent => neurons.sort_by_key(|status| Reverse(status.last_invocation)),
        Order::Name => neurons.sort_by(|a, b| a.name.cmp(&b.name)),
        Order::Calls => neurons.sort_by_key(|status| Reverse(status.calls)),
        Order::Failures => neurons.sort_by_key(|status| Reverse(failures(status))),
    }
    let page = page_of(&neurons, listing.offset);
    Ok(json!({ "installed": installed, "states": states, "page": page }))
}

#[derive(Deserialize)]
pub(super) struct Named {
    name: String,
}

pub(super) async fn show(caller: Caller, Named { name }: Named) -> Result<Value> {
    let status = caller.status(&name).await?;
    let versions = caller.versions(&name).await?;
    Ok(json!({
        "status": status,
        "revision": status.revision(),
        "manifest": status.manifest,
        "versions": versions,
        "rollback": caller.preview_rollback(&name).await.ok(),
    }))
}

#[derive(Deserialize)]
pub(super) struct Period {
    name: String,
    hours: Option<u16>,
}

pub(super) async fn stats(caller: Caller, Period { name, hours }: Period) -> Result<Value> {
    let since = hours.map(|hours| caller.now() - SignedDuration::from_hours(hours.into()));
    Ok(json!(caller.stats(&name, since).await?))
}

#[derive(Deserialize)]
pub(super) struct File {
    name: String,
    file: Option<String>,
}

/// The names of a neuron's files, and the text of one: the body, unless another is asked for.
pub(super) async fn source(caller: Caller, File { name, file }: File) -> Result<Value> {
    let bundle = caller.source(&name).await?;
    let mut files: BTreeMap<_, _> =
        bundle.files().iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())).collect();
    files.extend(bundle.readme().map(|readme| ("README.md", readme)));
    let body = ["body.py", "body.js", "body.ts"].into_iter().find(|it| files.contains_key(*it));
    let first = body.unwrap_or("manifest.yaml");
    let file = file.as_deref().unwrap_or(first);
    let bytes = (files.get(file))
        .ok_or_else(|| Error::not_found(format!("`{name}` has no file `{file}`")))?;
    let whole = text::decode(bytes).ok().filter(|_| !file.ends_with(".wasm"));
    let shown = whole.as_deref().map(|whole| text::excerpt(whole, MAX_SOURCE_CHARS));
    Ok(json!({
        "files": files.keys().collect::<Vec<_>>(),
        "file": file,
        "bytes": bytes.len(),
        "is_cut": shown != whole,
        "text": shown,
    }))
}

#[derive(Deserialize)]
pub(super) struct Change {
    name: String,
    state: State,
    reason: String,
}

pub(super) async fn set_state(caller: Caller, change: Change) -> Result<Value> {
    let Change { name, state, reason } = change;
    Ok(json!(caller.set_state(&name, state, &reason).await?))
}

pub(super) async fn rollback(caller: Caller, Named { name }: Named) -> Result<Value> {
    Ok(json!(caller.rollback(&name).await?))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Around {
    focus: Option<String>,
    offset: usize,
}

/// A page of synapses, the strongest first: of all, or of those within two steps of one neuron.
pub(super) async fn graph(caller: Caller, Around { focus, offset }: Around) -> Result<Value> {
    let mut graph = caller.graph().await?;
    graph.edges.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    if let Some(focus) = focus {
        let (mut edges, others): (Vec<_>, Vec<_>) =
            graph.edges.into_iter().partition(|edge| edge.from == focus || edge.to == focus);
        let callers: BTreeSet<_> = edges.iter().map(|edge| edge.from.clone()).collect();
        let callees: BTreeSet<_> = edges.iter().map(|edge| edge.to.clone()).collect();
        edges.extend(
            others.into_iter().filter(|it| callers.contains(&it.to) || callees.contains(&it.from)),
        );
        graph.edges = edges;
    }
    let page = page_of(&graph.edges, offset);
    let first = page["offset"].as_u64().unwrap_or_default() as usize;
    let drawn = graph.edges.iter().skip(first).take(PAGE_ROWS);
    let ends: BTreeSet<_> = drawn.flat_map(|edge| [&edge.from, &edge.to]).collect();
    graph.nodes.retain(|node| ends.contains(&node.name));
    Ok(json!({ "nodes": graph.nodes, "page": page }))
}

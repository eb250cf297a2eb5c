//! Three nodes under load, while nodes are killed, the database crashes and connections are cut.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use neuron_artifacts::link::Link;
use neuron_artifacts::postgres::Server;
use neuron_host::journal::Filter;
use neuron_host::policy::{MicroEuros, Reversibility};
use neuron_host::{ErrorClass, Role, TokenSpec, Tool};
use serde_json::{Value, json};
use tokio::process::Child;
use tokio::time::sleep;

use super::{NO_RATES, scaled, seeded};
use crate::harness::{World, bundle, manifest};
use crate::http::process::serve;

/// Adds one to a key and, if it is given a file, a line to that file in the same commit.
const COUNTER: &str = "
from os.path import expanduser

async def run(ctx, key=None, file=None):
    count = await ctx.kv.get(key, 0) + 1
    await ctx.kv.set(key, count)
    if file:
        with open(expanduser(file), 'a') as lines:
            print(key, file=lines)
    return count
";
const POLICY: &str = "
budget: { soft_eur: 1, hard_eur: 1, hourly_eur: 1 }
rules: [{ id: gate, match: { tool: gated }, effect: ask }]
";
const PAID_CALLS_IN_BUDGET: u64 = 50;
/// In `files/`, where a write needs no approval, and in the home, where its commit does.
const FREE_FILE: &str = "lines";
const ASKED_FILE: &str = "~/notes/lines";

struct Node {
    world: World,
    link: Link,
    url: Mutex<String>,
    process: tokio::sync::Mutex<Option<Child>>,
}

impl Node {
    /// Kills its server, if it has one, and starts another.
    async fn restart(&self) {
        let mut process = self.process.lock().await;
        if let Some(mut old) = process.take() {
            old.kill().await.unwrap();
        }
        // It refuses to start while the database is away.
        loop {
            let (mut child, line) = serve(&self.world, &[]).await;
            if let Some(url) = line["url"].as_str() {
                *self.url.lock().unwrap() = url.to_owned();
                drop(child.stderr.take().map(|mut log| {
                    tokio::spawn(
                        async move { tokio::io::copy(&mut log, &mut tokio::io::sink()).await },
                    )
                }));
                return *process = Some(child);
            }
            assert_eq!(line["error"]["class"], "unavailable", "{line}");
        }
    }

    fn lines(&self, relative: &str) -> Vec<String> {
        self.world.read(relative).unwrap_or_default().lines().map(str::to_owned).collect()
    }
}

/// What the clients were told.
#[derive(Default)]
struct Told {
    /// The ids of the calls that succeeded.
    calls: Vec<String>,
    /// For each key that was tried, the counts that came back.
    counts: HashMap<String, Vec<u64>>,
    /// For each key, the calls whose outcome the client could not learn.
    unknown: HashMap<String, u64>,
}

struct Cluster {
    nodes: Vec<Node>,
    agent: String,
    approver: String,
    http: reqwest::Client,
    told: Mutex<Told>,
    paid_uses: Arc<AtomicU64>,
    is_loaded: AtomicBool,
}

impl Cluster {
    async fn start(url: &str) -> Self {
        let (mut nodes, paid_uses) = (Vec::<Node>::new(), Arc::<AtomicU64>::default());
        for _ in 0..3 {
            let link = Link::to(url);
            let world = World::on_store(link.url());
            nodes.first().inspect(|first| world.copy_keys_from(&first.world));
            world.write("home/notes/lines", "");
            world.host().register_tool(paid_tool(paid_uses.clone())).unwrap();
            nodes.push(Node { world, link, url: Mutex::default(), process: None.into() });
        }
        let first = &nodes[0].world;
        first.policy(&format!("{NO_RATES}{POLICY}"));
        for (name, capabilities) in [
            ("counter", "capabilities: [kv, \"fs-write:.\"]"),
            ("gated", "capabilities: [kv]"),
            ("noter", "capabilities: [kv, \"fs-write:~/notes\"]"),
        ] {
            let birth = "- { name: counts, input: { key: a }, expect: { value: 1 } }";
            let manifest = manifest(name, capabilities);
            let files =
                [("manifest.yaml", &*manifest), ("body.py", COUNTER), ("birth.yaml", birth)];
            let bundle = bundle(&files.map(|(name, text)| (name, text.as_bytes())));
            first.operator().install(bundle).await.unwrap();
        }
        first.probe("spender", "may_call: [paid]").await;
        let token = async |role| {
            let spec = TokenSpec { sender: "ada".into(), role, autonomy: None, elicitation: false };
            first.operator().create_token(spec).await.unwrap().token
        };
        let (agent, approver) = (token(Role::Agent).await, token(Role::Approver).await);
        join_all(nodes.iter().map(Node::restart)).await;
        let http = neuron_net::client_builder(false).no_proxy().timeout(Duration::from_secs(120));
        let (http, told) = (http.build().unwrap(), Mutex::default());
        Self { nodes, agent, approver, http, told, paid_uses, is_loaded: true.into() }
    }

    /// The reply of a node; null if none came.
    async fn post(&self, node: usize, token: &str, path: &str, body: Value) -> Value {
        let url = format!("{}/v1/{path}", self.nodes[node % 3].url.lock().unwrap());
        let reply = match self.http.post(url).bearer_auth(token).json(&body).send().await {
            Ok(reply) => {
                assert_ne!(reply.status(), 401, "an outage passed for a bad token");
                reply.json().await.unwrap_or_default()
            }
            Err(error) if error.is_timeout() => panic!("a node never answered: {error}"),
            Err(_) => Value::Null,
        };
        if reply["ok"] != true && reply["proposal"].is_null() {
            sleep(Duration::from_millis(20)).await;
        }
        reply
    }

    fn note(&self, key: &str, result: &Value) {
        let mut told = self.told.lock().unwrap();
        let counts = told.counts.entry(key.to_owned()).or_default();
        if result["ok"] == true {
            counts.push(result["value"].as_u64().unwrap());
            told.calls.push(result["invocation_id"].as_str().unwrap().to_owned());
        } else if result["error"]["class"] != "conflict" {
            *told.unknown.entry(key.to_owned()).or_default() += 1;
        }
    }

    async fn increment(&self, node: usize, key: &str, file: Option<&str>) {
        let input = json!({ "key": key, "file": file });
        self.note(key, &self.post(node, &self.agent, "neurons/counter/invoke", input).await);
    }

    /// Asks on one node, and then answers on all three at once.
    async fn approve(&self, node: usize, neuron: &str, key: &str, file: Option<&str>) {
        let (path, input) =
            (format!("neurons/{neuron}/invoke"), json!({ "key": key, "file": file }));
        let asked = self.post(node, &self.agent, &path, input).await;
        assert_ne!(asked["ok"], true, "it ran unasked");
        let Some(id) = asked["proposal"]["id"].as_str() else { return };
        let path = format!("proposals/{id}/answer");
        let answer = |node| self.post(node, &self.approver, &path, json!({ "answer": "once" }));
        for answered in join_all((0..3).map(answer)).await {
            self.note(key, &answered["outcome"]);
        }
    }

    /// Whether the budget refused a paid call.
    async fn spend(&self, node: usize) -> bool {
        let steps = json!([{ "op": "call", "name": "paid" }]);
        let result = self.nodes[node % 3].world.steps("spender", steps).await;
        result.error.is_some_and(|error| error.class == ErrorClass::Budget)
    }

    async fn load(&self, client: usize) {
        for round in (client..).take_while(|_| self.is_loaded.load(SeqCst)) {
            match client {
                0 | 1 => self.increment(round, "plain", None).await,
                2 | 3 => self.increment(round, "filed", Some(FREE_FILE)).await,
                4 => self.approve(round, "gated", &format!("gated-{round}"), None).await,
                5 => {
                    self.approve(round, "noter", &format!("noter-{round}"), Some(ASKED_FILE)).await
                }
                _ => {
                    join_all((0..3).map(|node| self.spend(node))).await;
                    sleep(Duration::from_millis(300)).await;
                }
            }
        }
    }

    /// Waits until every node has made some calls again, with no help.
    async fn recovered(&self) {
        for node in 0..3 {
            let (key, mut tries) = (format!("node-{node}"), 0);
            let count = || self.told.lock().unwrap().counts.get(&key).map_or(0, Vec::len);
            let before = count();
            while count() < before + 3 {
                self.increment(node, &key, None).await;
                tries += 1;
                assert!(tries < 2000, "node {node} did not recover");
            }
        }
    }

    async fn break_things(&self, database: &Server) {
        let mut rng = seeded(19);
        for round in 0..scaled(12) {
            self.recovered().await;
            sleep(Duration::from_millis(rng.u64(..200))).await;
            let node = &self.nodes[rng.usize(..3)];
            match round % 6 {
                0 | 2 => node.restart().await,
                1 | 4 => {
                    for _ in 0..10 {
                        self.nodes[rng.usize(..3)].link.cut();
                        sleep(Duration::from_millis(rng.u64(..50))).await;
                    }
                }
                3 => {
                    node.link.stall(true);
                    sleep(Duration::from_millis(1200)).await;
                    node.link.cut();
                    node.link.stall(false);
                }
                _ => tokio::task::block_in_place(|| {
                    database.crash();
                    database.restart();
                }),
            }
        }
        self.recovered().await;
        self.is_loaded.store(false, SeqCst);
    }
}

fn paid_tool(uses: Arc<AtomicU64>) -> Tool {
    let tool = Tool::new("paid", move |_| {
        uses.fetch_add(1, SeqCst);
        async { Ok(json!(null)) }
    });
    tool.reversibility(Reversibility::Reversible).cost(MicroEuros(1_000_000 / PAID_CALLS_IN_BUDGET))
}

#[tokio::test(flavor = "multi_thread")]
async fn three_nodes_lose_and_repeat_nothing_through_kills_crashes_and_cuts() {
    let database = Server::start(&[]);
    let url = database.new_database();
    let cluster = Cluster::start(&url).await;
    tokio::join!(
        join_all((0..7).map(|client| cluster.load(client))),
        cluster.break_things(&database)
    );

    while !cluster.spend(0).await {
        assert!(cluster.paid_uses.load(SeqCst) <= PAID_CALLS_IN_BUDGET);
    }
    let paid_uses = cluster.paid_uses.load(SeqCst);
    assert!((1..=PAID_CALLS_IN_BUDGET).contains(&paid_uses), "{paid_uses}");

    for node in &cluster.nodes {
        node.process.lock().await.take().unwrap().kill().await.unwrap();
        node.world.host().upkeep().await;
    }
    let told = std::mem::take(&mut *cluster.told.lock().unwrap());
    let operator = cluster.nodes[0].world.operator();
    let everything = Filter { limit: Some(1 << 20), ..Filter::default() };
    let rows = serde_json::to_value(operator.calls(everything).await.unwrap()).unwrap();
    let successes = rows.as_array().unwrap().iter().filter(|row| row["outcome"] == "success");
    let journalled: HashSet<_> =
        successes.map(|row| row["invocation_id"].as_str().unwrap()).collect();
    let missing: Vec<_> =
        told.calls.iter().filter(|id| !journalled.contains(id.as_str())).collect();
    assert!(missing.is_empty(), "not journalled as successes: {missing:?}");

    let stored = stored_counts(&url);
    let in_files = |relative: &str| -> Vec<_> {
        cluster.nodes.iter().flat_map(|node| node.lines(relative)).collect()
    };
    let (filed, noted) = (in_files("workspace/files/lines"), in_files("home/notes/lines"));
    assert_eq!(filed.len() as u64, stored["filed"], "a commit changed only a file, or only kv");
    for (key, counts) in &told.counts {
        let (stored, sure) = (stored.get(key).copied().unwrap_or(0), counts.len() as u64);
        let unknown = told.unknown.get(key).copied().unwrap_or(0);
        assert_eq!(counts.iter().collect::<HashSet<_>>().len(), counts.len(), "`{key}` lost one");
        assert!((sure..=sure + unknown).contains(&stored), "`{key}`: {stored} of {sure}+{unknown}");
        if key.starts_with("gated") || key.starts_with("noter") {
            assert!(stored <= 1, "the approval of `{key}` ran twice");
        }
        if key.starts_with("noter") {
            assert_eq!(noted.iter().filter(|line| *line == key).count() as u64, stored, "{key}");
        }
    }
    for kind in ["plain", "filed", "gated", "noter"] {
        let done = told.counts.iter().filter(|(key, _)| key.starts_with(kind));
        assert!(done.map(|(_, counts)| counts.len()).sum::<usize>() > 0, "no `{kind}` call worked");
    }
    assert!(told.unknown.contains_key("plain"), "no fault reached a client");

    let audit = operator.verify_audit().await.unwrap();
    assert!(audit.ok && audit.entries > 10, "{audit:?}");
}

/// Each key's value, read as any client of the database would.
fn stored_counts(url: &str) -> HashMap<String, u64> {
    let rows = neuron_artifacts::postgres::query(
        url,
        "SELECT convert_from(key, 'UTF8'), value FROM neuron_host.kv",
    );
    rows.into_iter().map(|row| (row[0].clone(), row[1].parse().unwrap())).collect()
}

//! One sender floods a server by every means that the defaults allow, while another calls echo.
//!
//! The server is a process of its own, so that its memory can be told from the clients'.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use neuron_artifacts::PROBE;
use neuron_core::birth::Content;
use neuron_host::{Role, TokenSpec};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::inputs::SMALL;
use crate::report::{Goal, Report};
use crate::samples::Samples;
use crate::world::{World, steps};

const MIB: usize = 1 << 20;
const FLOOD_TIME: Duration = Duration::from_secs(4);
const PAUSE: Duration = Duration::from_millis(5);
/// A refused client waits this long, so that the clients leave the server some of the two cores.
const BACK_OFF: Duration = Duration::from_millis(100);
/// Stands for a number that differs in each request.
const UNIQUE: &str = "@@@@@@@@";

/// One request, which this many clients repeat.
#[derive(Clone)]
struct Flood {
    name: &'static str,
    clients: usize,
    route: &'static str,
    body: Bytes,
}

#[derive(Clone)]
struct Client {
    http: reqwest::Client,
    url: String,
    token: String,
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

pub async fn measure(report: &mut Report) {
    if !cfg!(target_os = "linux") {
        return println!("  not measured: this needs Linux's /proc");
    }
    let world = World::new();
    world.add_echo("echo").await;
    world.add_probe("probe", "");
    world.add_probe("reader", "capabilities: ['fs-read:$root']");
    world.add_probe("writer", "capabilities: ['fs-write:$root']");
    let (server, url) = serve(&world);
    let flooder = Client::new(&world, &url, "flooder").await;
    let other = Client::new(&world, &url, "other").await;

    let floods = floods(&world.root().join("home"));
    let mut worst = 0f64;
    let alone = floods.iter().map(|flood| (flood.name, std::slice::from_ref(flood)));
    for (name, floods) in alone.chain([("all of these at once", &floods[..])]) {
        let samples = echo_during(floods, &flooder, &other).await;
        report.timing(&format!("echo beside {name}"), &samples);
        worst = worst.max(samples.p99());
    }
    report.figure("worst p99", worst / 1000.0, "ms", Some(Goal::AtMost(50.0)));
    report.figure("the server's peak memory", peak_memory_mib(&server), "MiB", None);
    report.figure("the workspace on disk", disk_mib(world.host.workspace().root()), "MiB", None);
}

fn floods(home: &Path) -> Vec<Flood> {
    let flood = |name, clients, route, body: Value| Flood {
        name,
        clients,
        route,
        body: body.to_string().into(),
    };
    let probe = |name, clients, step| flood(name, clients, "neurons/probe/invoke", steps(&step));
    let sleep = json!({ "op": "sleep", "ms": 15_000 });
    let write = |name, clients, root: &Path, step: Value| {
        flood(name, clients, "neurons/writer/invoke", json!({ "root": root, "steps": [step] }))
    };
    let create = |name, clients, manifest: &str, test: &Value, fixture_mib: usize| {
        let files = json!({
            "manifest.yaml": format!(
                "name: n{UNIQUE}\nversion: 1.0.0\npurpose: A flood.\n\
                 input_schema: {{ type: object }}\noutput_schema: {{}}\n{manifest}"
            ),
            "body.wasm": Content::of(PROBE.wasm.to_vec()),
            "birth.yaml": json!([{ "name": "runs", "input": steps(test), "expect": { "value": [null] } }]).to_string(),
            "fixtures/a": "x".repeat(fixture_mib * MIB),
        });
        flood(name, clients, "neurons", json!({ "files": files }))
    };
    let quick = json!({ "op": "sleep", "ms": 0 });
    let unapproved = home.join(UNIQUE);
    vec![
        probe("sleeping calls", 200, sleep.clone()),
        probe("spinning calls", 60, json!({ "op": "spin" })),
        flood(
            "calls that hold 64 MiB",
            60,
            "neurons/probe/invoke",
            json!({ "steps": [{ "op": "grow", "mb": 64 }, sleep] }),
        ),
        flood("calls of the same neuron", 8, "neurons/echo/invoke", json!({})),
        flood(
            "16 MiB inputs",
            8,
            "neurons/probe/invoke",
            json!({ "pad": "x".repeat(16 * MIB), "steps": [sleep] }),
        ),
        flood(
            "8 MiB inputs that ask",
            4,
            "neurons/reader/invoke",
            json!({ "root": home, "rows": vec![json!({ "a": 0 }); MIB] }),
        ),
        flood("reported costs", 4, "costs", json!({ "cost_eur": 1 })),
        write(
            "tiny commits",
            8,
            "log".as_ref(),
            json!({ "op": "write", "path": "log", "text": UNIQUE }),
        ),
        write(
            "100 MB writes that ask",
            2,
            &unapproved,
            json!({ "op": "write_mb", "path": unapproved, "mb": 100 }),
        ),
        create("slow birth tests", 60, "", &sleep, 0),
        create("creates that ask", 4, "quotas: { ram_mb: 4096 }", &quick, 0),
        create("20 MiB creates", 2, "", &quick, 20),
    ]
}

async fn echo_during(floods: &[Flood], flooder: &Client, other: &Client) -> Samples {
    // The flood has a thread of its own, so that no wait in its clients counts as the server's.
    let flooding =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let (mut clients, flooder) = (JoinSet::new(), Arc::new(flooder.with_new_connections()));
    for flood in floods {
        for _ in 0..flood.clients {
            clients.spawn_on(repeat(flooder.clone(), flood.clone()), flooding.handle());
        }
    }
    let (started, mut samples) = (Instant::now(), Samples::default());
    while started.elapsed() < FLOOD_TIME {
        tokio::time::sleep(PAUSE).await;
        let reply = samples.time(other.post("neurons/echo/invoke", SMALL.into())).await.unwrap();
        assert_eq!(reply["value"].to_string(), SMALL, "{reply}");
    }
    // A client that leaves cancels its call.
    clients.shutdown().await;
    flooding.shutdown_background();
    tokio::time::sleep(Duration::from_secs(1)).await;
    samples
}

async fn repeat(client: Arc<Client>, flood: Flood) {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let template = str::from_utf8(&flood.body).unwrap();
    let is_template = template.contains(UNIQUE);
    loop {
        let body = match is_template {
            true => template
                .replace(UNIQUE, &format!("{:08}", NEXT.fetch_add(1, Ordering::Relaxed)))
                .into(),
            false => flood.body.clone(),
        };
        // The server may close the connection of a body that it has no room for.
        let reply = client.post(flood.route, body).await.unwrap_or_default();
        assert_ne!(reply["outcome"], "invalid", "`{}` is no flood: {reply}", flood.name);
        if reply.is_null() || reply["error"].is_object() {
            tokio::time::sleep(BACK_OFF).await;
        }
    }
}

impl Client {
    async fn new(world: &World, url: &str, sender: &str) -> Self {
        let spec = TokenSpec {
            sender: sender.into(),
            role: Role::Agent,
            autonomy: None,
            elicitation: false,
        };
        let token = world.operator().create_token(spec).await.unwrap().token;
        Self { http: Self::connections(), url: url.to_owned(), token }
    }

    fn with_new_connections(&self) -> Self {
        Self { http: Self::connections(), ..self.clone() }
    }

    fn connections() -> reqwest::Client {
        neuron_net::client_builder(false).build().unwrap()
    }

    async fn post(&self, route: &str, body: Bytes) -> reqwest::Result<Value> {
        let request = self.http.post(format!("{}/v1/{route}", self.url)).bearer_auth(&self.token);
        request.body(body).send().await?.json().await
    }
}

fn serve(world: &World) -> (Server, String) {
    let mut command = world.command();
    command.args(["serve", "--listen", "127.0.0.1:0", "--json"]).stdout(Stdio::piped());
    let mut server = Server(command.spawn().unwrap());
    let line = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().unwrap().to_owned();
    (server, url)
}

fn peak_memory_mib(server: &Server) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.0.id())).unwrap();
    first_number(status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap()) / 1024.0
}

fn disk_mib(dir: &Path) -> f64 {
    let output = Command::new("du").arg("-sk").arg(dir).output().unwrap();
    first_number(&String::from_utf8_lossy(&output.stdout)) / 1024.0
}

fn first_number(text: &str) -> f64 {
    text.split_whitespace().next().unwrap().parse().unwrap()
}

//! What PostgreSQL adds to a call, what a call costs the database, and the work of two nodes.

use std::process::Stdio;
use std::time::{Duration, Instant};

use neuron_artifacts::link::Link;
use neuron_artifacts::postgres::{Server, query};
use neuron_host::{Role, TokenSpec};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::task::JoinSet;

use crate::report::{Goal, Report};
use crate::samples::Samples;
use crate::work::count_primes;
use crate::world::{World, echo, sample_echo, steps};

const ROUNDS: u32 = 4;
const TURN: Duration = Duration::from_millis(1500);
/// About 20 ms of work.
const PRIMES_BELOW: u32 = 400_000;

pub async fn measure(report: &mut Report) {
    // As an operator runs it: every commit is flushed to the disk.
    let server = Server::start(&["fsync=on"]);
    let url = server.new_database();
    let node = World::on_store(&url, None).await;
    node.add_echo("echo").await;

    added_time(&node, report).await;
    round_trips(&node, &url, report).await;
    database_cost(&node, &url, report).await;
    two_nodes(&node, &url, report).await;
}

async fn added_time(node: &World, report: &mut Report) {
    let embedded = World::new();
    embedded.add_echo("echo").await;
    let (mut on_postgres, mut on_sqlite) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        sample_echo(&node.host, "echo", 500, &mut on_postgres).await;
        sample_echo(&embedded.host, "echo", 500, &mut on_sqlite).await;
    }
    report.timing("echo on SQLite", &on_sqlite);
    report.timing("echo on PostgreSQL", &on_postgres);
    let added = (on_postgres.p50() - on_sqlite.p50()) / 1000.0;
    report.figure("added by PostgreSQL", added, "ms", Some(Goal::AtMost(1.0)));
}

async fn round_trips(first: &World, url: &str, report: &mut Report) {
    let link = Link::to(url);
    let node = World::on_store(link.url(), Some(first)).await;
    let mut counts = Vec::new();
    for _ in 0..200 {
        let before = link.round_trips();
        echo(&node.host, "echo").await;
        counts.push(link.round_trips() - before);
    }
    counts.sort_unstable();
    report.figure("round trips of a call", counts[100] as f64, "", Some(Goal::AtMost(2.0)));
}

async fn database_cost(node: &World, url: &str, report: &mut Report) {
    let before = database_seconds(url);
    let calls = calls_in_a_turn(16, |_| {
        let host = node.host.clone();
        async move { echo(&host, "echo").await }
    });
    let calls = calls.await;
    let busy = database_seconds(url) - before;
    report.figure("16 callers on one node", calls / TURN.as_secs_f64(), "calls/s", None);
    report.figure("database processor time of a call", busy / calls * 1e6, "µs", None);
    report.figure("calls for one database core", calls / busy, "calls/s", None);

    let before = database_seconds(url);
    tokio::time::sleep(TURN).await;
    let share = (database_seconds(url) - before) / TURN.as_secs_f64();
    report.figure("database processor time of an idle node", share * 100.0, "%", None);
}

/// The processor time of all the server's processes that are running now.
fn database_seconds(url: &str) -> f64 {
    let processes = query(url, "SELECT pid FROM pg_stat_activity");
    let nanoseconds = processes.iter().filter_map(|row| {
        let stat = std::fs::read_to_string(format!("/proc/{}/schedstat", row[0])).ok()?;
        stat.split(' ').next()?.parse::<f64>().ok()
    });
    nanoseconds.sum::<f64>() / 1e9
}

async fn two_nodes(first: &World, url: &str, report: &mut Report) {
    first.add_probe("probe", "");
    let spec =
        TokenSpec { sender: "ada".into(), role: Role::Agent, autonomy: None, elicitation: false };
    let token = first.operator().create_token(spec).await.unwrap().token;
    let second = World::on_store(url, Some(first)).await;
    let servers = [serve_on_core(first, 0).await, serve_on_core(&second, 1).await];
    let client = neuron_net::client_builder(false).no_proxy().build().unwrap();
    let input = steps(&json!({ "op": "compute", "limit": PRIMES_BELOW }));
    let primes = count_primes(PRIMES_BELOW);
    let call = |node: usize| {
        let request = client.post(format!("{}/v1/neurons/probe/invoke", servers[node].1));
        let reply = request.bearer_auth(&token).json(&input).send();
        async move {
            let result: Value = reply.await.unwrap().json().await.unwrap();
            assert_eq!(result["value"][0], primes, "{result}");
        }
    };
    tokio::join!(call(0), call(1));
    let (mut one, mut two) = (0.0, 0.0);
    for _ in 0..ROUNDS {
        one += calls_in_a_turn(4, |_| call(0)).await;
        two += calls_in_a_turn(4, |caller| call(caller % 2)).await;
    }
    let seconds = (TURN * ROUNDS).as_secs_f64();
    report.figure("counting primes, one node on one core", one / seconds, "calls/s", None);
    report.figure("counting primes, two such nodes", two / seconds, "calls/s", None);
    report.figure("two nodes / one", two / one, "x", Some(Goal::AtLeast(1.7)));
}

/// A running `neuron serve`, and its address.
async fn serve_on_core(world: &World, core: usize) -> (Child, String) {
    let mut command = Command::from(world.command());
    command.args(["serve", "--listen", "0", "--json"]).stdout(Stdio::piped()).kill_on_drop(true);
    // A process inherits the cores of the thread that starts it.
    let all = sched_getaffinity(None).unwrap();
    let mut one = CpuSet::new();
    one.set((0..CpuSet::MAX_CPU).filter(|cpu| all.is_set(*cpu)).nth(core).expect("two cores"));
    sched_setaffinity(None, &one).unwrap();
    let mut child = command.spawn().unwrap();
    sched_setaffinity(None, &all).unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).await.unwrap();
    let ready: Value = serde_json::from_str(&line).unwrap();
    (child, ready["url"].as_str().unwrap().to_owned())
}

/// Each caller calls without pause. Only the calls that end within the turn count.
async fn calls_in_a_turn<F: Future<Output = ()> + Send + 'static>(
    callers: usize,
    call: impl Fn(usize) -> F,
) -> f64 {
    let (ends, mut running, mut calls) = (Instant::now() + TURN, JoinSet::new(), 0.0);
    let start = |running: &mut JoinSet<usize>, caller| {
        let call = call(caller);
        running.spawn(async move {
            call.await;
            caller
        });
    };
    (0..callers).for_each(|caller| start(&mut running, caller));
    while let Some(caller) = running.join_next().await.map(Result::unwrap) {
        if Instant::now() < ends {
            calls += 1.0;
            start(&mut running, caller);
        }
    }
    calls
}

//! What the host adds to each use of another MCP server's tool.

use std::env;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use neuron_host::{CallOptions, Role, TokenSpec};
use serde_json::{Value, json};

use crate::report::{Goal, Report};
use crate::samples::Samples;
use crate::world::{World, value};

/// The first argument that makes this program the server.
pub const COMMAND: &str = "mcp-server";
const USES: u64 = 100;
const RUNS: usize = 25;

pub async fn measure(report: &mut Report) {
    let world = World::with_policy(&format!("{}\ngreen: [tool:other.echo]", in_policy()));
    let spec =
        TokenSpec { sender: "owner".into(), role: Role::Agent, autonomy: None, elicitation: false };
    let agent = world.operator().delegate(spec).unwrap();
    let run = async |uses: u64| {
        let code = format!(
            "sum([(await ctx.call('other.echo', n=n)).value['n'] for n in range(1, {uses} + 1)])"
        );
        let arguments = json!({ "code": code, "capabilities": ["tool:other.echo"] });
        let result = agent.call_fixed("run_code", arguments.into(), CallOptions::default()).await;
        assert_eq!(value(result)["result"], uses * (uses + 1) / 2);
    };
    run(USES).await;
    let (mut through_code, direct) = (Samples::default(), direct_uses());
    for _ in 0..RUNS {
        through_code.time(Box::pin(run(USES))).await;
    }
    report.timing("a whole run_code with 100 uses", &through_code);
    report.timing("the same 100 requests, straight down a pipe", &direct);
    let added_ms = (through_code.p50() - direct.p50()) / USES as f64 / 1000.0;
    report.figure("added to each use", added_ms, "ms", Some(Goal::AtMost(0.5)));
}

/// The line of a policy that makes this program the server `other`.
pub fn in_policy() -> String {
    let entry = json!({ "command": env::current_exe().unwrap(), "args": [COMMAND] });
    format!("mcp_servers: {{ other: {entry} }}")
}

fn direct_uses() -> Samples {
    let mut command = Command::new(env::current_exe().unwrap());
    let mut server =
        command.arg(COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut requests = server.stdin.take().unwrap();
    let mut samples = Samples::default();
    for _ in 0..RUNS {
        samples.time_batch(1, || {
            for n in 0..USES {
                let params = json!({ "name": "echo", "arguments": { "n": n } });
                let request =
                    json!({ "jsonrpc": "2.0", "id": n, "method": "tools/call", "params": params });
                requests.write_all(format!("{request}\n").as_bytes()).unwrap();
                let reply: Value = replies.next().unwrap().unwrap().parse().unwrap();
                assert_eq!(reply["result"]["structuredContent"]["n"], n);
            }
        });
    }
    drop(requests);
    assert!(server.wait().unwrap().success());
    samples
}

/// A server that costs next to nothing itself, so that its noise does not hide the host's part.
///
/// Its tool `echo` answers with its arguments, `flood` with 20 MiB, and any other not at all.
pub fn serve() {
    for line in io::stdin().lines() {
        let request: Value = line.unwrap().parse().unwrap();
        let result = match request["method"].as_str() {
            Some("initialize") => json!({
                "protocolVersion": request["params"]["protocolVersion"],
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "echo", "version": "1" },
            }),
            Some("tools/call") if request["params"]["name"] == "echo" => {
                json!({ "content": [], "structuredContent": request["params"]["arguments"] })
            }
            Some("tools/call") if request["params"]["name"] == "flood" => {
                json!({ "content": [{ "type": "text", "text": "x".repeat(20 << 20) }] })
            }
            _ => continue,
        };
        let reply = json!({ "jsonrpc": "2.0", "id": request["id"], "result": result });
        // The host hangs up on a flood.
        if io::stdout().write_all(format!("{reply}\n").as_bytes()).is_err() {
            return;
        }
    }
}

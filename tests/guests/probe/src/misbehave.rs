//! Steps that run into a quota, or reach around `ctx`.

use std::{
    env,
    hash::{BuildHasher, RandomState},
    hint::black_box,
    io::{self, Write},
    mem,
    net::TcpStream,
    num::NonZero,
    process,
    sync::atomic::{AtomicU32, Ordering},
    thread,
    time::{Duration, Instant, UNIX_EPOCH},
};

use neuron_sdk::{Ctx, Result, Value, json};

use crate::Step;

static COUNTER: AtomicU32 = AtomicU32::new(0);

pub fn perform(ctx: &Ctx, step: &Step) -> Result<Option<Value>> {
    let bound = |name| step.get::<Option<u64>>(name).unwrap_or(u64::MAX);
    Ok(Some(match step.op.as_str() {
        "spin" => spin(step.get::<Option<_>>("ms").map(Duration::from_millis)),
        "sleep" => {
            thread::sleep(Duration::from_millis(step.get("ms")));
            Value::Null
        }
        "grow" => {
            (0..bound("mb")).for_each(|_| mem::forget(black_box(vec![1u8; 1 << 20])));
            Value::Null
        }
        "recurse" => match step.get::<Option<String>>("frame").as_deref() {
            None | Some("small") => recurse_small(black_box(1)).into(),
            Some("large") => recurse_large(black_box(1)).into(),
            Some(frame) => panic!("unknown frame `{frame}`"),
        },
        "print" if step.get_or_default("stderr") => {
            writeln!(io::stderr(), "{}", step.text("text"))?.into()
        }
        "print" => writeln!(io::stdout(), "{}", step.text("text"))?.into(),
        "print_flood" => loop {
            let _ = writeln!(io::stdout(), "{:x<99}", "");
        },
        "log_flood" => loop {
            ctx.log(format_args!("{:x<99}", ""));
        },
        "host_call_loop" => loop {
            ctx.quota_remaining();
        },
        "huge_result" => "x".repeat(step.get::<usize>("kb") * 1024).into(),
        "handle_flood" => {
            let path = step.text("path");
            (0..bound("count")).try_for_each(|_| ctx.open(&path).map(mem::forget))?.into()
        }
        "cycle" => {
            let name = step.text("name");
            ctx.call(&name, &json!({"steps": [{"op": "cycle", "name": name}]}))?
        }
        "panic" => panic!("{}", step.text("message")),
        "trap" => process::abort(),
        "exit" => process::exit(step.get("code")),
        "env" => {
            json!({"vars": Value::from_iter(env::vars()), "args": Value::from_iter(env::args())})
        }
        "clock" => {
            let start = Instant::now();
            let unix_ms = UNIX_EPOCH.elapsed()?.as_millis() as u64;
            json!({"unix_ms": unix_ms, "elapsed_ns": start.elapsed().as_nanos() as u64})
        }
        // The standard library keys its hasher with the host's randomness.
        "random" => format!("{:016x}", RandomState::new().hash_one(0)).into(),
        "std_connect" => TcpStream::connect(step.text("address")).map(drop)?.into(),
        "counter" => (COUNTER.fetch_add(1, Ordering::Relaxed) + 1).into(),
        _ => return Ok(None),
    }))
}

fn spin(time: Option<Duration>) -> Value {
    let Some(time) = time else {
        loop {
            black_box(0);
        }
    };
    let start = Instant::now();
    while start.elapsed() < time {
        (0..10_000).for_each(|count| _ = black_box(count));
    }
    Value::Null
}

/// Keeps nothing in linear memory. The division keeps it from becoming a loop.
#[inline(never)]
fn recurse_small(depth: u64) -> u64 {
    let Some(divisor) = NonZero::new(depth) else { return 1 };
    recurse_small(depth.wrapping_add(1)) / divisor + depth
}

#[inline(never)]
fn recurse_large(depth: u64) -> u64 {
    let frame = black_box([depth; 1024]);
    if depth == 0 { 1 } else { recurse_large(depth.wrapping_add(1)) + black_box(&frame)[0] }
}

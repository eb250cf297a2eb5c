//! Steps that share variables, and nothing else.

use jiff::{SignedDuration, Timestamp};
use neuron_host::{CallOptions, Clock, ErrorClass, Host, HostOptions, Role, Script};
use serde_json::json;

use super::{Agent, complaint, result};
use crate::harness::{World, class, proposal_id, token_of};

#[tokio::test]
async fn variables_last_for_the_session_and_reach_no_other() {
    let world = World::new();
    let ada = world.agent("ada");
    let first = "import math, random, sqlite3, time\n\
        db = sqlite3.connect(':memory:'); db.execute('create table t (n)')\n\
        random.seed(1); time.sleep(0.05); then = time.monotonic()\n\
        def root(n):\n    return math.sqrt(n)";
    result(ada.step(first, &[]).await);
    let second = "[root(9), db.execute('select count(*) from t').fetchone()[0],\n\
        time.monotonic() >= then, random.random() == random.Random(1).random()]";
    assert_eq!(result(ada.step(second, &[]).await), json!([3.0, 0, true, true]));

    let failed = ada.step("half = 1\nroot(-1)", &[]).await;
    let traceback = &failed.logs[0].message;
    assert!(traceback.contains("step1.py") && traceback.contains("math.sqrt(n)"), "{traceback}");
    assert_eq!(result(ada.step("import asyncio\nawait asyncio.sleep(0.01)\nhalf", &[]).await), 1);

    assert!(complaint(&ada.run("half", &[]).await).contains("only a script with `keep`"));
    for other in [world.agent("ada"), world.agent("bob")] {
        assert!(complaint(&other.step("half", &[]).await).contains("first step"));
    }
    let afresh = json!({ "code": "'half' in globals()", "keep": true, "restart": true });
    assert_eq!(result(ada.tool("run_code", afresh).await), false);
    assert_eq!(
        world.journal::<String>(".runs/_script", "SELECT outcome FROM invocations").len(),
        8
    );
}

#[tokio::test]
async fn no_authority_survives_a_step() {
    let world = World::new();
    world.write("workspace/files/data/a.txt", "private");
    let ada = world.agent("ada");
    let opens = "import os, threading, time\n\
        writer = open('data/out.txt', 'w'); writer.write('first')\n\
        handle = await ctx.open('data/a.txt')\n\
        raw = os.open('data/a.txt', os.O_RDWR); folder = os.open('data', os.O_RDONLY)\n\
        ticks = []\n\
        def tick():\n    while True:\n        ticks.append(1); time.sleep(0.001)\n\
        thread = threading.Thread(target=tick, daemon=True); thread.start(); time.sleep(0.01)\n\
        from concurrent.futures import ThreadPoolExecutor\n\
        pool = ThreadPoolExecutor(); pool.submit(len, '').result()";
    result(ada.step(opens, &["fs-read:data", "fs-write:data"]).await);
    assert_eq!(world.read("workspace/files/data/out.txt").unwrap(), "first");

    for attempt in [
        "writer.write('second')",
        "await handle.read()",
        "os.read(raw, 7)",
        "os.write(raw, b'changed')",
        "os.open('a.txt', os.O_RDONLY, dir_fd=folder)",
        "open('data/a.txt').read()",
    ] {
        let refused = ada.step(attempt, &[]).await;
        assert!(!refused.ok && refused.warnings.is_empty(), "{attempt}: {refused:?}");
    }
    let threads = "before = len(ticks); os.close(raw)\n\
        with ThreadPoolExecutor() as pool: pool.submit(time.sleep, 0.02).result()\n\
        [len(ticks) - before, thread.is_alive(), threading.active_count()]";
    assert_eq!(result(ada.step(threads, &[]).await), json!([0, false, 1]));
    assert_eq!(result(ada.step("open('data/a.txt').read()", &["fs-read:data"]).await), "private");
}

#[tokio::test]
async fn a_step_that_fails_commits_nothing_and_leaves_no_write_for_the_next() {
    let world = World::new();
    let ada = world.agent("ada");
    let failed =
        ada.step("file = open('a.txt', 'w'); file.write('x'); 1 / 0", &["fs-write:."]).await;
    assert_eq!(class(&failed), ErrorClass::Neuron);
    assert_eq!(result(ada.step("file.closed", &["fs-write:."]).await), true);
    assert_eq!(world.read("workspace/files/a.txt"), None);

    let mut script = Script::new("file = 1");
    script.keep = true;
    let dry = ada.0.exec(script, CallOptions { dry_run: true, ..CallOptions::default() }).await;
    assert_eq!(class(&dry), ErrorClass::Usage);
    let denied = ada.step("file = 2", &["fs-read:~/.ssh"]).await;
    assert_eq!(class(&denied), ErrorClass::Forbidden);
    assert_eq!(result(ada.step("file.name", &[]).await), "a.txt");
}

#[tokio::test]
async fn lost_variables_are_reported() {
    let clock = Clock::manual(Timestamp::now());
    let world = World::on(clock.clone());
    let ada = world.agent("ada");
    result(ada.step("x = 1", &[]).await);
    let endless =
        "# /// script\n# [tool.neuron]\n# quotas = { wall_time_s = 0.1 }\n# ///\nwhile True: pass";
    let stopped = ada.step(endless, &[]).await;
    assert_eq!(class(&stopped), ErrorClass::WallTime);
    assert!(stopped.warnings[0].contains("variables are lost"), "{stopped:?}");
    assert!(complaint(&ada.step("x", &[]).await).contains("ran out of a quota"));
    assert!(ada.step("x = 2", &[]).await.warnings.is_empty());

    clock.advance(SignedDuration::from_mins(31));
    assert!(ada.step("x = 3", &[]).await.warnings[0].contains("idle for 30 minutes"));

    // One sender's many sessions push out its own oldest, and nobody else's.
    let bob = world.agent("bob");
    result(bob.step("x = 4", &[]).await);
    for _ in 0..8 {
        clock.advance(SignedDuration::from_secs(1));
        result(world.agent("ada").step("x = 5", &[]).await);
    }
    assert!(complaint(&ada.step("x", &[]).await).contains("no room"));
    assert_eq!(result(bob.step("x", &[]).await), 4);
}

#[tokio::test]
async fn kept_memory_is_bounded_and_counts_against_the_next_step() {
    let world = World::new();
    let host =
        Host::open(HostOptions { max_guest_memory: Some(200 << 20), ..world.options() }).unwrap();
    let ada = Agent(token_of(&host, "ada", Role::Agent).await);
    let bob = Agent(token_of(&host, "bob", Role::Agent).await);
    result(ada.step("big = bytearray(70 << 20)", &[]).await);
    let small = "# /// script\n# [tool.neuron]\n# quotas = { ram_mb = 32 }\n# ///\nlen(big)";
    assert_eq!(class(&ada.step(small, &[]).await), ErrorClass::Memory);
    let next = ada.step("len(big)", &[]).await;
    assert!(next.usage.peak_memory_bytes > 70 << 20);
    assert_eq!(result(next), 70 << 20);

    result(bob.step("big = bytearray(40 << 20)", &[]).await);
    assert!(complaint(&ada.step("big", &[]).await).contains("no room"));
    assert_eq!(result(bob.step("len(big)", &[]).await), 40 << 20);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approver_in_another_process_sees_the_earlier_steps_and_the_variables_stay() {
    let world = World::new();
    world.write("home/notes.txt", "hello");
    let ada = world.agent("ada");
    result(ada.step("def load(path):\n    return open(path).read()", &[]).await);
    let code = "import os\ntext = load(os.path.expanduser('~/notes.txt'))";
    let id = proposal_id(ada.step(code, &["fs-read:~/notes.txt"]).await);
    assert_eq!(class(&ada.step("load = print", &[]).await), ErrorClass::Conflict);

    let review = json!(world.operator().review(&id, None).await.unwrap()).to_string();
    assert!(review.contains("def load(path):"), "{review}");
    let (status, approved) = world.json(&["approvals", "approve", &id, "--sender", "ada"]);
    assert_eq!(status, 0, "{approved}");
    assert_eq!(result(ada.step("text", &[]).await), "hello");

    // A grant for the same text does not cover it after other steps.
    let grant = proposal_id(ada.run("pass", &["fs-read:~/notes.txt"]).await);
    world.host().answer(&grant, "ada", neuron_host::Answer::Always, "test").await.unwrap();
    result(ada.run("pass", &["fs-read:~/notes.txt"]).await);
    proposal_id(ada.step("pass", &["fs-read:~/notes.txt"]).await);
}

#[tokio::test]
async fn steps_that_arrive_together_take_turns() {
    let world = World::new();
    let ada = world.agent("ada");
    result(ada.step("import time\ncount = 0", &[]).await);
    let add = || ada.step("seen = count; time.sleep(0.01); count = seen + 1", &[]);
    let (one, two, three) = tokio::join!(add(), add(), add());
    assert!(one.ok && two.ok && three.ok);
    assert_eq!(result(ada.step("count", &[]).await), 3);
}

#[tokio::test]
async fn a_later_step_can_import_the_data_stack_once_the_machine_has_it() {
    let world = World::new();
    let ada = world.agent("ada");
    result(ada.run("import numpy", &[]).await);
    result(ada.step("sizes = [1, 2, 3]", &[]).await);
    let plot = "import io, pandas\n\
        table = pandas.DataFrame({'size': sizes})\n\
        def draw(title):\n    image = io.BytesIO()\n    \
        table.plot(title=title).figure.savefig(image)\n    return image.getvalue()[1:4].decode()\n\
        draw('one')";
    let slow =
        "# /// script\n# [tool.neuron]\n# quotas = { wall_time_s = 120, cpu_time_s = 60 }\n# ///\n";
    assert_eq!(result(ada.step(&format!("{slow}{plot}"), &[]).await), "PNG");
    // Matplotlib reads these letters from a font that it opened in the step before.
    assert_eq!(
        result(ada.step("[draw('Äßxyz'), int(table['size'].sum())]", &[]).await),
        json!(["PNG", 6])
    );
}

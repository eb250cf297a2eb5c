//! JavaScript is held to the same quotas, and the same rules for files and requests.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{READ_AND_WRITE, assert_fails, last_value};
use crate::harness::World;
use crate::network::mock::Mock;

#[test]
fn misbehaving_javascript_is_stopped_and_cannot_catch_that() {
    let world = World::new();
    for (misdeed, quota, class) in [
        ("for (;;);", "cpu_time_s=0.2", "cpu_time"),
        ("for (;;);", "fuel=50000000", "fuel"),
        ("/(a+)+$/.test('a'.repeat(64) + '!');", "cpu_time_s=0.2", "cpu_time"),
        ("for (;;) await 1;", "cpu_time_s=0.2", "cpu_time"),
        ("await new Promise((wake) => setTimeout(wake, 1e6));", "wall_time_s=0.3", "wall_time"),
        ("for (const all = []; ; ) all.push(new Uint8Array(1e6));", "ram_mb=16", "memory"),
        ("for (;;) console.log('x'.repeat(999));", "max_stdout_kb=8", "output"),
        ("for (;;) fs.appendFileSync('out', Buffer.alloc(1e5));", "max_write_mb=1", "write"),
        ("for (;;) fs.openSync('out', 'r');", "wall_time_s=20", "handles"),
    ] {
        let source = format!(
            "import fs from 'fs';\nfs.writeFileSync('out', '');\ntry {{ {misdeed} }} catch {{}}"
        );
        let result = world.node("job.js", &source, &[READ_AND_WRITE, &["--quota", quota]].concat());
        assert_fails(&result, class, &[]);
        assert_eq!(world.read("workspace/files/out"), None);
    }
    for source in ["const f = () => 1 + f(); f()", "const f = () => [1].map(f); f()"] {
        assert_fails(&world.node("job.js", source, &[]), "stack", &[]);
    }
}

#[test]
fn javascript_reaches_only_the_files_that_it_was_granted() {
    let world = World::new();
    let private = world.write("home/private.json", "1");
    world.write("workspace/files/in", "text");
    symlink(&private, world.path("workspace/files/link")).unwrap();
    let private = private.display();
    for source in [
        format!("fs.readFileSync('{private}')"),
        format!("fs.existsSync('{private}')"),
        format!("require('{private}')"),
        "fs.readFileSync('link')".into(),
        "fs.readFileSync('../../home/private.json')".into(),
        "fs.writeFileSync('in', 'changed')".into(),
        "await fs.promises.rm('in').catch((cause) => { throw new Error('wrapped', { cause }) })"
            .into(),
    ] {
        let source = format!("import fs from 'fs';\n{source}");
        assert_fails(&world.node("job.js", &source, &["--allow", "fs-read:."]), "capability", &[]);
    }
    world.write("home/.ssh/id_ed25519", "key");
    let source = "require('fs').readFileSync('~/.ssh/id_ed25519')";
    assert_fails(&world.node("job.js", source, &["--allow", "fs-read:~"]), "forbidden", &[]);
    assert_eq!(world.read("workspace/files/in").unwrap(), "text");
}

#[test]
fn javascripts_writes_are_previewed_committed_and_undone() {
    let world = World::new();
    world.write("workspace/files/note", "old");
    let source = "require('fs').createWriteStream('note').end('new')";
    let previewed = world.node("job.js", source, &[READ_AND_WRITE, &["--dry-run"]].concat());
    assert!(previewed["changes"].to_string().contains("+new"), "{previewed:#}");
    let failing = "require('fs').writeFileSync('note', 'new'); process.exit(1)";
    assert_fails(&world.node("job.js", failing, READ_AND_WRITE), "neuron", &["status 1"]);
    assert_eq!(world.read("workspace/files/note").unwrap(), "old");

    let committed = world.node("job.js", source, READ_AND_WRITE);
    assert_eq!(world.read("workspace/files/note").unwrap(), "new");
    assert_eq!(world.json(&["undo", committed["invocation_id"].as_str().unwrap()]).0, 0);
    assert_eq!(world.read("workspace/files/note").unwrap(), "old");
}

#[test]
fn fetch_reaches_only_the_hosts_that_it_was_granted() {
    let (world, granted, other) = (World::new(), Mock::start(), Mock::start());
    let (url, allow) = (granted.url(""), format!("http:{}", granted.host));
    let run = |source: String| world.node("job.js", &source, &["--allow", &allow]);
    for call in [
        format!("'{}'", other.url("/")),
        format!("'{url}/to/{}'", other.url("/")),
        format!("'{url}/count', {{ method: 'POST', body: 'a' }}"),
    ] {
        assert_fails(&run(format!("await fetch({call})")), "capability", &["fetch failed"]);
    }
    assert!(other.seen().is_empty());

    let moved =
        format!("const r = await fetch('{url}/to/{url}/b'); [r.url, r.redirected, await r.text()]");
    assert_eq!(last_value(run(moved)), json!([format!("{url}/b"), true, "/b"]));
    let cut = format!("await fetch('{url}/short').catch((error) => error.name)");
    assert_eq!(last_value(run(cut)), "TypeError");
}

#[test]
fn requests_overlap_and_can_be_large_many_or_aborted() {
    let (world, mock) = (World::new(), Mock::start());
    let source = format!(
        "const text = async (path, options) => (await fetch('{}' + path, options)).text();
         const all = (length, path) => Promise.all(Array.from({{ length }}, () => text(path)));
         [
           new Set(await all(20, '/meet/20')),
           (await all(140, '/a')).length,
           await text('/count', {{ method: 'PUT', body: new Uint8Array(3e6) }}),
           (await text('/zeros/3000000')).length,
           await text('/meet/999', {{ signal: AbortSignal.timeout(20) }}).catch((error) => error.name),
         ]",
        mock.url("")
    );
    let allow = ["http", "http-write"].map(|kind| format!("--allow={kind}:{}", mock.host));
    let result = world.node("job.js", &source, &[&allow[0], &allow[1]]);
    assert_eq!(last_value(result), json!([["met"], 140, "3000000", 3_000_000, "TimeoutError"]));
}

#[test]
fn fetch_sends_a_secret_that_javascript_never_sees() {
    let (world, mock) = (World::new(), Mock::start());
    world.host().secrets().set("token", "s3cr3t-value", &[mock.host.parse().unwrap()]).unwrap();
    let source = format!(
        "const headers = {{ Authorization: `Bearer ${{ctx.secret('token')}}` }};
         await (await fetch('{}', {{ headers }})).text()",
        mock.url("/echo")
    );
    let allow = ["--allow", &format!("http:{}", mock.host), "--allow", "secret:token"];
    let echoed = last_value(world.node("job.js", &source, &allow)).to_string();
    assert!(echoed.contains("Bearer") && !echoed.contains("s3cr3t"), "{echoed}");
    assert!(mock.seen()[0].contains("Bearer s3cr3t-value"));
}

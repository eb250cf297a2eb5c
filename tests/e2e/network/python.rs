//! Large bodies and overlap, as ordinary Python writes them.

use neuron_host::CallOptions;
use serde_json::json;

use super::allowing_requests;
use super::mock::Mock;
use crate::harness::{World, bundle, manifest, value};

const IMPORTS: &str =
    "import asyncio, shutil, urllib.request\nfrom concurrent.futures import ThreadPoolExecutor\n";

impl World {
    /// Installs a Python neuron whose birth test asks nothing of it.
    pub(super) async fn install_python(&self, name: &str, extra: &str, body: &str) {
        let neuron = bundle(&[
            ("manifest.yaml", manifest(name, extra).as_bytes()),
            ("body.py", body.as_bytes()),
            ("test_birth.py", b"def test_loads():\n    import body\n    assert body.run\n"),
        ]);
        self.operator().install(neuron).await.unwrap();
    }
}

/// A `body.py` whose `run` has these lines. `get(url)` fetches with `urllib`.
fn running(lines: &str) -> String {
    let get = "def get(url):\n    return urllib.request.urlopen(url).read().decode()\n";
    format!(
        "{IMPORTS}{get}async def run(ctx, url='', **input):\n    {}\n",
        lines.replace('\n', "\n    ")
    )
}

#[tokio::test]
async fn two_hundred_megabytes_pass_each_way_in_little_memory() {
    let (world, mock) = (World::new(), Mock::start());
    let lines = "\
with urllib.request.urlopen(url) as reply, open(input['path'], 'wb') as file:
    shutil.copyfileobj(reply, file)
with open(input['path'], 'rb') as file:
    return get(urllib.request.Request(input['to'], file))";
    let extra = "capabilities: ['http-write:$url', 'fs-write:$path', 'fs-read:$path']
quotas: { ram_mb: 32, max_write_mb: 256, wall_time_s: 120, cpu_time_s: 60 }";
    world.install_python("mover", extra, &running(lines)).await;
    let path = world.write("workspace/files/large", "");
    let input =
        json!({"url": mock.url("/zeros/200000000"), "to": mock.url("/count"), "path": path});
    assert_eq!(value(world.fetch("mover", input).await), "200000000");
    assert_eq!(path.metadata().unwrap().len(), 200_000_000);
}

#[tokio::test]
async fn twenty_requests_overlap_under_gather_and_in_threads_and_replay_alike() {
    let world = World::new();
    world.install_python("inner", "capabilities: ['http:$url']", &running("return get(url)")).await;
    for lines in [
        "return [reply.text for reply in await asyncio.gather(*(ctx.http('GET', url) for _ in range(20)))]",
        "return await asyncio.gather(*(asyncio.to_thread(get, url) for _ in range(20)))",
        "with ThreadPoolExecutor(20) as pool:\n    return list(pool.map(get, [url] * 20))",
        "import numpy\nreturn await asyncio.gather(*(asyncio.to_thread(get, url) for _ in range(20)))",
        "calls = [ctx.call('inner', url=url) for _ in range(20)]\nreturn [(await done).value for done in asyncio.as_completed(calls)]",
    ] {
        let extra = "capabilities: ['http:$url']\nmay_call: [inner]";
        world.install_python("outer", extra, &running(lines)).await;
        let (mock, options) = (Mock::start(), CallOptions { record: true, ..allowing_requests() });
        let input = json!({"url": mock.url("/meet/20")});
        let result = world.host().invoke_with("outer", input, options).await;
        let (id, fuel) = (result.invocation_id.clone(), result.usage.fuel);
        assert_eq!(value(result), json!(vec!["met"; 20]), "{lines}");
        let (status, replayed) = world.json(&["replay", &id]);
        assert_eq!((status, &replayed["usage"]["fuel"]), (0, &json!(fuel)), "{lines}: {replayed}");
        assert_eq!(mock.seen().len(), 20);
    }
}

#[tokio::test]
async fn gather_takes_more_requests_than_may_be_open_and_a_timeout_cancels_only_its_own() {
    let (world, mock) = (World::new(), Mock::start());
    let lines = "\
stuck = asyncio.wait_for(ctx.http('GET', url + 'meet/999'), 0.05)
many = [ctx.http('GET', url + str(n)) for n in range(300)]
late, *replies = await asyncio.gather(stuck, *many, return_exceptions=True)
return [type(late).__name__, [reply.text for reply in replies] == [f'/{n}' for n in range(300)]]";
    world.install_python("many", "capabilities: ['http:$url']", &running(lines)).await;
    let result = world.fetch("many", json!({"url": mock.url("/")})).await;
    assert_eq!(value(result), json!(["TimeoutError", true]));
}

#[tokio::test]
async fn birth_tests_give_canned_replies_through_every_door() {
    let lines =
        "return await asyncio.gather(asyncio.to_thread(get, url), asyncio.to_thread(get, url))";
    let url = "https://a.test/page";
    let test = json!([{
        "name": "fetches twice",
        "input": {"url": url},
        "http": {url: [{"body": "first"}, {"body": "second"}]},
        "expect": {"value": ["first", "second"]},
    }]);
    let neuron = bundle(&[
        ("manifest.yaml", manifest("canned", "capabilities: ['http:$url']").as_bytes()),
        ("body.py", running(lines).as_bytes()),
        ("birth.yaml", test.to_string().as_bytes()),
    ]);
    World::new().operator().install(neuron).await.unwrap();
}

#[tokio::test]
async fn urllib_spells_headers_as_usual_and_keeps_what_came_of_a_broken_reply() {
    let (world, mock) = (World::new(), Mock::start());
    let lines = "\
import http.client
def broken(path, size=None):
    reply = urllib.request.urlopen(url + path)
    try:
        while reply.read(size): pass
    except http.client.IncompleteRead as cut:
        return [dict(reply.headers), cut.partial.decode(), cut.expected]
return [broken('short'), await asyncio.to_thread(broken, 'cut'), broken('short', 5)]";
    world.install_python("broken", "capabilities: ['http:$url']", &running(lines)).await;
    let result = world.fetch("broken", json!({"url": mock.url("/")})).await;
    let length = json!({"Content-Length": "9"});
    assert_eq!(
        value(result),
        json!([[length, "ab", 7], [{"ETag": "é Ã©"}, "ab", null], [length, "", null]])
    );
}

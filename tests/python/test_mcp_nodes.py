"""MCP over HTTP, when a load balancer sends each request to another node."""

import http.client
import itertools
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import anyio
import httpx2
import pytest
from mcp.types import ElicitResult
from mcp_support import (
    COPY,
    ECHO,
    SPIN,
    TIMEOUT_S,
    eventually,
    http_client,
    initialize,
    request,
    shape,
    takes,
)

pytestmark = [pytest.mark.anyio, pytest.mark.clustered]
both_life_cycles = pytest.mark.parametrize("mode", ["auto", "legacy"])


class Relay(BaseHTTPRequestHandler):
    """Sends each request to the next node that accepts it, and streams the reply back."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        for address in self.server.nodes:
            node = http.client.HTTPConnection(address)
            with suppress(ConnectionRefusedError):
                node.request(self.command, self.path, body, {**self.headers, "Host": address})
                break
        threading.Thread(target=self.hang_up_with_client, args=[node.sock], daemon=True).start()
        with suppress(OSError, http.client.HTTPException), node.getresponse() as reply:
            self.send_response(reply.status)
            for name, value in reply.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            while piece := reply.read1():
                self.wfile.write(piece)
        node.close()

    def hang_up_with_client(self, node):
        with suppress(OSError):
            self.connection.recv(1)
            node.shutdown(2)

    def log_message(self, *_):
        pass

    do_GET = do_POST = do_DELETE = relay


@pytest.fixture
def nodes(world, serve):
    """Three servers, each with a workspace of its own. They share the home, and so the keys."""
    servers = [serve()]
    for name in ("second", "third"):
        world.run("init", "--workspace", world.root / name)
        servers.append(serve("--workspace", str(world.root / name)))
    return servers


@pytest.fixture
def balancer(nodes):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.nodes = itertools.cycle([urlsplit(node.url).netloc for node in nodes])
        threading.Thread(target=proxy.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{proxy.server_port}/mcp"
        proxy.shutdown()


def install_copy(world):
    capabilities = ["fs-read:$source", "fs-write:$target"]
    world.install("copy", COPY, capabilities=capabilities, input_schema=takes("source", "target"))


@both_life_cycles
async def test_steps_share_variables_and_the_connection_outlasts_nodes(
    world, nodes, balancer, mode
):
    async with http_client(balancer, world.token(), mode=mode) as client:

        async def step(code):
            return shape(await client.call_tool("run_code", {"code": code, "keep": True}))

        await step("n = 0")
        assert [(await step("n += 1; n"))["value"]["result"] for _ in range(4)] == [1, 2, 3, 4]
        long = (await step("'word ' * 50_000"))["truncated"]
        for _ in nodes:
            page = shape(await client.call_tool("read_result", {"id": long["id"]}))
            assert page["value"]["total_bytes"] == long["total_bytes"]

        for node in nodes[:2]:
            node.process.terminate()
            assert await anyio.to_thread.run_sync(node.process.wait, TIMEOUT_S) == 0
        assert (await step("6 * 7"))["value"]["result"] == 42


@both_life_cycles
async def test_each_answer_reaches_its_own_question(world, balancer, mode):
    install_copy(world)
    names = ["yes-1", "no-2", "yes-3", "no-4"]
    asked, all_asked = [], anyio.Event()

    async def person(context, question):
        asked.append(question)
        # In the older life cycle, this client puts one question at a time.
        if mode == "legacy" or len(asked) >= len(names):
            all_asked.set()
        await all_asked.wait()
        answer = "once" if "yes-" in question.message else "reject"
        return ElicitResult(action="accept", content={"answer": answer})

    async def copy(name):
        (world.home / name).write_text(name)
        reply = await client.call_tool("copy", {"source": f"~/{name}", "target": f"~/{name}.copy"})
        assert reply.is_error == name.startswith("no"), reply

    token = world.token("owner", "agent", "--elicitation")
    async with http_client(balancer, token, mode=mode, elicitation_callback=person) as client:
        async with anyio.create_task_group() as calls:
            for name in names:
                calls.start_soon(copy, name)
        # No node takes a question that was answered on another for one that got no reply.
        for _ in range(3):
            assert "warnings" not in shape(await client.call_tool("search_neurons"))
    assert sorted(path.read_text() for path in world.home.glob("*.copy")) == ["yes-1", "yes-3"]
    assert world.run("approvals", "list") == []


@both_life_cycles
async def test_a_cancellation_reaches_the_node_that_runs_the_call(world, balancer, mode):
    world.install("spin", SPIN, quotas={"wall_time_s": 120, "cpu_time_s": 120})

    def running():
        return any(node["running_calls"] for node in world.run("nodes"))

    async with http_client(balancer, world.token(), mode=mode) as client:
        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "spin")
            await anyio.to_thread.run_sync(eventually, running)
            await anyio.sleep(1)
            calls.cancel_scope.cancel()
        (row,) = await anyio.to_thread.run_sync(eventually, lambda: world.run("journal", "spin"))
        assert row["error_class"] == "cancelled"


@both_life_cycles
async def test_a_change_on_one_node_is_announced_by_another(world, balancer, mode):
    announced = anyio.Event()

    async def on_message(message):
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            announced.set()

    async with http_client(balancer, world.token(), mode=mode, message_handler=on_message) as it:
        await it.list_tools()
        with anyio.fail_after(TIMEOUT_S):
            if mode == "legacy":
                await anyio.to_thread.run_sync(world.install, "echo", ECHO)
                await announced.wait()
            else:
                async with it.listen(tools_list_changed=True) as subscription:
                    await anyio.to_thread.run_sync(world.install, "echo", ECHO)
                    await anext(aiter(subscription))
        for _ in range(3):
            assert (await it.list_tools()).tools[-1].name == "echo"


def events(reply):
    """Each event's id, and its message if it has one."""
    event = {}
    for line in reply.iter_lines():
        name, _, value = line.partition(":")
        event[name] = value.strip()
        if not line and "id" in event:
            yield event["id"], json.loads(event.get("data") or "null")
            event = {}


def test_a_session_is_resumed_and_ended_on_any_node(world, nodes):
    install_copy(world)
    (world.home / "a").write_text("a")
    first, second, third = (f"{node.url}/mcp" for node in nodes)
    headers = {
        "Authorization": f"Bearer {world.token('owner', 'agent', '--elicitation')}",
        "Accept": "application/json, text/event-stream",
    }
    with httpx2.Client(headers=headers, timeout=TIMEOUT_S, trust_env=False) as client:
        opened = client.post(third, json=initialize("2025-11-25", elicitation={}))
        client.headers["Mcp-Session-Id"] = opened.headers["mcp-session-id"]

        def ask(node, number):
            """Makes a call, and loses its stream after the question."""
            paths = {"source": "~/a", "target": f"copy-{number}"}
            call = request("tools/call", number, name="copy", arguments=paths)
            with client.stream("POST", node, json=call) as reply:
                return next(event for event in events(reply) if event[1])

        # Each is the first question of its node, and each answer lands on the other one.
        (yes_at, yes), (no_at, no) = ask(first, 1), ask(second, 2)
        for node, question, answer in [(second, yes, "once"), (first, no, "reject")]:
            result = {"action": "accept", "content": {"answer": answer}}
            reply = {"jsonrpc": "2.0", "id": question["id"], "result": result}
            assert client.post(node, json=reply).status_code == 202
        ((_, done),) = events(client.get(second, headers={"Last-Event-ID": yes_at}))
        ((_, refused),) = events(client.get(third, headers={"Last-Event-ID": no_at}))
        assert (done["id"], done["result"]["structuredContent"]) == (1, {"copied": True})
        assert (refused["id"], refused["result"]["isError"]) == (2, True)
        assert [path.name for path in world.root.glob("*/files/*")] == ["copy-1"]

        stranger = {"Authorization": f"Bearer {world.token()}"}
        assert client.post(first, json=request("ping"), headers=stranger).status_code == 404
        assert client.delete(second).status_code == 202
        for node in (first, second, third):
            assert client.post(node, json=request("ping")).status_code == 404


def test_sessions_that_a_node_takes_up_count_against_its_limit(world, nodes):
    first, second, _ = (f"{node.url}/mcp" for node in nodes)
    headers = {
        "Authorization": f"Bearer {world.token()}",
        "Accept": "application/json, text/event-stream",
    }
    with httpx2.Client(headers=headers, timeout=TIMEOUT_S, trust_env=False) as client:
        sessions = []
        for _ in range(257):
            opened = client.post(first, json=initialize("2025-11-25"))
            sessions.append({"Mcp-Session-Id": opened.headers["mcp-session-id"]})
            assert (
                client.post(second, json=request("ping"), headers=sessions[-1]).status_code == 200
            )
        pings = [client.post(second, json=request("ping"), headers=it) for it in sessions[:2]]
        assert [ping.status_code for ping in pings] == [404, 200]

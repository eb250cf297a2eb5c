"""Other MCP servers as callees."""

import json
import os
import socket
import subprocess
import sys

import pytest
from mcp_support import eventually, request, takes
from other_server import LONG_NAME
from servers_support import SERVER, TOKEN, configure, effects, is_running, run, script

PID = script('(await ctx.call("other.pid")).value["result"]', "pid")


def call(raw, tool, **arguments):
    return json.loads(raw.call(tool, arguments)["result"]["content"][0]["text"])


def test_code_calls_tools_by_their_own_names_and_at_once(world):
    configure(world)
    code = f"""
met = await asyncio.gather(*(ctx.call("other.meet", count=20) for _ in range(20)))
many = await asyncio.gather(*(ctx.call("other.add", a=n, b=1) for n in range(200)))
named, picture = await ctx.call("other.{LONG_NAME}"), await ctx.call("other.picture")
unknown, flood = await ctx.call("other.absent"), await ctx.call("other.flood")
after = await ctx.call("other.add", a=1, b=1)
[all(r.ok for r in met), sum(r.value["result"] for r in many), named.value, picture.value,
 unknown.ok, flood.error.split(":")[0], after.ok]"""
    tools = ["meet", "add", LONG_NAME, "picture", "absent", "flood"]
    picture = [{"type": "image", "data": "cG5n", "mimeType": "image/png"}]
    result = run(world, script(code, *tools, wall_time_s=60))["value"]["result"]
    assert result == [True, 20100, "found", picture, False, "output", True]

    undeclared = run(world, script('await ctx.call("other.send", to="a")', "add"), status=3)
    assert undeclared["error"]["class"] == "undeclared_synapse"


@pytest.mark.embedded
def test_a_server_gets_only_its_environment_and_its_secrets_stay_with_it(world):
    world.env |= {"UNRELATED": "private", "FROM_HOST": "passed-on"}
    configure(world, env={"GREETING": "${FROM_HOST}", "PORT": 80, "ODD": "hush"}, secrets=["ODD"])
    code = '[(await ctx.call("other.environment")).value, (await ctx.call("other.fail")).error]'
    result = run(world, script(code, "environment", "fail"), "--record")
    environment, error = result["value"]["result"]
    assert (environment["GREETING"], environment["PORT"]) == ("passed-on", "80")
    assert environment["API_TOKEN"] == environment["ODD"] == "[secret]"
    assert not {"UNRELATED", "NEURON_WORKSPACE"} & environment.keys()
    assert "bad token [secret]" in error
    assert TOKEN not in json.dumps(world.run("policy", "show"))
    kept = [path for path in world.workspace.rglob("*") if path.is_file()]
    assert [path.name for path in kept if TOKEN.encode() in path.read_bytes()] == ["policy.yaml"]
    world.run("replay", result["invocation_id"])


def test_an_integer_reaches_a_server_exactly_or_not_at_all(world):
    configure(world)
    code = """
fits = await ctx.call("other.add", a=2**64 - 1, b=-(2**63))
too_large = await ctx.call("other.add", a=1, b={"deep": ["9" * 30, 2**64 + 1]})
fits.value["result"], too_large.error"""
    total, error = run(world, script(code, "add"))["value"]["result"]
    assert total == 2**63 - 1
    assert f"{2**64 + 1} has more than 64 bits" in error


def test_a_server_that_dies_or_hangs_is_an_error_value_and_is_restarted(world):
    configure(world, timeout_s=2)
    code = """
steps = [await ctx.call(f"other.{tool}") for tool in ["pid", "die", "pid", "hang", "pid"]]
[step.value["result"] if step.ok else step.error for step in steps]"""
    result = run(world, script(code, "pid", "die", "hang", wall_time_s=90))["value"]["result"]
    first, died, second, hung, third = result
    assert len({first, second, third}) == 3
    assert "no reply" in died
    assert hung.startswith("wall_time")
    assert effects(world) == ["died", str(second)], "neither call was repeated"
    eventually(lambda: not any(map(is_running, [first, second, third])))

    configure(world, command="no-such-program")
    error = run(world, script('(await ctx.call("other.pid")).error', "pid"))["value"]["result"]
    assert "no-such-program" in error


def test_a_hung_server_ends_with_a_host_that_is_killed(world):
    configure(world)
    host = world.spawn("mcp", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
    meta = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    arguments = {"code": script('await ctx.call("other.hang")', "hang")}
    message = request("tools/call", name="run_code", arguments=arguments, _meta=meta)
    with host:
        host.stdin.write(json.dumps(message).encode() + b"\n")
        host.stdin.flush()
        [pid] = eventually(lambda: effects(world))
        host.kill()
    eventually(lambda: not is_running(int(pid)))


def test_a_server_is_shared_between_calls_and_follows_the_policy(world, raw):
    configure(world)
    raw.open()
    first = call(raw, "run_code", code=PID)["value"]["result"]
    configure(world, timeout_s=30)
    assert call(raw, "run_code", code=PID)["value"]["result"] == first
    configure(world, env={"CHANGED": "yes"})
    assert call(raw, "run_code", code=PID)["value"]["result"] != first
    eventually(lambda: not is_running(first))
    world.policy("")
    gone = call(raw, "run_code", code=script('(await ctx.call("other.pid")).error', "pid"))
    assert "no MCP server `other`" in gone["value"]["result"]


def test_an_agent_finds_the_tools_that_it_may_use(world, raw):
    configure(world, policy={"rules": [{"match": {"tool": "other.die"}, "effect": "deny"}]})
    raw.open()
    found = call(raw, "search_neurons", query="add numbers")["value"]["server_tools"]
    assert found[0] == {"name": "other.add", "purpose": "Add two numbers."}
    described = call(raw, "describe_neuron", name="other.add")["value"]
    assert described["input_schema"]["required"] == ["a", "b"]
    everything = call(raw, "search_neurons")["value"]["server_tools"]
    assert "other.die" not in [tool["name"] for tool in everything]
    assert call(raw, "describe_neuron", name="other.die")["error"]["class"] == "not_found"


def test_budget_dry_runs_levels_and_the_journal_apply(world):
    configure(world, read_only=["add"], cost_eur={"send": 0.75})
    code = '[(await ctx.call("other.add", a=1, b=2)).ok, (await ctx.call("other.send", to="a")).ok]'
    both = script(code, "add", "send")
    assert run(world, both, "--dry-run")["value"]["result"] == [True, False]
    assert run(world, both, "--autonomy", "read_only", status=3)["error"]["class"] == "policy"
    assert effects(world) == []

    sends = '[(await ctx.call("other.send", to="a")).error for _ in "abc"]'
    body = f"async def run(ctx):\n    return {sends}"
    assert "may_call" not in str(world.install("sender", body, may_call=["other.send"])["warnings"])
    first, second, third = world.run("invoke", "sender")["value"]
    assert (first, second, third.split(":")[0]) == (None, None, "budget")
    assert "tool:other.send" in json.dumps(world.run("journal", "sender"))


@pytest.fixture
def http_server(world):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = os.environ | {"EFFECTS": str(world.root / "effects")}
    with subprocess.Popen([sys.executable, SERVER, str(port)], env=env) as server:

        def listens():
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        try:
            eventually(listens)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


def test_a_server_over_http_gets_a_stored_secret(world, http_server):
    store = [world.binary, "secret", "set", "other", "--host", http_server]
    subprocess.run(store, env=world.env, input=TOKEN.encode(), check=True)
    headers = {"Authorization": "Bearer ${secret:other}"}
    configure(world, url=f"http://{http_server}/mcp", headers=headers)
    code = """
met = await asyncio.gather(*(ctx.call("other.meet", count=20) for _ in range(20)))
told, died = await ctx.call("other.authorization"), await ctx.call("other.die")
[all(r.ok for r in met), told.value["result"], died.ok]"""
    result = run(world, script(code, "meet", "authorization", "die"))["value"]["result"]
    assert result == [True, "Bearer [secret]", False]
    assert effects(world) == ["died"]


def test_allowing_a_tool_does_not_allow_its_namesake_in_another_case(world, node_packages):
    configure(world, allow=["getuser"], command="node", args=[str(node_packages / "server.js")])
    allowed = script('(await ctx.call("other.getuser")).value', "getuser")
    assert run(world, allowed)["value"]["result"] == "getuser"
    asked = run(world, script('(await ctx.call("other.getUser")).value', "getUser"), status=4)
    assert (
        world.run("approvals", "approve", asked["proposal"]["id"])["value"]["result"] == "getUser"
    )


@pytest.mark.embedded
def test_a_bad_entry_is_refused_with_its_line(world):
    for entry, cause in [
        ("a.b: {command: x}", "not a valid name"),
        ("a: {command: x, url: 'http://localhost'}", "either a process"),
        ("a: {type: sse, url: 'http://localhost'}", "either a process"),
        ("a: {command: x, timeout_s: 0}", "timeout_s"),
        ("a: {command: x, trusted_annotations: true}", "trusted_annotations"),
    ]:
        world.policy(f"mcp_servers:\n  {entry}\n")
        message = world.run("policy", "check", status=3)["error"]["message"]
        assert "policy.yaml:2" in message
        assert cause in message


def test_a_caller_that_cannot_pass_on_a_path_is_told_at_install_and_at_the_call(world):
    (world.files / "a.txt").write_text("a")
    schema = takes("path")
    body = "async def run(ctx, path):\n    return open(path).read()"
    world.install("reader", body, input_schema=schema, capabilities=["fs-read:$path"])
    body = (
        'async def run(ctx, path):\n    r = await ctx.call("reader", path=path)\n    return r.error'
    )
    installed = world.install("outer", body, input_schema=schema, may_call=["reader"])
    assert "add `fs-read:$path`" in str(installed["warnings"])
    given = json.dumps({"path": str(world.files / "a.txt")})
    assert "give the caller `fs-read`" in world.run("invoke", "outer", "--input", given)["value"]
    fixed = {"version": "1.1.0", "may_call": ["reader"], "capabilities": ["fs-read:$path"]}
    assert "$path" not in str(
        world.install("outer", body, input_schema=schema, **fixed)["warnings"]
    )
    assert world.run("invoke", "outer", "--input", given)["value"] is None

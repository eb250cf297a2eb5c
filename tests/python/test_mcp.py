"""The official client, over both transports, in the current revision and with a handshake."""

import re

import anyio
import pytest
from mcp_support import CURRENT, ECHO, FIXED, READ, SPIN, eventually, shape, takes

pytestmark = pytest.mark.anyio

TREE = {
    "type": "array",
    "items": {"anyOf": [{"$ref": "#/$defs/leaf"}, {"$ref": "#"}]},
    "$defs": {"leaf": {"type": "integer"}},
}
DOUBLE = {
    "manifest": "name: double\nversion: 1.0.0\npurpose: Doubles a number.\n"
    "input_schema: {type: object, required: [n], properties: {n: {type: integer}}}\n"
    "output_schema: {type: object}\n",
    "source": "async def run(ctx, n: int) -> dict:\n    return {'n': n * 2}\n",
    "tests": "- {name: doubles, input: {n: 4}, expect: {value: {n: 8}}}\n",
}


async def test_neurons_are_tools(world, connect):
    schema = takes("path")
    text = {"type": "object", "required": ["text"]}
    world.install(
        "read", READ, capabilities=["fs-read:$path"], input_schema=schema, output_schema=text
    )
    world.install("post", ECHO, capabilities=["http-write:example.com"])
    world.install("tree", ECHO, output_schema=TREE)
    (world.files / "a.txt").write_text("héllo")
    is_current = connect.mode == "auto"
    async with connect() as client:
        assert (client.protocol_version == CURRENT) == is_current
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert list(tools) == [*FIXED, "post", "read", "tree"]
        assert tools["read"].input_schema == schema
        assert tools["read"].output_schema["anyOf"][0] == text
        hints = [tools[name].annotations for name in ("read", "post")]
        assert [(h.read_only_hint, h.destructive_hint, h.open_world_hint) for h in hints] == [
            (True, False, False),
            (False, True, True),
        ]

        reply = await client.call_tool("read", {"path": "a.txt"})
        assert reply.structured_content == shape(reply) == {"text": "héllo"}
        assert reply.meta["invocation_id"] == world.run("journal", "read")[0]["invocation_id"]

        # The client holds each value to the listed schema, following its references.
        value = [1, [2, [2**100, -(2**63) - 1]]]
        reply = await client.call_tool("tree", {"value": value})
        assert shape(reply) == value
        assert reply.structured_content == (value if is_current else {"result": value})

        for name, arguments, expected in [
            ("read", {}, "input_schema"),
            ("read", {"path": "~/.ssh/id_rsa"}, "forbidden"),
            ("tree", {"value": ["x"]}, "output_schema"),
            ("invoke_neuron", {"name": "raed"}, "not_found"),
            ("describe_neuron", {"neuron": "read"}, "input_schema"),
        ]:
            reply = await client.call_tool(name, arguments)
            error = shape(reply)["error"]
            assert (reply.is_error, shape(reply)["ok"], error["class"]) == (True, False, expected)
            assert error["hint"]


async def test_an_agent_creates_repairs_finds_and_calls(connect):
    async with connect() as client:

        async def call(tool, **arguments):
            reply = await client.call_tool(tool, arguments)
            assert reply.structured_content == shape(reply)
            assert reply.is_error == ("error" in shape(reply))
            return shape(reply)

        for part, old, new, expected, mentioned in [
            ("manifest", "purpose", "purpos", "manifest", "`purpose`"),
            ("manifest", "name: double", "name: invoke_neuron", "manifest", "reserved"),
            ("source", "async def", "import requests\nasync def", "manifest", "requests"),
            ("source", "n * 2", "n + 2", "birth_test", "doubles"),
        ]:
            draft = DOUBLE | {part: DOUBLE[part].replace(old, new)}
            error = (await call("create_neuron", **draft))["error"]
            assert error["class"] == expected
            assert mentioned in error["message"] + error["hint"]
        assert (await call("search_neurons"))["value"] == {"neurons": [], "total": 0}

        assert (await call("create_neuron", **DOUBLE))["value"]["tests_passed"] == 1
        found = (await call("search_neurons", query="doubling numbers"))["value"]["neurons"]
        assert found == [{"name": "double", "purpose": "Doubles a number."}]
        manifest = (await call("describe_neuron", name="double"))["value"]
        assert manifest["input_schema"]["required"] == ["n"]
        assert (await call("invoke_neuron", name="double", input={"n": 2**70}))["value"] == {
            "n": 2**71
        }
        assert (await call("create_neuron", **DOUBLE))["outcome"] == "approval_required"


@pytest.mark.parametrize("connect", ["stdio-auto"], indirect=True)
async def test_what_create_neuron_teaches_works(world, connect):
    async with connect(autonomy="full") as client:
        create = next(t for t in (await client.list_tools()).tools if t.name == "create_neuron")
        # Some clients cut a description here.
        assert len(create.description) <= 2048
        parts = dict(re.findall(r"^(\w+) \(.*\):\n((?:.+\n)+)", create.description, re.MULTILINE))
        pending = shape(await client.call_tool("create_neuron", parts))
        world.run("approvals", "approve", pending["proposal"]["id"])
        (world.files / "b.txt").write_text("a b c")
        assert shape(await client.call_tool("count-words", {"path": "b.txt"})) == {"words": 3}

        python = (
            "from body import run\nasync def test_x(ctx): assert await run(ctx, n=1) == {'n': 2}"
        )
        data = {"name": "twice", "version": "1.0.0", "purpose": "Doubles."}
        data |= {"input_schema": {"required": ["n"]}, "output_schema": {}}
        reply = await client.call_tool(
            "create_neuron", DOUBLE | {"manifest": data, "tests": python}
        )
        assert shape(reply)["value"]["name"] == "twice"


@pytest.mark.parametrize("connect", ["stdio-legacy"], indirect=True)
async def test_a_create_is_announced_and_a_search_counts_what_it_leaves_out(connect):
    announced = anyio.Event()

    async def on_message(message):
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            announced.set()

    async with connect(message_handler=on_message) as client:
        await client.list_tools()
        for number in range(21):
            manifest = DOUBLE["manifest"].replace("double", f"double-{number}", 1)
            assert shape(await client.call_tool("create_neuron", DOUBLE | {"manifest": manifest}))[
                "ok"
            ]
        with anyio.fail_after(30):
            await announced.wait()
        for limit, expected in [(2, (2, 21)), (30, (21, 21))]:
            found = shape(await client.call_tool("search_neurons", {"limit": limit}))["value"]
            assert (len(found["neurons"]), found["total"]) == expected


async def test_a_level_hides_what_it_denies(world, connect):
    world.install("post", ECHO, capabilities=["http-write:example.com"])
    async with connect(autonomy="read_only") as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == FIXED
        assert shape(await client.call_tool("search_neurons"))["value"]["total"] == 0
        for tool, arguments in [
            ("post", {}),
            ("describe_neuron", {"name": "post"}),
            ("create_neuron", DOUBLE),
        ]:
            assert shape(await client.call_tool(tool, arguments))["outcome"] == "denied"


async def test_cancelling_stops_the_guest(world, connect):
    world.install("spin", SPIN, quotas={"wall_time_s": 120, "cpu_time_s": 120})
    world.install("echo", ECHO)
    async with connect() as client:

        def journal():
            return world.run("journal", "spin")

        await client.call_tool("echo")
        with anyio.move_on_after(1) as waiting:
            await client.call_tool("spin")
        assert waiting.cancelled_caught
        (row,) = await anyio.to_thread.run_sync(eventually, journal)
        assert row["error_class"] == "cancelled"
        assert shape(await client.call_tool("echo", {"value": 1})) == 1


async def test_changes_by_another_process_are_announced(world, connect):
    heard, hearing = anyio.create_memory_object_stream(16)

    async def on_message(message):
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            await heard.send(message)

    async def follow(client, changes):
        for change, expected in [
            (lambda: world.install("echo", ECHO), ["echo"]),
            (lambda: world.run("remove", "echo"), []),
        ]:
            await anyio.to_thread.run_sync(change)
            with anyio.fail_after(30):
                await anext(changes)
            assert [tool.name for tool in (await client.list_tools()).tools] == FIXED + expected

    async with heard, hearing, connect(message_handler=on_message) as client:
        await client.list_tools()
        if connect.mode == "legacy":
            await follow(client, hearing)
        else:
            async with client.listen(tools_list_changed=True) as subscription:
                await follow(client, aiter(subscription))

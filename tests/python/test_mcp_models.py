"""What a model needs of a server: arguments as it sends them, and replies that fit its context."""

import json
import re

import pytest
from mcp_support import ECHO, FIXED, RawClient, eventually, http_client, request, shape

pytestmark = pytest.mark.anyio

# Both copies of a reply, at about four characters for each of 25,000 tokens.
MAX_REPLY_CHARS = 100_000
RETURNS_INPUT = "async def run(ctx, **input):\n    return input\n"
WRITES_MANY = """
async def run(ctx):
    await ctx.mkdir("~/out", exist_ok=True)
    for n in range(2000):
        async with ctx.open(f"~/out/a-file-with-a-long-name-{n}.txt", "w") as file:
            await file.write("x")
"""


@pytest.mark.parametrize("connect", ["stdio-auto", "http-legacy"], indirect=True)
async def test_arguments_are_taken_as_clients_send_them(world, connect):
    fields = {
        "città": {"type": "string"},
        "limit": {"type": "integer"},
        "filter": {"type": "object"},
        "tags": {"type": "array"},
        "note": {"type": "string"},
    }
    either = [{"required": ["città"]}, {"required": ["limit"]}]
    world.install("find", RETURNS_INPUT, input_schema={"properties": fields, "anyOf": either})
    sent = {"citta": "Roma", "limit": "20", "filter": '{"a": 1}', "tags": None, "note": "[1]"}
    read = {"città": "Roma", "limit": 20, "filter": {"a": 1}, "note": "[1]"}
    async with connect() as client:
        for tool in (await client.list_tools()).tools:
            assert not tool.input_schema.keys() & {"anyOf", "allOf", "oneOf"}
            for name, field in tool.input_schema["properties"].items():
                assert re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name)
                assert field.get("type") != "array" or "items" in field
        assert shape(await client.call_tool("find", sent)) == read
        reply = await client.call_tool("invoke_neuron", {"name": "find", "input": json.dumps(sent)})
        assert shape(reply)["value"] == read
        reply = await client.call_tool("search_neurons", {"query": None, "limit": "1"})
        assert shape(reply)["value"]["total"] == 1
        reply = await client.call_tool("find", {"limit": "twenty"})
        assert (reply.is_error, shape(reply)["error"]["class"]) == (True, "input_schema")
    # A program's input is never converted.
    world.run("invoke", "find", "--input", '{"limit": "20"}', status=2)


@pytest.mark.parametrize(
    "value",
    [
        "word " * 80_000,
        [{"id": n, "name": f'città "{n}" 😀\n'} for n in range(6000)],
        {f"key{n}": "\x01" * 50 for n in range(1000)},
    ],
    ids=["text", "rows", "fields"],
)
def test_a_long_result_is_shortened_and_can_be_read_whole(world, raw, value):
    world.install("echo", ECHO)
    raw.open()

    def call(name, **arguments):
        reply = raw.call(name, arguments)["result"]
        text = reply["content"][0]["text"]
        assert not reply["isError"] and 2 * len(text) < MAX_REPLY_CHARS
        assert reply["structuredContent"] == json.loads(text)
        return reply["structuredContent"]

    short = call("echo", value=value)
    assert type(short["value"]) is type(value) and "left out]" in json.dumps(short["value"])
    pages, offset = [], 0
    while offset is not None:
        page = call("read_result", id=short["truncated"]["id"], offset=offset)["value"]
        pages.append(page["text"])
        offset = page["next_offset"]
    assert json.loads("".join(pages))["value"] == value
    assert call("read_result", id=short["truncated"]["id"], offset=2**40)["value"]["text"] == ""


async def test_a_long_result_is_kept_for_its_own_session(world, serve):
    world.install("echo", ECHO)
    long, url = {"value": "x" * 200_000}, f"{serve().url}/mcp"
    async with http_client(url, world.token("ada")) as ada:
        wanted = {"id": shape(await ada.call_tool("echo", long))["truncated"]["id"]}
        assert shape(await ada.call_tool("read_result", wanted))["ok"]
    async with http_client(url, world.token("bob")) as bob:
        assert shape(await bob.call_tool("read_result", wanted))["error"]["class"] == "not_found"


def test_a_long_failure_or_proposal_keeps_what_matters(world, raw):
    world.install("many", WRITES_MANY, capabilities=["fs-write:~/out"], quotas={"wall_time_s": 120})
    raw.open()
    reply = raw.call("many", {})["result"]
    assert not reply["isError"] and len(json.dumps(reply)) < MAX_REPLY_CHARS
    (proposal,) = world.run("approvals", "list")
    assert reply["structuredContent"]["proposal"]["id"] == proposal["id"]
    assert "proposal_outcome" in reply["structuredContent"]["proposal"]["hint"]

    code = "for n in range(40_000):\n    print('line', n)\nraise KeyError('the end')"
    reply = raw.call("run_code", {"code": code})["result"]
    text = reply["content"][0]["text"]
    assert reply["isError"] and 2 * len(text) < MAX_REPLY_CHARS
    assert "the end" in json.loads(text)["error"]["message"] and "line 39999" in text


def test_the_list_is_bounded_and_a_search_finds_the_rest(world, raw):
    fields = {f"f{n}": {"description": "x" * 1500} for n in range(20)}
    for n in range(12):
        world.install(
            f"big-{n}", RETURNS_INPUT, purpose="Echoes.", input_schema={"properties": fields}
        )
    raw.open()
    listed = raw.ask(request("tools/list"))
    assert len(json.dumps(listed)) < 300_000 and "nextCursor" not in listed["result"]
    names = [tool["name"] for tool in listed["result"]["tools"]]
    assert names[: len(FIXED)] == FIXED and len(FIXED) < len(names) < len(FIXED) + 12
    found = raw.call("search_neurons", {"query": "echoes"})["result"]["structuredContent"]
    assert found["value"]["total"] == 12


def test_a_call_that_needs_an_interpreter_says_that_it_is_still_preparing(world):
    world.env["NEURON_MCP_TIMEOUT_S"] = "0.1"
    world.env["XDG_CACHE_HOME"] = str(world.root / "empty-cache")
    client = RawClient(world)
    client.open()
    for _ in range(2):
        reply = client.call("run_code", {"code": "1 + 1"})["result"]
        assert not reply["isError"]
        assert "still preparing" in reply["structuredContent"]["error"]["message"]
    client.process.terminate()
    assert client.close() == 0


def test_the_preparation_goes_on_after_that_reply(world):
    world.env["NEURON_MCP_TIMEOUT_S"] = "0"
    client = RawClient(world)
    client.open()

    def value():
        return client.call("run_code", {"code": "1 + 1"})["result"]["structuredContent"].get(
            "value"
        )

    assert eventually(value)["result"] == 2
    assert client.close() == 0

"""Older revisions and bad input, with a client that writes what it likes."""

import fcntl
import json
import os
import socket
import sqlite3
import subprocess
import time
from contextlib import closing

import jsonschema
import pytest
from mcp_support import (
    COPY,
    ECHO,
    FIXED,
    READ,
    SPIN,
    TIMEOUT_S,
    cancellation,
    eventually,
    initialize,
    meta,
    request,
    takes,
)

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_each_revision_lists_and_calls(world, raw, revision):
    world.install("echo", ECHO)
    assert raw.open(revision)["protocolVersion"] == revision
    assert [tool["name"] for tool in raw.ask(request("tools/list"))["result"]["tools"]] == [
        *FIXED,
        "echo",
    ]
    result = raw.call("echo", {"value": {"a": 1}})["result"]
    assert result["content"] == [{"type": "text", "text": '{"a":1}'}]
    assert "resultType" not in result


def test_an_unknown_revision_is_offered_the_latest_handshake(raw):
    assert raw.open("2020-01-01")["protocolVersion"] == "2025-11-25"


def test_schemas_are_listed_as_older_clients_need_them(world, raw):
    pointer = {"$ref": "#/$defs/n"}
    listed = {
        "type": ["array", "null"],
        "prefixItems": [{"const": pointer}, {"properties": {"default": pointer}}, {"$ref": "#n"}],
        "$defs": {"n": {"$anchor": "n", "type": "integer"}},
    }
    properties = {"value": True, "key": {"type": "string", "x-mcp-header": "Key"}}
    body = "async def run(ctx, value=None, key=None):\n    return value\n"
    world.install("list", body, output_schema=listed, input_schema={"properties": properties})
    world.install("maybe", ECHO, output_schema={"type": ["object", "null"]})
    raw.open()
    tools = {tool["name"]: tool for tool in raw.ask(request("tools/list"))["result"]["tools"]}
    assert tools["list"]["inputSchema"]["properties"] == {"value": {}, "key": {"type": "string"}}
    assert "outputSchema" not in tools["maybe"]
    validator = jsonschema.Draft202012Validator(tools["list"]["outputSchema"])
    for value in [None, [pointer, {"default": 1}, 2]]:
        structured = raw.call("list", {"value": value})["result"]["structuredContent"]
        assert structured == {"result": value} and validator.is_valid(structured)
    for value in [[1], [pointer, {"default": "x"}], [pointer, {}, "x"]]:
        assert not validator.is_valid({"result": value})
    # Clients would hold this to the output schema too.
    assert "structuredContent" not in raw.call("list", {"value": 1})["result"]


def test_bad_messages_are_refused_and_the_next_is_served(world, raw):
    world.install("echo", ECHO)
    raw.send({"jsonrpc": "2.0", "id": 5, "result": {}})
    assert raw.ask(b"hello")["error"]["code"] == -32700
    raw.open()
    huge = {"name": "echo", "arguments": {"id": 1, "value": "x" * (33 << 20)}}
    for message, id, code in [
        (b"\xff\xfe", None, -32700),
        (b'{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{', 2, -32700),
        (b"[" * 100_000, None, -32700),
        ([request("ping")], None, -32600),
        (request("ping", 3) | {"jsonrpc": "1.0"}, 3, -32600),
        (request("no/such", 4), 4, -32601),
        (request("tools/call", 5), 5, -32602),
        (request("tools/call", 6, name="echo", arguments=[1]), 6, -32602),
        (request("ping", 7, padding="x" * (2 << 20)), 7, -32600),
        (request("tools/call", "first", **huge), "first", -32600),
        ({"method": "tools/call", "params": huge, "jsonrpc": "2.0", "id": 8}, 8, -32600),
    ]:
        reply = raw.ask(message)
        assert (reply.get("id"), reply["error"]["code"]) == (id, code)

    call = b'{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"echo","arguments":%s}}'
    for arguments in [b'{"value":1,"value":2}', b'{"value":' + b"[" * 9999 + b"]" * 9999 + b"}"]:
        result = raw.ask(call % arguments)["result"]
        assert json.loads(result["content"][0]["text"])["outcome"] == "invalid"

    # None of these has an answer.
    raw.send(b"  \r")
    raw.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": 5})
    raw.send({"jsonrpc": "2.0", "id": 77, "error": "?"})
    reply = raw.ask(b"\xef\xbb\xbf" + call % b'{"value":"ok"}' + b"\r")
    assert reply["result"]["structuredContent"] == {"result": "ok"}


def test_overload_is_refused_and_cancellation_still_gets_through(world, raw):
    body = "import asyncio\nasync def run(ctx, **input):\n    await asyncio.sleep(60)\n"
    world.install("sleep", body, quotas={"wall_time_s": 120})
    raw.open()
    call = {"name": "sleep", "arguments": {"padding": "x" * (31 << 20)}}
    for id in range(4):
        raw.send(request("tools/call", id, **call))
    reply = raw.receive()
    assert (reply["id"], reply["error"]["data"]["error"]["class"]) == (3, "overloaded")
    for id in range(3):
        raw.send(cancellation(id))
    assert raw.ask(request("ping", 5)) == {"jsonrpc": "2.0", "id": 5, "result": {}}


def test_an_integer_too_long_for_a_float_stays_exact(world, raw):
    world.install("echo", ECHO)
    raw.open()
    value = {"n": 10**400 + 1, "text": '"}'}
    assert raw.call("echo", {"value": value})["result"]["structuredContent"] == value


def test_arguments_are_never_altered_on_their_way(world, raw):
    world.install("echo", ECHO)
    raw.open()
    value = {"n": 10**23 + 1}
    unusual = request("tools/call", 1, name="echo", arguments={"value": value}) | {"extra": 1}
    assert raw.ask(unusual)["result"]["structuredContent"] == value
    reserved = {"value": {"$serde_json::private::RawValue": "1"}}
    assert raw.call("echo", reserved)["error"]["code"] == -32602


def test_a_traceparent_names_the_trace(world, raw):
    world.install("echo", ECHO)
    traced = meta() | {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}
    result = raw.call("invoke_neuron", {"name": "echo"}, _meta=traced)["result"]
    assert result["structuredContent"]["trace_id"] == TRACE


def test_a_script_is_answered_to_its_end_with_only_json_rpc(world):
    world.install("noisy", "async def run(ctx):\n    print('noise')\n    return {}\n")
    messages = [initialize("2025-06-18"), request("tools/call", name="noisy")]
    script = world.root / "script"
    script.write_text("\n".join(map(json.dumps, messages)))
    world.env["NEURON_LOG"] = "debug"
    with script.open() as lines:
        process = world.spawn("mcp", stdin=lines, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        printed, logged = process.communicate(timeout=30)
    assert [json.loads(line)["id"] for line in printed.splitlines()] == [0, 1]
    assert process.returncode == 0 and logged


def test_a_client_that_dies_leaves_no_guest_running(world):
    world.install("spin", SPIN, quotas={"wall_time_s": 120, "cpu_time_s": 120})
    process = world.spawn("mcp", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    call = request("tools/call", name="spin", _meta=meta())
    process.communicate(json.dumps(call).encode(), timeout=30)
    assert [row["error_class"] for row in world.run("journal", "spin")] == ["cancelled"]


@pytest.mark.parametrize("raw", ["pipes", "sockets"], indirect=True)
@pytest.mark.embedded
def test_a_commit_that_has_begun_is_answered_after_a_signal(world, raw):
    schema = takes("source", "target")
    world.install("copy", COPY, capabilities=["fs-read:.", "fs-write:."], input_schema=schema)
    (world.files / "a").write_text("text")
    raw.open()
    raw.call("copy", {"source": "a", "target": "b"})
    # A commit that has begun waits for the journal, and holds the ledger's lock meanwhile.
    with closing(sqlite3.connect(world.workspace / "neurons/copy/journal.sqlite")) as journal:
        journal.execute("BEGIN IMMEDIATE")
        raw.send(request("tools/call", name="copy", arguments={"source": "a", "target": "c"}))
        eventually(lambda: is_locked(world.workspace / "state/file-changes/lock"))
        time.sleep(0.2)
        raw.process.terminate()
        time.sleep(0.2)
    assert raw.receive()["result"]["structuredContent"] == {"copied": True}
    assert (world.files / "c").read_text() == "text"


@pytest.mark.parametrize("streams", [os.pipe, socket.socketpair, os.openpty])
def test_a_signal_ends_the_server_although_its_input_stays_open(world, streams):
    ends = [end if isinstance(end, int) else end.detach() for end in streams()]
    theirs, ours = reversed(ends) if streams is os.openpty else ends
    with world.spawn("mcp", stdin=theirs, stdout=subprocess.PIPE) as process:
        os.write(ours, json.dumps(initialize("2025-11-25")).encode() + b"\n")
        assert json.loads(process.stdout.readline())["id"] == 0
        process.terminate()
        # A read that cannot be cancelled would hold it for all of its 10 seconds of grace.
        assert process.wait(8) == 0
    for end in ends:
        os.close(end)


def is_locked(path):
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def test_only_an_unknown_tool_is_a_protocol_error(world, raw):
    world.install("echo", ECHO)
    body = "async def run(ctx):\n    return await ctx.call('absent')\n"
    world.install("caller", body, may_call=["absent"])
    world.install("gone", ECHO)
    world.run("remove", "gone")
    raw.open()
    for name in ["ecoh", "gone", "../echo", ""]:
        error = raw.call(name, {})["error"]
        assert (error["code"], error["data"]["error"]["class"]) == (-32602, "not_found")
    assert raw.ask(request("tools/list", cursor="nonsense"))["error"]["code"] == -32602
    assert "did you mean `echo`" in raw.call("ecoh", {})["error"]["message"]
    assert raw.call("caller", {})["result"]["isError"]


def test_a_batch_is_answered_by_one_array(world, raw):
    world.install("echo", ECHO)
    world.install("spin", SPIN, quotas={"wall_time_s": 120, "cpu_time_s": 120})
    raw.open("2025-03-26")

    def answers():
        return {reply.get("id"): reply for reply in json.loads(raw.lines.get(timeout=TIMEOUT_S))}

    echoes = [
        request("tools/call", n, name="echo", arguments={"value": 10**30 + n}) for n in (1, 2)
    ]
    raw.send([*echoes, cancellation(99), 7, request("ping", "last")])
    replies = answers()
    assert replies.keys() == {1, 2, None, "last"} and replies[None]["error"]["code"] == -32600
    for n in (1, 2):
        assert replies[n]["result"]["structuredContent"] == {"result": 10**30 + n}

    raw.send([cancellation(98)])
    raw.send([request("tools/call", 3, name="spin"), request("ping", 4)])
    assert raw.ask(request("ping", 5))["id"] == 5
    raw.send(cancellation(3))
    assert answers().keys() == {4}
    for refused in ([], [request("ping", n) for n in range(101)]):
        assert raw.ask(refused)["error"]["code"] == -32600


def test_a_question_is_withdrawn_when_another_channel_answers(world, raw):
    world.install("read", READ, capabilities=["fs-read:$path"], input_schema=takes("path"))
    raw.open(elicitation={})
    question = raw.call("read", {"path": "~/a"})
    (proposal,) = world.run("approvals", "list")
    world.run("approvals", "reject", proposal["id"])
    messages = {message.get("method"): message for message in (raw.receive(), raw.receive())}
    assert messages["notifications/cancelled"]["params"]["requestId"] == question["id"]
    assert "was rejected" in messages[None]["result"]["content"][0]["text"]

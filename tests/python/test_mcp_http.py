"""Tokens, sessions and limits at `/mcp`."""

import json

import httpx2
import pytest
from mcp_support import CURRENT, ECHO, READ, TIMEOUT_S, initialize, meta, request, takes

MAX_SESSIONS = 256


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def http(server):
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    with httpx2.Client(
        base_url=server.url, headers=headers, timeout=TIMEOUT_S, trust_env=False
    ) as client:
        yield client


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def session(http, token, revision="2025-11-25"):
    reply = http.post("/mcp", json=initialize(revision), headers=bearer(token))
    return bearer(token) | {"Mcp-Session-Id": reply.headers["mcp-session-id"]}


def events(lines):
    return (json.loads(line[5:]) for line in lines if line.startswith("data:") and line[5:].strip())


def current(token, method, **params):
    """The arguments of a POST in the current revision."""
    headers = bearer(token) | {"MCP-Protocol-Version": CURRENT, "Mcp-Method": method}
    headers |= {"Mcp-Name": params["name"]} if "name" in params else {}
    return {"json": request(method, _meta=meta(elicitation={}), **params), "headers": headers}


def test_a_session_belongs_to_its_token(world, http):
    own = session(http, world.token("ada"), "2025-03-26")
    for other in (world.token("bob"), world.token("ada")):
        borrowed = own | bearer(other)
        assert http.post("/mcp", json=request("tools/list"), headers=borrowed).status_code == 404
        assert http.get("/mcp", headers=borrowed).status_code == 404
        assert http.delete("/mcp", headers=borrowed).status_code == 404
    del borrowed["Authorization"]
    assert http.post("/mcp", json=request("tools/list"), headers=borrowed).status_code == 401
    (reply,) = events(http.post("/mcp", json=request("ping"), headers=own).iter_lines())
    assert reply["result"] == {}


def test_a_state_belongs_to_its_token(world, http):
    world.install("read", READ, capabilities=["fs-read:$path"], input_schema=takes("path"))
    call = {"name": "read", "arguments": {"path": "~/a"}}
    asked = world.token("ada", "agent", "--elicitation")
    state = http.post("/mcp", **current(asked, "tools/call", **call)).json()["result"]
    call |= {"requestState": state["requestState"]}
    call |= {"inputResponses": {"approval": {"action": "accept", "content": {"answer": "once"}}}}
    for other in (world.token("ada"), world.token("bob", "agent", "--elicitation")):
        reply = http.post("/mcp", **current(other, "tools/call", **call)).json()
        assert reply["error"]["code"] == -32602
    assert len(world.run("approvals", "list")) == 1


def test_the_longest_unused_session_makes_room(world, http):
    token = world.token()
    kept, unused, *_ = (session(http, token) for _ in range(MAX_SESSIONS))
    http.post("/mcp", json=request("ping"), headers=kept)
    session(http, token)
    replies = [http.post("/mcp", json=request("ping"), headers=each) for each in (kept, unused)]
    assert [reply.status_code for reply in replies] == [200, 404]


def test_bad_bodies_are_refused(world, http):
    world.install("echo", ECHO, quotas={"max_stdout_kb": 8192})
    token = world.token()
    headers = session(http, token)
    for body, code in [(b"{", -32700), (b"[" * 100_000, -32700), (b"[]", -32600)]:
        reply = http.post("/mcp", content=body, headers=headers)
        assert (reply.status_code, reply.json()["error"]["code"]) == (400, code)
    large = {"value": "x" * (5 << 20)}
    reply = http.post("/mcp", **current(token, "tools/call", name="echo", arguments=large))
    assert reply.json()["result"]["structuredContent"]["truncated"]["total_bytes"] > 5 << 20


def test_streams_end_when_the_token_is_revoked_or_the_server_stops(world, server, http):
    made = world.run("token", "create", "--sender", "ada", "--role", "agent")
    wanted = {"notifications": {"toolsListChanged": True}}
    with http.stream("GET", "/mcp", headers=session(http, made["token"])) as stream:
        assert stream.status_code == 200
        world.run("token", "revoke", made["id"])
        assert list(events(stream.iter_lines())) == []
    with http.stream(
        "POST", "/mcp", **current(world.token(), "subscriptions/listen", **wanted)
    ) as stream:
        messages = events(stream.iter_lines())
        assert next(messages)["method"] == "notifications/subscriptions/acknowledged"
        server.process.terminate()
        assert next(messages)["result"]["resultType"] == "complete"
    assert server.process.wait(TIMEOUT_S) == 0


def test_a_batch_is_answered_on_one_stream(world, http):
    world.install("echo", ECHO)
    headers = session(http, world.token(), "2025-03-26")
    initialized = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    assert http.post("/mcp", json=[initialized], headers=headers).status_code == 202
    batch = [request("tools/call", n, name="echo", arguments={"value": n}) for n in range(20)]
    stream = http.post("/mcp", json=[*batch, 7], headers=headers)
    replies = {reply.get("id"): reply for reply in events(stream.iter_lines())}
    assert replies.pop(None)["error"]["code"] == -32600
    values = {id: reply["result"]["structuredContent"]["result"] for id, reply in replies.items()}
    assert values == {n: n for n in range(20)}
    for other, status in [
        ({"MCP-Protocol-Version": "2025-06-18"}, 400),
        ({"Mcp-Session-Id": "unknown"}, 404),
    ]:
        assert http.post("/mcp", json=batch, headers=headers | other).status_code == status


def test_an_agent_is_not_told_to_approve_or_allow(world, http):
    world.install("read", READ, capabilities=["fs-read:$path"], input_schema=takes("path"))
    token, input = world.token(), {"path": "~/a"}
    reply = http.post("/mcp", **current(token, "tools/call", name="read", arguments=input))
    for result in [
        json.loads(reply.json()["result"]["content"][0]["text"]),
        http.post("/v1/neurons/read/invoke", json=input, headers=bearer(token)).json(),
    ]:
        assert result["proposal"]["hint"].lower().startswith("a person must")

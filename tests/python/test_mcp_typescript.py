"""The official TypeScript client, which checks schemas and results itself, on Node's sockets."""

import json
import subprocess

import pytest
from mcp_support import ECHO, FIXED, READ, TIMEOUT_S, takes

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
# Each schema that some client could not compile or misread, with a value that fits it.
AWKWARD = {
    "dash": ({"type": "string", "pattern": r"^a\-b$"}, "a-b"),
    "flag": ({"type": "string", "pattern": "(?i)^a$"}, "A"),
    "group": ({"patternProperties": {"(?P<x>a)": {}}, "additionalProperties": False}, {"a": 1}),
    "old_id": ({"id": "thing", "type": "integer", "nullable": True}, 1),
    "no_type": ({"nullable": True, "$async": True}, 1),
    "tuple": ({"type": "array", "prefixItems": [{"type": "string"}], "items": False}, ["a"]),
    "cents": ({"type": "number", "multipleOf": 0.01}, 19.99),
    "negated": ({"not": {"type": "string", "pattern": "(?i)^a"}}, "b"),
    "nothing": ({"anyOf": [{"enum": []}, True]}, 1),
    "inherited": ({"type": "object", "properties": {"constructor": {"type": "string"}}}, {}),
    "escaped": ({"$ref": "#/$defs/a%20b"}, [[]]),
}
PRICE = {
    "type": "object",
    "required": ["price"],
    "properties": {"price": {"type": "number"}, "note": {"type": "string"}},
    "additionalProperties": False,
}


class TypeScript:
    def __init__(self, process):
        self.process = process

    def send(self, run, **given):
        print(json.dumps({"run": run, **given}), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def tools(self):
        listed = self.send("list")
        assert "thrown" not in listed
        return [tool["name"] for tool in listed["tools"]]

    def call(self, name, arguments, **options):
        """The structured content of a reply that is no error."""
        reply = self.send("call", name=name, arguments=arguments, **options)
        assert "thrown" not in reply and not reply.get("isError"), reply
        return reply["structuredContent"]


@pytest.fixture(params=["1", "2", "2-current"])
def client(request, world, node_packages):
    command = ["node", "client.js", request.param, world.binary]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=node_packages, env=world.env, **pipes) as process:
        yield TypeScript(process)
        process.stdin.close()
        assert process.wait(TIMEOUT_S) == 0


def test_no_schema_breaks_the_list_or_refuses_a_valid_result(world, client):
    fields = {name: schema for name, (schema, _) in AWKWARD.items()}
    definitions = {"a b": {"type": "array", "items": {"$ref": "#/$defs/a%20b"}}}
    shared = {"$id": "https://example.com/same", "type": "object"}
    subjects = {
        "awkward": (
            shared | {"properties": fields, "$defs": definitions},
            {name: value for name, (_, value) in AWKWARD.items()},
        ),
        "same-id": (shared | {"properties": {"dash": {"type": "integer"}}}, {"dash": 1}),
        "draft-4": (
            {"$schema": DRAFT_4, "id": "urn:old", "type": "object"}
            | {"properties": {"n": {"minimum": 0, "exclusiveMinimum": True}}},
            {"n": 1},
        ),
        "draft-7": (
            {"$schema": DRAFT_7, "type": "object"}
            | {"properties": {"pair": {"items": [{"type": "string"}], "additionalItems": True}}},
            {"pair": ["a", 1]},
        ),
    }
    body = "async def run(ctx, **input):\n    return input\n"
    for name, (schema, _) in subjects.items():
        world.install(name, body, input_schema=schema, output_schema=schema)
    assert client.tools() == [*FIXED, *sorted(subjects)]
    for name, (_, value) in subjects.items():
        assert client.call(name, value) == value


def test_what_is_not_the_value_still_passes_the_output_schema(world, client):
    body = "async def run(ctx, path=None, size=0):\n    return {'price': 1, 'note': 'x' * size}\n"
    given = {"type": "object", "properties": {"path": {"type": "string"}, "size": {}}}
    quotas = {"max_stdout_kb": 16_000}
    manifest = {"input_schema": given, "output_schema": PRICE, "quotas": quotas}
    world.install("price", body, capabilities=["fs-read:$path"], **manifest)
    world.install("echo", ECHO, output_schema={"type": "array"})
    client.tools()
    pending = client.call("price", {"path": "~/a"}, answer={"action": "cancel"})
    assert pending["outcome"] == "approval_required"
    # In full, this would make the client drop the connection.
    assert client.call("price", {"size": 12 << 20})["truncated"]["total_bytes"] > 12 << 20
    assert client.call("echo", {"value": [1]}) in ([1], {"result": [1]})


def test_after_a_time_out_the_next_reply_names_the_proposal(world, client):
    world.install("read", READ, capabilities=["fs-read:$path"], input_schema=takes("path"))
    world.install("price", ECHO, output_schema=PRICE)
    (world.home / "a").write_text("text")
    client.tools()
    value = {"price": 1}
    assert client.call("price", {"value": value}) == value
    assert "thrown" in client.send("call", name="read", arguments={"path": "~/a"}, timeout=2000)
    (proposal,) = world.run("approvals", "list")
    replies = [client.call("price", {"value": value}) for _ in range(5)]
    (warning,) = [warning for reply in replies for warning in reply.pop("_warnings", [])]
    assert proposal["id"] in warning and replies == [value] * 5

    world.run("approvals", "approve", proposal["id"])
    outcome = client.call("proposal_outcome", {"id": proposal["id"]})["value"]["outcome"]
    assert outcome["value"] == {"text": "text"}

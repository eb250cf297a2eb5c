"""Asks go to the person by elicitation, or stay pending."""

import pytest
from mcp.types import ElicitResult
from mcp_support import (
    COPY,
    READ,
    RawClient,
    cancellation,
    eventually,
    http_client,
    meta,
    shape,
    takes,
)

pytestmark = pytest.mark.anyio

PATHS = {"source": "~/in.txt", "target": "~/out.txt"}
YES = {"approval": {"action": "accept", "content": {"answer": "once"}}}


class Person:
    """Gives these answers in turn, and keeps the questions."""

    def __init__(self):
        self.answers, self.questions = [], []

    async def __call__(self, context, question):
        self.questions.append(question)
        action, _, choice = self.answers.pop(0).partition(":")
        return ElicitResult(action=action, content={"answer": choice} if choice else None)


@pytest.fixture
def copier(world):
    world.install(
        "copy",
        COPY,
        capabilities=["fs-read:$source", "fs-write:$target"],
        input_schema=takes(*PATHS),
    )
    (world.home / "in.txt").write_text("new\u202e\n")
    (world.home / "out.txt").write_text("old secret\n")
    return world.home / "out.txt"


async def test_the_person_decides(world, copier, connect):
    person = Person()
    async with connect(elicitation_callback=person) as client:

        async def copy(*answers):
            person.answers = list(answers)
            reply = await client.call_tool("copy", PATHS)
            assert not person.answers
            assert reply.is_error == ("error" in shape(reply))
            assert "old secret" not in reply.model_dump_json()
            return shape(reply)

        for answers in [("accept:reject",), ("accept:once", "accept:reject")]:
            assert (await copy(*answers))["error"]["class"] == "approval"
            assert world.run("approvals", "list") == []
        # A client can give any of these without its person.
        undecided = ["cancel", "decline", "accept", "accept:perhaps", "decline:once"]
        for answers in [*zip(undecided), ("accept:once", "cancel")]:
            pending = await copy(*answers)
            assert pending["outcome"] == "approval_required"
            world.run("approvals", "reject", pending["proposal"]["id"])
        assert copier.read_text() == "old secret\n"

        assert await copy("accept:always", "accept:once") == {"copied": True}
        assert copier.read_text() == "new\u202e\n"
        before, after = (question.message for question in person.questions[-2:])
        assert str(world.home / "in.txt") in before
        assert "-old secret" in after and "+new" in after and "\u202e" not in after

        copier.write_text("old secret\n")
        assert await copy("accept:once") == {"copied": True}


async def test_an_install_shows_its_source_in_the_instance_language(world, connect):
    world.policy("language: it\n")
    draft = {
        "manifest": "{name: keeper, version: 1.0.0, purpose: Keeps., capabilities: [kv],"
        " input_schema: {}, output_schema: {}}",
        "source": "async def run(ctx):\n    return await ctx.kv.get('k', 7)\n",
        "tests": "- {name: starts, expect: {value: 7}}",
    }
    person = Person()
    person.answers = ["accept:once"]
    async with connect(elicitation_callback=person) as client:
        assert shape(await client.call_tool("create_neuron", draft))["ok"]
        assert shape(await client.call_tool("keeper")) == 7
    (question,) = person.questions
    assert "vuole installare keeper" in question.message
    assert "ctx.kv.get('k', 7)" in question.message
    choice = question.requested_schema["properties"]["answer"]
    assert (choice["enum"], choice["enumNames"][0]) == (["once", "reject", "never"], "Approva")


async def test_without_elicitation_the_agent_fetches_the_outcome(world, copier, connect):
    async with connect() as client:

        async def outcome(pending):
            reply = await client.call_tool("proposal_outcome", {"id": pending["proposal"]["id"]})
            assert "old secret" not in reply.model_dump_json()
            return shape(reply)["value"]

        first = shape(await client.call_tool("copy", PATHS))
        assert (await outcome(first))["proposal"]["status"] == "pending"
        world.run("approvals", "approve", first["proposal"]["id"], status=4)
        second = (await outcome(first))["outcome"]
        assert (await outcome(second))["outcome"] is None
        world.run("approvals", "approve", second["proposal"]["id"])
        assert (await outcome(second))["outcome"]["value"] == {"copied": True}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_token_is_not_asked_unless_the_operator_said_so(world, copier, serve, mode):
    url, person = f"{serve().url}/mcp", Person()
    options = {"mode": mode, "elicitation_callback": person}
    async with http_client(url, world.token("ada"), **options) as client:
        proposal = shape(await client.call_tool("copy", PATHS))["proposal"]
    assert (proposal["sender"], person.questions) == ("ada", [])
    async with http_client(url, world.token("bob"), **options) as client:
        reply = await client.call_tool("proposal_outcome", {"id": proposal["id"]})
        assert shape(reply)["error"]["class"] == "not_found"


def test_a_state_fits_one_call_once(world, raw):
    world.install("read", READ, capabilities=["fs-read:$path"], input_schema=takes("path"))
    for name in "ab":
        (world.home / name).write_text(name)

    def read(path, **retry):
        return raw.call("read", {"path": path}, _meta=meta(elicitation={}), **retry)

    state = read("~/a")["result"]["requestState"]
    (proposal,) = world.run("approvals", "list")
    for path, given in [("~/b", state), ("~/a", state + "0"), ("~/a", proposal["id"]), ("~/a", "")]:
        assert read(path, requestState=given, inputResponses=YES)["error"]["code"] == -32602
    # An answer to no question approves nothing, and a question with no answer is put again.
    assert read("~/b", inputResponses=YES)["result"]["resultType"] == "input_required"
    assert read("~/a", requestState=state)["result"]["requestState"] == state

    retry = {"requestState": state, "inputResponses": YES}
    assert read("~/a", **retry)["result"]["structuredContent"] == {"text": "a"}
    assert "approved already" in read("~/a", **retry)["result"]["content"][0]["text"]
    assert len(world.run("journal", "read")) == 1


def test_a_client_that_has_only_url_elicitation_is_not_asked(world, copier, raw):
    reply = raw.call("copy", PATHS, _meta=meta(elicitation={"url": {}}))
    assert "approval_required" in reply["result"]["content"][0]["text"]


def test_a_client_that_leaves_mid_question_decides_nothing(world, copier, raw):
    raw.open(elicitation={})
    assert raw.call("copy", PATHS)["method"] == "elicitation/create"
    assert raw.close() == 0
    assert len(world.run("approvals", "list")) == 1


def test_a_slow_person_leaves_the_call_pending_and_can_still_answer(world):
    world.install("read", READ, capabilities=["fs-read:$path"], input_schema=takes("path"))
    (world.home / "a").write_text("text")
    world.env["NEURON_MCP_TIMEOUT_S"] = "1"
    client = RawClient(world)
    client.open(elicitation={})
    question = client.call("read", {"path": "~/a"})
    wanted = {"id": client.receive()["result"]["structuredContent"]["proposal"]["id"]}
    client.send({"jsonrpc": "2.0", "id": question["id"], "result": YES["approval"]})

    def outcome():
        reply = client.call("proposal_outcome", wanted)["result"]
        return reply["structuredContent"]["value"]["outcome"]

    assert eventually(outcome)["value"] == {"text": "text"}
    assert client.close() == 0


def test_cancelling_a_call_withdraws_its_question(world, copier, raw):
    raw.open(elicitation={})
    question = raw.call("copy", PATHS)
    withdrawn = raw.ask(cancellation(1))
    assert withdrawn["params"]["requestId"] == question["id"]
    raw.send({"jsonrpc": "2.0", "id": question["id"], "result": YES["approval"]})
    assert raw.close() == 0
    assert [proposal["kind"] for proposal in world.run("approvals", "list")] == ["run"]

"""A model's tool calls, made through the package with an agent's authority."""

import asyncio
import json

import pytest
from mcp_support import FIXED
from package_support import install, neuron_host, open_host  # noqa: F401

WRITE = {"code": "open(PATH, 'w').write('new')", "capabilities": ["fs-write:~/out.txt"]}


def write(world):
    return WRITE | {"code": f"PATH = {str(world.home / 'out.txt')!r}\n{WRITE['code']}"}


def test_every_listed_tool_can_be_dispatched_as_its_api_returns_the_call(host):
    install(host, input_schema={"properties": {"età": {"type": "integer"}}})
    *fixed, doer = host.tool_definitions("anthropic")
    assert [tool["name"] for tool in fixed] == FIXED
    assert list(doer["input_schema"]["properties"]) == ["eta"]
    for call in [
        {"type": "tool_use", "id": "1", "name": "doer", "input": {"eta": "3"}},
        {"type": "function", "id": "1", "function": {"name": "doer", "arguments": '{"eta": 3}'}},
        {"type": "function_call", "call_id": "1", "name": "doer", "arguments": '{"eta": 3}'},
    ]:
        reply = host.call_tool(call)
        assert (json.loads(reply.text), reply.is_error) == ({"età": 3}, False)
    assert host.invoke("doer", {"eta": 3}).value == {"età": 3}
    assert asyncio.run(host.acall_tool("run_code", {"code": "6 * 7"})).result.value["result"] == 42
    assert host.call_tool("search_neurons", "").result.value["total"] == 1
    for name, arguments, expected in [("doer", "{", "input_schema"), ("nobody", {}, "not_found")]:
        reply = host.call_tool(name, arguments)
        assert (reply.is_error, json.loads(reply.text)["error"]["class"]) == (True, expected)


def test_no_more_tools_are_listed_than_model_apis_take(host):
    for n in range(101):
        install(host, f"doer-{n}")
    assert len(host.tool_definitions("openai")) == len(FIXED) + 100 <= 128
    assert host.call_tool("search_neurons").result.value["total"] == 101


def test_a_session_has_only_an_agents_authority(host, world):
    (world.home / "out.txt").write_text("old secret")
    reply = host.call_tool("run_code", write(world), sender="ada")
    assert (reply.is_error, reply.result.outcome) == (False, "approval_required")
    assert "old secret" not in reply.text
    assert host.call_tool("run_code", write(world) | {"allow": ["fs-write"]}).is_error
    assert host.call_tool("run_code", write(world), autonomy="read_only").result.outcome == "denied"
    wanted = {"id": reply.result.proposal.id}
    assert host.call_tool("proposal_outcome", wanted, sender="bob").is_error
    assert not host.call_tool("proposal_outcome", wanted, sender="ada").is_error
    assert (world.home / "out.txt").read_text() == "old secret"


@pytest.mark.parametrize(
    ("answer", "outcome"), [(True, "success"), (False, "denied"), (None, "approval_required")]
)
def test_the_person_is_asked(host, world, answer, outcome):
    shown = []
    with host.session(sender="ada", ask=lambda it: shown.append(it) or answer) as session:
        assert session.call_tool("run_code", write(world)).result.outcome == outcome
        (world.home / "out.txt").unlink(missing_ok=not answer)
        reply = asyncio.run(session.acall_tool("run_code", write(world)))
    assert reply.result.outcome == outcome and "out.txt" in shown[-1].text
    assert (world.home / "out.txt").exists() == bool(answer)


def test_code_that_another_process_lets_go_on_still_has_its_tools(host, world):
    host.register_tool("double", lambda n: n * 2, reversibility="reversible")
    (world.home / "n.txt").write_text("21")
    code = f"(await ctx.call('double', n=int(open({str(world.home / 'n.txt')!r}).read()))).value"
    step = {"code": code, "keep": True, "capabilities": ["tool:double", "fs-read:~/n.txt"]}
    pending = host.call_tool("run_code", step).result.proposal
    assert world.run("approvals", "approve", pending.id)["value"]["result"] == 42


def test_sessions_share_no_variables_and_no_results(host):
    one, other = host.session(), host.session()
    reply = one.call_tool("run_code", {"code": "x = 'a' * 200_000\nx", "keep": True})
    assert len(reply.text) < 50_000 and len(reply.result.value["result"]) == 200_000
    wanted = {"id": json.loads(reply.text)["truncated"]["id"]}
    for tool, arguments in [("read_result", wanted), ("run_code", {"code": "x[0]", "keep": True})]:
        assert not one.call_tool(tool, arguments).is_error
        assert other.call_tool(tool, arguments).is_error
    host.close()
    with pytest.raises(neuron_host.UsageError, match="closed"):
        one.call_tool("search_neurons")

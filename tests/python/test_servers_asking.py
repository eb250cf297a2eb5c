"""A server's tool is asked about at the moment of use, in each interface, while the code waits."""

import json
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import pytest
from mcp.types import ElicitResult
from mcp_support import eventually, shape
from package_support import neuron_host
from servers_support import configure, effects, run, script

TERMINAL = Path(__file__).resolve().parents[1] / "e2e/cli/terminal.py"
SEND_ONE = script('(await ctx.call("other.send", to="ad" + "a")).value["result"]', "send")
SEND_THREE = script(
    'sent = await asyncio.gather(*(ctx.call("other.send", to=to) for to in ["a", "b", "c"]))\n'
    "[r.ok for r in sent]",
    "send",
)


@pytest.fixture(autouse=True)
def asking(world):
    configure(world, allow=["add"])


@pytest.fixture
def api(world, serve):
    """An agent's and an approver's clients of one server."""
    server = serve()

    def client(role):
        headers = {"Authorization": f"Bearer {world.token('owner', role)}"}
        return httpx2.Client(base_url=server.url, headers=headers, timeout=60, trust_env=False)

    with client("agent") as agent, client("approver") as approver:
        yield server, agent, approver


def outcome(client, id):
    return client.get(f"/v1/proposals/{id}", params={"wait_s": 30}).json()


def test_a_command_returns_its_proposal_and_the_code_goes_on_once_approved(world):
    code = """
import time
await ctx.call("other.add", a=1, b=1)
began = time.monotonic()
sent = await asyncio.wait_for(ctx.call("other.send", to="ad" + "a"), 2)
open("../workspace/files/log.txt", "w").write(sent.value["result"])
time.monotonic() - began < 2"""
    source = script(code, "add", "send", f"fs-write:{world.files}")
    proposal = run(world, source, "--autonomy", "full", status=4)["proposal"]
    assert (proposal["kind"], proposal["effects"]) == ("use", ["tool:other.send"])
    assert proposal["requests_sent"] == ["tool:other.add"]
    assert world.run("approvals", "show", proposal["id"])["input"] == {"to": "ada"}
    time.sleep(2.2)
    assert effects(world) == []
    assert world.run("approvals", "approve", proposal["id"])["value"]["result"] is True
    assert (world.files / "log.txt").read_text() == "sent to ada"
    world.run("approvals", "approve", proposal["id"], status=3)
    assert effects(world) == ["ada"]


def test_a_terminal_asks_about_each_use_and_a_no_is_an_error_value(world):
    (path := world.root / "three.py").write_text(SEND_THREE + "print([r.ok for r in sent])")
    typed = json.dumps(["y\n", "n\n", "y\n"])
    command = [sys.executable, TERMINAL, "Approve?", typed, world.binary, "exec", path]
    shown = subprocess.run(command, env=world.env, capture_output=True)
    assert shown.returncode == 0, shown.stdout
    assert b"[True, False, True]" in shown.stdout
    assert sorted(effects(world)) == ["a", "c"]


def test_one_answer_can_settle_the_other_uses(world):
    first = run(world, SEND_THREE, status=4)["proposal"]["id"]
    assert len(world.run("approvals", "list")) == 1
    second = world.run("approvals", "approve", first, status=4)["proposal"]["id"]
    assert world.run("approvals", "approve", second, "--batch")["value"]["result"] == [True] * 3
    other_code = run(world, SEND_ONE, status=4)["proposal"]["id"]
    world.run("approvals", "reject", other_code, "--never")
    assert run(world, SEND_THREE, status=3)["error"]["class"] == "policy"
    assert sorted(effects(world)) == ["a", "b", "c"]


def test_over_http_following_the_proposals_gives_the_result(world, api):
    _, agent, approver = api
    result = agent.post("/v1/exec", json={"code": SEND_THREE}).json()
    for answer in ["once", "reject", "once"]:
        id = result["proposal"]["id"]
        assert agent.post(f"/v1/proposals/{id}/answer", json={"answer": "once"}).is_error
        assert approver.post(f"/v1/proposals/{id}/answer", json={"answer": answer}).is_success
        result = outcome(agent, id)["outcome"]
    assert result["value"]["result"] == [True, False, True]


def test_a_call_goes_on_while_its_earlier_outcomes_are_stored(world, api):
    _, agent, approver = api
    code = 'len(await asyncio.gather(*(ctx.call("other.send", to="a") for _ in range(20))))'
    result = agent.post("/v1/exec", json={"code": script(code, "send")}).json()
    for _ in range(20):
        id = result["proposal"]["id"]
        approver.post(f"/v1/proposals/{id}/answer", json={"answer": "once"}).raise_for_status()
        result = outcome(agent, id)["outcome"]
    assert result["value"]["result"] == 20
    assert effects(world) == ["a"] * 20


def test_a_yes_does_not_outlast_a_denial_or_a_revoked_token(world, api):
    _, agent, approver = api
    code = script('(await ctx.call("other.send", to="a")).error', "send")
    id = agent.post("/v1/exec", json={"code": code}).json()["proposal"]["id"]
    configure(world, policy={"rules": [{"match": {"tool": "other.*"}, "effect": "deny"}]})
    assert world.run("approvals", "approve", id)["value"]["result"].startswith("policy")

    configure(world, allow=[])
    id = agent.post("/v1/exec", json={"code": code}).json()["proposal"]["id"]
    [token] = [token for token in world.run("token", "list") if token["role"] == "agent"]
    world.run("token", "revoke", token["id"])
    ended = outcome(approver, id)
    assert ended["proposal"]["status"] == "expired"
    assert "revoked" in json.dumps(ended["outcome"])
    assert effects(world) == []


def test_a_proposal_ends_with_the_process_that_waits_for_it(world, api):
    server, agent, _ = api
    id = agent.post("/v1/exec", json={"code": SEND_ONE}).json()["proposal"]["id"]
    server.process.kill()
    server.process.wait()
    assert world.run("approvals", "list") == []
    assert "expired" in world.run("approvals", "approve", id, status=3)["error"]["message"]
    assert effects(world) == []


def test_code_that_gives_up_its_question_withdraws_it(world, api):
    _, agent, _ = api
    code = """
asking = asyncio.create_task(ctx.call("other.send", to="a"))
await ctx.call("other.add", a=1, b=1)
asking.cancel()
"gave up\""""
    asked = agent.post("/v1/exec", json={"code": script(code, "send", "add")}).json()
    ended = outcome(agent, asked["proposal"]["id"])
    assert ended["proposal"]["status"] == "expired"
    assert ended["outcome"]["value"]["result"] == "gave up"


@pytest.mark.anyio
async def test_an_mcp_client_asks_its_person_at_each_use(world, connect):
    questions = []

    async def person(context, params):
        questions.append(params.message)
        answer = "reject" if len(questions) == 2 else "once"
        return ElicitResult(action="accept", content={"answer": answer})

    async with connect(elicitation_callback=person) as client:
        reply = await client.call_tool("run_code", {"code": SEND_THREE})
    assert shape(reply)["value"]["result"] == [True, False, True]
    assert all("other.send" in question for question in questions)


def test_an_mcp_client_without_elicitation_fetches_the_outcome(world, raw):
    def call(tool, **arguments):
        return json.loads(raw.call(tool, arguments)["result"]["content"][0]["text"])

    raw.open()
    id = call("run_code", code=SEND_ONE)["proposal"]["id"]
    world.run("approvals", "approve", id)
    ended = eventually(lambda: call("proposal_outcome", id=id)["value"]["outcome"])
    assert ended["value"]["result"] == "sent to ada"


def test_python_gets_the_proposal_and_closing_the_host_ends_the_wait(world, monkeypatch):
    for name in ["HOME", "NEURON_WORKSPACE", "NEURON_STORE", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"]:
        monkeypatch.setenv(name, world.env[name])
    with neuron_host.Host() as host:
        asked = host.exec(SEND_ONE)
        assert host.approve(asked.proposal.id).value["result"] == "sent to ada"
        host.exec(SEND_ONE)
    eventually(lambda: world.run("approvals", "list") == [])
    assert effects(world) == ["ada"]


def test_a_yes_to_a_paid_use_waits_for_the_budget_and_pays_once(world, api):
    _, agent, approver = api
    configure(world, allow=[], cost_eur={"send": 1.5})

    def answer(id):
        return approver.post(f"/v1/proposals/{id}/answer", json={"answer": "once"})

    def spent():
        return world.run("budget")["spent_today_eur"]

    first, second = (run(world, SEND_ONE, "--sender", "owner", status=4) for _ in range(2))
    assert answer(first["proposal"]["id"]).json()["outcome"]["ok"]
    assert (effects(world), spent()) == (["ada"], 1.5)

    waiting = second["proposal"]["id"]
    assert answer(waiting).json()["error"]["class"] == "budget"
    assert agent.get(f"/v1/proposals/{waiting}").json()["proposal"]["status"] == "pending"
    assert (effects(world), spent()) == (["ada"], 1.5)

    world.run("budget", "raise", "--hourly", "3", "--for", "1h", "--reason", "one more")
    assert answer(waiting).json()["outcome"]["ok"]
    assert (effects(world), spent()) == (["ada", "ada"], 3)


def test_a_yes_to_a_paid_use_that_is_then_denied_costs_nothing(world):
    configure(world, allow=[], cost_eur={"send": 1.5})
    proposal = run(world, SEND_ONE, status=4)["proposal"]
    denying = {"rules": [{"match": {"tool": "other.send"}, "effect": "deny"}]}
    configure(world, policy=denying, cost_eur={"send": 1.5})
    world.run("approvals", "approve", proposal["id"], status=1)
    assert (effects(world), world.run("budget")["spent_today_eur"]) == ([], 0)

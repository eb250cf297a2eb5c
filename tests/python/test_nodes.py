"""A command on another node answers for programs that are no servers."""

import json

import pytest
from mcp_support import COPY, takes
from package_support import neuron_host
from servers_support import configure, effects, run, script

pytestmark = pytest.mark.clustered


@pytest.fixture
def answer(world):
    """Runs `neuron approvals` in another workspace on the same database."""
    elsewhere = ["--workspace", world.root / "elsewhere"]
    world.run("init", *elsewhere)
    return lambda *arguments, **options: world.run("approvals", *arguments, *elsewhere, **options)


def test_a_change_that_an_mcp_client_staged(world, raw, answer):
    capabilities = ["fs-read:$source", "fs-write:$target"]
    world.install("copy", COPY, capabilities=capabilities, input_schema=takes("source", "target"))
    (world.files / "a").write_text("a")
    raw.open()
    reply = raw.call("copy", {"source": "a", "target": "~/b"})["result"]
    proposal = json.loads(reply["content"][0]["text"])["proposal"]
    assert proposal["kind"] == "commit"
    assert answer("approve", proposal["id"])["value"] == {"copied": True}
    assert (world.home / "b").read_text() == "a"


def test_a_change_that_a_python_program_staged(world, answer, monkeypatch):
    for name in ["HOME", "NEURON_WORKSPACE", "NEURON_STORE", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"]:
        monkeypatch.setenv(name, world.env[name])
    path = world.home / "out"
    code = f"open({str(path)!r}, 'w').write('x')"
    with neuron_host.Host() as host:
        first, second = (host.exec(code, capabilities=[f"fs-write:{path}"]) for _ in "ab")
        assert answer("approve", first.proposal.id)["ok"]
    assert path.read_text() == "x"
    assert answer("approve", second.proposal.id, status=1)["error"]["class"] == "unavailable"


def test_code_that_a_command_left_waiting(world, answer):
    configure(world, allow=[])
    code = script('[(await ctx.call("other.send", to=to)).ok for to in "ab"]', "send")
    first = run(world, code, status=4)["proposal"]["id"]
    second = answer("approve", first, status=4)["proposal"]["id"]
    assert answer("approve", second)["value"]["result"] == [True, True]
    assert effects(world) == ["a", "b"]

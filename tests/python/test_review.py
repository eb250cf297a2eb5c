"""What an approver is shown, and what a yes then takes, on the command line, HTTP and MCP."""

import json
import subprocess

import httpx2
import pytest
from mcp.types import ElicitResult
from mcp_support import shape
from review_support import (
    PNG,
    SECRET,
    SORT,
    folder,
    install_reader,
    neuron,
    propose_input,
    propose_script,
    script_command,
)


def printed(world, *arguments):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return world.spawn(*arguments, **options).communicate()[0].decode()


def api(world, server, role):
    headers = {"authorization": f"Bearer {world.token('owner', role)}"}
    return httpx2.Client(base_url=f"{server.url}/v1", headers=headers, trust_env=False, timeout=60)


def test_a_thousand_moves_fit_one_screen_and_take_one_step(world, serve):
    place = folder(world, {f"{n}.{'jpg' if n % 4 else 'pdf'}": "x" for n in range(1000)})
    dry_run = printed(world, *script_command(world, SORT, "--dry-run"))
    proposal = propose_script(world, SORT)
    shown = printed(world, "approvals", "show", proposal)
    for screen in [dry_run, shown]:
        assert len(screen.splitlines()) <= 24, screen
        assert "Moved: 1,000 · from this folder to jpg (750), pdf (250)" in screen
        assert "--full" in screen
    assert "Low risk · Can be undone" in shown
    assert printed(world, "approvals", "show", proposal, "--full").count(" → ") == 1000

    for language, words in [("it", "Spostati: 1.000"), ("tr", "Taşınan: 1.000")]:
        world.policy(f"language: {language}\n")
        assert words in printed(world, "approvals", "show", proposal)

    with api(world, serve(), "agent") as agent:
        told = agent.get(f"/proposals/{proposal}")
    assert len(told.text) < 5000 and told.json()["proposal"]["effects_omitted"] == 1982
    world.run("approvals", "approve", proposal)
    assert len(list((place / "pdf").iterdir())) == 250


def test_losses_and_programs_come_first_and_set_the_risk(world):
    folder(world, {f"{n}.log": "line\n" for n in range(200)} | {"keep.txt": "old\n"})
    mixed = """
open("a.txt", "w").write("new")
open("hook", "w").write("#!/bin/sh\\n")
open("keep.txt", "w").write("new\\n")
os.remove("7.log")
"""
    review = world.run("approvals", "show", propose_script(world, mixed))
    labels = [line.get("label") for line in review["display"]["summary"][1:]]
    assert labels == ["Deleted", "Overwritten", "Executable", "New files"]
    names = [section["name"].rsplit("/")[-1] for section in review["display"]["sections"]]
    assert (names[:4], review["risk"]) == (["7.log", "keep.txt", "hook", "a.txt"], "medium")

    purge = propose_script(world, "for n in range(200): os.remove(f'{n}.log')")
    install_reader(world)
    read = propose_input(world, {})
    risks = {it["id"]: it["risk"] for it in world.run("approvals", "list")}
    assert (risks[purge], risks[read]) == ("high", "low")


def test_no_input_is_cut_and_only_a_secret_is_masked(world):
    install_reader(world)
    for given in [
        {"body": "PRIVATE KEY----- MARK"},
        {"body": "a " * 50_000 + "MARK"},
        {**{f"f{n}": 0 for n in range(500)}, "last": "MARK"},
        {"deep": [[[[[[[[[[{"big": 2**70, "it": "MARK"}]]]]]]]]]]},
    ]:
        proposal = propose_input(world, given)
        assert world.run("approvals", "show", proposal)["hidden"] == []
        whole = printed(world, "approvals", "show", proposal, "--full")
        assert "MARK" in whole and ("deep" not in given or str(2**70) in whole)
        assert world.run("approvals", "approve", proposal)["value"] == given


def test_a_masked_input_is_opened_or_approved_unseen(world, serve):
    install_reader(world)
    proposal = propose_input(world, SECRET)
    shown = printed(world, "approvals", "show", proposal)
    assert "hunter2" not in shown and 'password: "[redacted]"' in shown and "⚠" in shown
    assert "--unseen" in world.run("approvals", "approve", proposal, status=3)["error"]["hint"]
    whole = world.run("approvals", "show", proposal, "--full")
    assert (whole["input"], whole["hidden"]) == (SECRET, [])
    assert world.run("approvals", "approve", proposal, "--seen", whole["version"])["ok"]
    assert world.run("approvals", "approve", propose_input(world, SECRET), "--unseen")["ok"]

    with api(world, serve(), "approver") as person:
        path = f"/proposals/{propose_input(world, SECRET)}"

        def answer(**fields):
            return person.post(f"{path}/answer", json={"answer": "once", **fields}).status_code

        first = person.get(f"{path}/review").json()["version"]
        assert [answer(), answer(version=first), answer(version="w0")] == [403, 403, 409]
        whole = person.get(f"{path}/review?whole=true").json()
        assert whole["input"] == SECRET and answer(version=whole["version"]) == 200


def test_a_scripts_arguments_and_standard_input_are_shown(world, serve):
    request = {"code": "1", "args": ["x" * 2000 + "ARG"], "stdin": "one\n" * 2000 + "LAST"}
    with api(world, serve(), "agent") as agent:
        asked = agent.post("/exec", json=request | {"capabilities": ["http:example.com"]}).json()
    whole = printed(world, "approvals", "show", asked["proposal"]["id"], "--full")
    for fact in ["xARG", "│     LAST", "owner's agent wants", "Cannot be undone"]:
        assert fact in whole


def test_only_unread_text_and_programs_take_the_extra_step(world):
    place = folder(world, {"settings.conf": "safe\n"})
    ordinary = f"""
open("chart.png", "wb").write({PNG!r})
open("data.csv", "w").write("1,2\\n" * 300_000)
open("settings.conf", "wb").write(b"caf\\xe9\\0\\n")
"""
    proposal = propose_script(world, ordinary)
    assert "+caf\\xe9\\u{0}" in printed(world, "approvals", "show", proposal)
    world.run("approvals", "approve", proposal)

    proposal = propose_script(
        world, 'open("big.txt", "w").write(("x" * 999 + "\\n") * 5000 + "END")'
    )
    assert "big.txt" in world.run("approvals", "approve", proposal, status=3)["error"]["message"]
    whole = world.run("approvals", "show", proposal, "--full")
    assert "+END" in whole["preview"]["changes"][0]["diff"]
    world.run("approvals", "approve", proposal, "--seen", whole["version"])

    proposal = propose_script(world, 'open("tool", "wb").write(b"\\x7fELF" + bytes(60))')
    whole = world.run("approvals", "show", proposal, "--full")
    world.run("approvals", "approve", proposal, "--seen", whole["version"], status=3)
    assert not (place / "tool").exists()
    world.run("approvals", "approve", proposal, "--unseen")


def test_an_upgrade_is_judged_against_what_is_installed_now(world, serve):
    with api(world, serve(), "agent") as agent:

        def submit(*draft):
            return agent.post("/neurons", json={"files": neuron(*draft)}).json()["proposal"]["id"]

        world.run("approvals", "approve", submit("1.0.0", ["http-write:example.com"], "first"))
        stale = submit("1.1.0", ["http-write:example.com"], "second")
        newer = submit("1.2.0", [], "third")
    before = world.run("approvals", "show", stale)
    assert "Gains no capability" in json.dumps(before["display"])
    world.run("approvals", "approve", newer)

    for flags in [(), ("--seen", before["version"]), ("--unseen",)]:
        refused = world.run("approvals", "approve", stale, *flags, status=1)
        assert refused["error"]["class"] == "conflict"
    whole = printed(world, "approvals", "show", stale, "--full")
    for fact in ["installed version: http-write:example.com", "-    return 'third'", "1.2.0"]:
        assert fact in whole
    world.run(
        "approvals", "approve", stale, "--seen", world.run("approvals", "show", stale)["version"]
    )


@pytest.mark.anyio
async def test_a_form_opens_the_whole_in_pages_or_takes_a_tick(world, connect):
    install_reader(world)
    replies, questions = [], []

    async def person(context, question):
        questions.append(question.message)
        return ElicitResult(action="accept", content=replies.pop(0))

    async with connect(elicitation_callback=person) as client:

        async def call(given, *contents):
            replies[:], questions[:] = contents, []
            result = shape(await client.call_tool("reader", given))
            assert not replies
            return result

        once, more = {"answer": "once"}, {"answer": "show_more"}
        assert (await call(SECRET, once))["outcome"] == "approval_required"
        assert "hunter2" not in questions[0]
        assert await call(SECRET, once | {"unseen": True}) == SECRET
        assert await call(SECRET, more, once) == SECRET
        assert "hunter2" in questions[1]

        long = {"token": "line\n" * 7000 + "LAST"}
        assert (await call(long, more, once))["outcome"] == "approval_required"
        await call(long, more, more, {"answer": "reject"})
        assert ["LAST" in question for question in questions] == [False, False, True]


def test_a_long_path_pushes_no_effect_off_the_first_screen(world):
    (world.home / "job.py").write_text("pass\n")
    flags = [
        "--capability",
        f"fs-read:{'/'.join(['a' * 200] * 5)}",
        "--capability",
        "http:example.com",
    ]
    asked = world.run("exec", "job.py", *flags, status=4)
    assert "• fetch from example.com" in printed(
        world, "approvals", "show", asked["proposal"]["id"]
    )

"""Deciding in the console."""

import json
import subprocess

from mcp_support import takes
from playwright.sync_api import expect

pytest_plugins = ["console_support"]


def test_a_diff_appears_live_and_is_approved_and_undone(console, notes):
    page = console.page
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    console.propose(notes)

    expect(page.get_by_role("heading", name="owner wants append to change files")).to_be_visible()
    expect(page.locator(".line.added code")).to_have_text(["+new line"])
    for fact in [str(notes), "Can be undone", "change the path given in path", " left"]:
        expect(page.locator("article")).to_contain_text(fact)
    expect(page).to_have_title("(1) Approvals · neuron-host")
    assert notes.read_text() == "old line\n"

    console.press("Approve")
    expect(page.get_by_text("Success")).to_be_visible()
    assert notes.read_text() == "old line\nnew line\n"

    console.confirm("Undo")
    assert notes.read_text() == "old line\n"


def test_the_keyboard_is_enough_to_decide_for_another_sender(console, notes):
    console.propose(notes, "--sender", "assistant")
    page = console.page
    expect(page.get_by_text("you are answering in the name of assistant")).to_be_visible()

    def reach(label):
        expect(page.get_by_role("button", name=label, exact=True).last).to_be_enabled()
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == label:
                return page.keyboard.press("Enter")
        raise AssertionError(f"Tab never reaches {label}")

    reach("Approve")
    reach("Undo")
    assert notes.read_text() == "old line\nnew line\n"
    reach("Undo")
    expect(page.get_by_text("Undone: 1")).to_be_visible()
    assert notes.read_text() == "old line\n"
    [entry] = [it for it in console.world.run("audit") if it["event"] == "approval.approved"]
    assert (entry["sender"], entry["detail"]["by"]["role"]) == ("owner", "operator")


def test_an_agents_undo_shows_its_diff_and_cannot_become_a_grant(console, world, notes):
    done = world.run("approvals", "approve", console.propose(notes))
    headers = {"authorization": f"Bearer {world.token()}"}
    page = console.page
    asked = page.request.post(f"/v1/invocations/{done['invocation_id']}/undo", headers=headers)
    assert asked.status == 202

    console.page.goto("/")
    expect(page.get_by_role("heading", name="agent wants to undo what append")).to_be_visible()
    expect(page.locator(".line.removed code")).to_have_text(["-new line"])
    expect(page.locator(".answers button")).to_have_text(["Approve", "Reject", "Never"])
    console.press("Approve")
    expect(page.get_by_text("Success")).to_be_visible()
    assert notes.read_text() == "old line\n"


def test_lasting_answers_hold_until_they_are_revoked(console, notes):
    given = {"path": str(notes)}
    for answer, status, listed in [
        ("Allow reading and changes until revoked, to append", 0, "append"),
        ("Approve for 10 minutes", 0, "append"),
        ("Always for this version", 0, "When revoked"),
        ("Never", 3, "May never"),
    ]:
        console.open(f"/?proposal={console.propose(notes)}")
        console.press("More answers")
        console.confirm(answer)
        expect(console.page.get_by_role("link", name="at any time")).to_be_visible()
        console.invoke("append", given, status=status)
        expect(console.open("/grants").get_by_role("table")).to_contain_text(listed)
        console.confirm("Revoke")

    console.open(f"/?proposal={console.propose(notes)}")
    console.press("Reject")
    expect(console.page.get_by_text("Rejected")).to_be_visible()
    assert notes.read_text() == "old line\n" + "new line\n" * 6


def test_a_yes_before_the_run_leads_to_the_diff_and_what_was_sent(console, world, other_site):
    body = """
async def run(ctx, url="", big=0):
    await ctx.http("GET", url)
    async with ctx.open("~/in.txt", "rb") as old, ctx.open("~/out.txt", "wb") as new:
        await new.write(await old.read())
"""
    site = f"127.0.0.1:{other_site}"
    capabilities = ["fs-read:~/in.txt", "fs-write:~/out.txt", f"http:{site}"]
    world.install("copy", body, capabilities=capabilities)
    (world.home / "in.txt").write_bytes(b"one\r-two\n")
    console.invoke("copy", {"url": f"http://{site}/", "big": 2**63 + 1}, status=4)
    article = console.page.locator("article")
    expect(article).to_contain_text(f"read {world.home}/in.txt")
    expect(article).to_contain_text(str(2**63 + 1))

    console.press("Approve")
    expect(article.locator(".line.added code")).to_have_text(["+one\\r", "+-two"])
    expect(article.locator(".notice", has_text="Already sent")).to_contain_text(f"GET {site}")
    assert not (world.home / "out.txt").exists()


def test_an_install_shows_its_source(console, world):
    manifest = {
        "name": "fetcher",
        "version": "1.0.0",
        "purpose": "Fetches.",
        "input_schema": {"type": "object"},
        "output_schema": {},
        "capabilities": ["http:example.com"],
    }
    files = {
        "manifest.yaml": json.dumps(manifest),
        "body.py": "async def run(ctx):\n    return 'from the agent'\n",
        "birth.yaml": "- { name: runs, input: {}, expect: { value: from the agent } }",
    }
    agent = {"authorization": f"Bearer {world.token('assistant')}"}
    created = console.page.request.post("/v1/neurons", data={"files": files}, headers=agent)
    assert created.status == 202, created.text()

    article = console.page.locator("article")
    for fact in ["agent wants to install fetcher", "http:example.com", "from the agent'"]:
        expect(article).to_contain_text(fact)
    console.press("Approve")
    expect(article).to_contain_text("Success")
    assert console.invoke("fetcher", {}, "--allow", "http")["value"] == "from the agent"


def test_the_proposal_on_show_is_never_swapped_for_another(console, notes):
    first = console.propose(notes, text="first\n")
    article = console.page.locator("article")
    expect(article).to_contain_text("+first")
    console.propose(notes, text="second\n")
    console.world.run("approvals", "reject", first)

    expect(article).to_contain_text("can no longer be answered")
    expect(article).to_contain_text("+first")
    expect(article.get_by_role("button", name="Approve")).to_have_count(0)


def test_a_proposal_answered_on_two_channels_at_once_runs_once(console, notes):
    for round_ in range(1, 6):
        proposal = console.propose(notes)
        command = console.world.spawn("approvals", "approve", proposal, stdout=subprocess.DEVNULL)
        reply = console.api("answer", {"id": proposal, "sender": "owner", "answer": "once"})
        assert (reply.status, command.wait()) in [(200, 3), (403, 0)]
        assert notes.read_text().count("new line") == round_


def test_a_new_mode_and_a_links_target_are_shown(console, world):
    body = """
import os

async def run(ctx, path):
    os.chmod(f"{path}/tool", 0o755)
    os.symlink("tool", f"{path}/alias")
    return {}
"""
    world.install("arrange", body, capabilities=["fs-write:$path"], input_schema=takes("path"))
    tool = world.home / "bin/tool"
    tool.parent.mkdir()
    tool.write_text("text")
    tool.chmod(0o644)
    console.invoke("arrange", {"path": str(tool.parent)}, status=4)
    for fact in ["Mode or times", "mode 644 -> 755", "New link", "links to tool"]:
        expect(console.page.locator("article")).to_contain_text(fact)

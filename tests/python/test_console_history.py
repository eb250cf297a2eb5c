"""What the console says happened, and finding it again."""

import json
import re
import shlex
import sqlite3
import subprocess

import pytest
from playwright.sync_api import expect

pytest_plugins = ["console_support"]

CLIENT = {"name": "test", "version": "1"}
DIVIDE = "async def run(ctx, n=0):\n    return 1 // n\n"
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}}


def search(console, text):
    console.open("/grants")
    box = console.page.get_by_role("search").get_by_role("searchbox")
    box.fill(text)
    box.press("Enter")
    expect(console.page.locator("h1")).to_have_text("Search")
    return console.page.locator("main")


def test_failed_and_refused_calls_are_counted_and_say_why(console, world):
    world.install("divide", DIVIDE, input_schema=NUMBER)
    for n, status in [(1, 0), (0, 1), ("one", 2), (2, 0)]:
        console.invoke("divide", {"n": n}, "--trace", "sums", status=status)

    figures = console.open("/neurons/divide").locator(".figures dd")
    assert figures.all_text_contents()[:3] == ["4", "50%", "1"]
    expect(console.open("/traces").locator("tbody tr")).to_contain_text(["Failed: 2"])
    for path in ["/traces?id=sums", "/history", "/neurons/divide?tab=journal"]:
        main = console.open(path)
        for reason in ["ZeroDivisionError", "Never ran", "integer"]:
            expect(main).to_contain_text(reason)

    console.page.locator("tr", has_text="ZeroDivisionError").locator("time").click()
    expect(console.page.get_by_role("alert")).to_contain_text("return 1 // n")

    world.run("state", "divide", "quarantined", "--reason", "it divides by zero")
    console.invoke("divide", {"n": 1}, status=3)
    expect(console.open("/neurons/divide").locator(".figures dd").first).to_have_text("5")
    (world.home / "script.py").write_text("print(undefined)\n")
    world.run("exec", "script.py", status=1)
    rows = console.open("/history").locator("tbody tr")
    expect(rows).to_contain_text([re.compile("Script.*NameError"), "quarantined"])


def test_only_what_reached_the_disk_reads_as_changed(console, world, notes):
    console.invoke("append", {"path": str(world.files / "tried")}, "--dry-run")
    world.run("approvals", "reject", console.propose(notes))
    undone = console.invoke("append", {"path": str(world.files / "undone")})
    world.run("undo", undone["invocation_id"])
    console.propose(notes)
    body = "async def run(ctx, folder=''):\n    for n in range(300):\n"
    body += "        open(f'{folder}/{n}', 'w').close()\n"
    world.install("many", body, capabilities=["fs-write:."])
    many = console.invoke("many", {"folder": str(world.files)})

    rows = console.open("/history").locator("tbody tr")
    fates = ["Changed: 300", "Not changed yet: 1", "Undone: 1", "Not changed: 1", "Not changed: 1"]
    expect(rows).to_contain_text(fates)
    expect(rows.get_by_role("button", name="Undo")).to_have_count(1)
    expect(rows.nth(3)).to_contain_text("rejected")
    expect(console.open(f"/history?call={many['invocation_id']}")).to_contain_text("and 100 more")


def test_a_busy_trace_hides_no_other_and_an_orphan_has_no_false_parent(console, world):
    relay = "async def run(ctx, n=1):\n    for _ in range(n):\n        await ctx.call('%s')\n"
    world.install("leaf", "async def run(ctx):\n    pass\n")
    world.install("middle", relay % "leaf", may_call=["leaf"])
    world.install("top", relay % "middle", may_call=["middle"])
    console.invoke("leaf", {}, "--trace", "early")
    console.invoke("top", {}, "--trace", "chain")
    console.invoke("middle", {"n": 120}, "--trace", "busy")
    expect(console.open("/traces").locator("td.lead")).to_have_text(["busy", "chain", "early"])

    console.open("/graph").locator(".node", has_text="leaf").click()
    expect(console.page.locator("h1")).to_contain_text("leaf")

    world.run("remove", "middle")
    top, leaf = console.open("/traces?id=chain").locator(".caller").all()
    expect(leaf).to_contain_text("called by middle, whose call is not shown")
    assert top.locator("strong").bounding_box()["x"] == leaf.locator("strong").bounding_box()["x"]


def test_a_result_and_its_undo_outlive_a_reload(console, notes):
    page = console.page
    console.open(f"/?proposal={console.propose(notes)}")
    console.press("Approve")
    expect(page.get_by_text("Success")).to_be_visible()
    page.reload()
    expect(page.locator("article")).to_contain_text('"added"')
    console.confirm("Undo")
    expect(page.get_by_text("Undone: 1")).to_be_visible()
    assert notes.read_text() == "old line\n"


def test_a_sender_has_a_history_of_their_own_with_undo(console, world, notes):
    theirs, others = world.files / "theirs", world.files / "others"
    console.invoke("append", {"path": str(theirs)}, "--sender", "guest")
    other = console.invoke("append", {"path": str(others)})
    guest = console.visit(console.api("links", {"sender": "guest"}).json()["path"])
    guest.get_by_role("navigation").get_by_role("link", name="History").click()
    expect(guest.locator("tbody tr")).to_contain_text(["theirs"])
    expect(guest.locator("tbody tr")).to_have_count(1)
    guest.get_by_role("button", name="Undo").click()
    guest.get_by_role("dialog").get_by_role("button", name="Undo").click()
    expect(guest.get_by_text("Undone: 1")).to_be_visible()
    assert not theirs.exists() and others.exists()
    assert console.api(f"call?id={other['invocation_id']}", page=guest).status == 404


def test_one_box_finds_any_id_as_it_is_shown(console, world, notes):
    closed = console.propose(notes)
    done = world.run("approvals", "approve", closed, "--always")
    shown = console.open("/traces").locator("td.lead").first.text_content()
    assert shown.startswith("…")
    pending = console.propose(world.home / "other.txt")
    [grant] = console.api("grants").json()["rows"]

    for text, link, then in [
        (shown, done["trace_id"], "Changed: 1"),
        (f" {done['invocation_id'].upper()} ", re.compile(r"\d\d:\d\d:\d\d"), "Changed: 1"),
        (closed, "File changes", "Approved"),
        (pending[:8], "File changes", "+new line"),
        (grant["id"], "This version of append", "When revoked"),
        ("append", "append", "Quarantine"),
    ]:
        search(console, text).get_by_role("link", name=link).first.click()
        expect(console.page.locator("h1")).not_to_have_text("Search")
        expect(console.page.locator("main")).to_contain_text(then)
    expect(search(console, "%")).to_contain_text("Nothing was found")


def test_the_queue_goes_on_past_its_first_page(console, world, notes):
    agent, given = {"authorization": f"Bearer {world.token()}"}, {"path": str(notes)}
    for _ in range(52):
        console.page.request.post("/v1/neurons/append/invoke", data=given, headers=agent)
    console.press("Show more (2 left)")
    expect(console.page.locator(".queue li")).to_have_count(52)


@pytest.mark.embedded
def test_a_tamper_report_leads_to_its_entry(console, world):
    for name in ["one", "two"]:
        world.token(name)
    [log] = (world.workspace / "state").glob("audit*.sqlite")
    with sqlite3.connect(log) as audit:
        audit.execute("UPDATE audit SET event = 'edited' WHERE id = 2")
    audit.close()
    main = console.open("/audit")
    console.press("Verify the log")
    main.get_by_role("status").get_by_role("link", name="#2").click()
    expect(main.locator("tbody tr").first).to_contain_text("#2edited")


def test_the_first_page_shows_a_command_that_connects_an_agent(console, world):
    main = console.page.locator("main")
    expect(main).to_contain_text("green")
    command = main.locator("pre").first.text_content().removeprefix("claude mcp add neurons -- ")
    command = command.replace("postgres://USER:PASSWORD@HOST/DATABASE", world.store or "")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": CLIENT}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    # A client passes few of the user's variables on.
    bare = {name: world.env[name] for name in ["PATH", "HOME", "XDG_CACHE_HOME"]}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(shlex.split(command), env=bare, text=True, **pipes) as server:
        print(request, file=server.stdin, flush=True)
        assert "tools" in json.loads(server.stdout.readline())["result"]["capabilities"]
    expect(console.open("/policy?tab=edit")).to_contain_text('green: ["fs-read:')

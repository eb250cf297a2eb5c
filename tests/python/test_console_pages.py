"""The operator's pages."""

import re
from pathlib import Path

from playwright.sync_api import expect

pytest_plugins = ["console_support"]

HOST = Path(__file__).resolve().parents[2] / "host"
PUSH = "rules:\n  - { id: no-push, match: { command: { program: git } }, effect: ask }\n"


def test_a_rule_is_edited_checked_saved_and_tried(console, world):
    world.policy(PUSH.replace("\n", "\r\n"))
    page, main = console.page, console.open("/policy")
    page.get_by_role("link", name="no-push").click()
    editor = page.get_by_label("policy.yaml")

    editor.fill(PUSH.replace("effect", "efect"))
    expect(page.get_by_role("alert")).to_contain_text("efect")
    expect(page.get_by_role("button", name="Go to line 2")).to_be_visible()
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    revision = console.api("policy/text").json()["revision"]
    assert not console.api("policy/save", {"text": "rules: 1", "revision": revision}).ok

    denying = PUSH.replace("ask", "deny")
    editor.fill(denying)
    console.press("Save")
    expect(page.get_by_text("saved and in force")).to_be_visible()
    assert world.run("policy", "get")["text"] == denying.replace("\n", "\r\n")

    editor.fill(PUSH)
    world.policy(denying + "# edited elsewhere\n")
    console.press("Save")
    expect(page.get_by_role("alert")).to_contain_text("has changed since this edit began")

    page.get_by_role("link", name="Try a command").click()
    page.get_by_label("Shell command").fill("ls && git push")
    page.keyboard.press("Enter")
    expect(main.get_by_role("heading", name="Deny")).to_be_visible()
    expect(main).to_contain_text("no-push")


def test_a_dry_run_shows_what_it_held_back_and_its_escalation_is_reset(console, world):
    world.install("idle", "async def run(ctx):\n    pass\n")
    world.policy("""
rules: [{ id: no-idle, match: { tool: idle }, effect: deny }]
scopes: { team: { mode: dry_run, escalation: true } }
senders: { owner: { scope: team } }
""")
    for _ in range(3):
        console.invoke("idle", {})
    expect(console.open("/policy?tab=dry_run").get_by_text("no-idle")).to_have_count(3)
    expect(console.page.locator("main")).not_to_contain_text("went through")
    console.page.locator("td[data-label=Trace] a").first.click()
    expect(console.page.locator(".caller")).to_have_text("idle")

    main = console.open("/policy?scope=team")
    expect(main.get_by_role("table")).to_contain_text("no-idle")
    expect(main.get_by_role("link", name="team")).to_contain_text("Enforced")
    console.confirm("Reset the mode")
    expect(main.get_by_role("link", name="team")).to_contain_text("Dry run")


def test_a_neuron_is_inspected_undone_quarantined_and_rolled_back(console, world, notes):
    console.install_append(version="2.0.0")
    given = {"path": str(world.files / "log")}
    console.invoke("append", given)
    page, main = console.page, console.open("/neurons?search=APPEND")
    page.get_by_role("link", name="append").click()
    expect(main.get_by_role("meter", name="Wall time")).to_be_visible()
    main.get_by_role("group", name="Calls").press("ArrowLeft")
    expect(main).to_contain_text(re.compile(r"calls: \d, unsuccessful: 0"))
    for tab, text in [("Source", "ctx.log(text)"), ("Manifest", "Verified"), ("Journal", "owner")]:
        page.get_by_role("link", name=tab).click()
        expect(main).to_contain_text(text)
    console.confirm("Undo")
    assert not (world.files / "log").exists()
    expect(main.get_by_role("button", name="Undo")).to_have_count(0)

    console.confirm("Quarantine", reason="it misbehaves")
    assert console.invoke("append", given, status=3)["error"]["class"] == "state"
    console.confirm("Restore", reason="it was innocent")
    console.confirm("Roll back")
    expect(page.locator("h1")).to_contain_text("1.0.0")
    console.invoke("append", given)

    console.open("/audit?event=neuron.state")
    expect(main).to_contain_text("it misbehaves")
    console.press("Verify the log")
    expect(main).to_contain_text("The log is as it was written")


def test_nested_calls_make_a_waterfall_a_graph_and_pages_of_a_journal(console, world):
    world.install("inner", "async def run(ctx):\n    await ctx.kv.get('a')\n", capabilities=["kv"])
    body = "async def run(ctx, n=0):\n    for _ in range(n):\n        await ctx.call('inner')\n"
    world.install("outer", body, may_call=["inner"])
    console.invoke("outer", {"n": 2}, "--trace", "short")
    console.invoke("outer", {"n": 260}, "--trace", "long")

    main = console.open("/traces")
    main.get_by_role("link", name="short").click()
    expect(main.locator(".caller strong")).to_have_text(["outer", "inner", "inner"])
    expect(main.locator("summary").last).to_contain_text("keep data between calls")
    outer, first, second = (bar.bounding_box() for bar in main.locator(".bar").all())
    assert outer["x"] < first["x"] <= second["x"] < outer["x"] + outer["width"]

    for path, rows, counts in [
        ("/traces?id=long", ".caller", [250, 11]),
        ("/neurons/inner?tab=journal", "tbody tr", [50, 50]),
    ]:
        expect(console.open(path).locator(rows)).to_have_count(counts[0])
        main.get_by_role("link", name="Older").click()
        expect(main.get_by_role("link", name="Newest")).to_be_visible()
        expect(main.locator(rows)).to_have_count(counts[1])

    expect(console.open("/graph").locator(".node text")).to_have_text(["outer", "inner"])
    expect(main.get_by_role("table")).to_contain_text("262")


def test_a_raised_cap_is_shown_on_every_page_until_it_ends(console, world):
    world.run("budget", "report", "1.25")
    assert console.page.goto("/admin/budget").ok
    main = console.page.locator("main")
    expect(main).to_contain_text("€1.25 of €5.00")
    console.confirm("Raise the caps", hard="10", reason="research")
    expect(main).to_contain_text("€5.00 → €10.00")
    expect(main).to_contain_text("The usual caps return on")

    console.open("/neurons")
    expect(console.page.locator(".banners")).to_contain_text("Up to €10.00 a day, until")
    console.open("/admin/budget")
    console.confirm("End the raise now")
    expect(main).not_to_contain_text("raised")


def test_every_page_speaks_the_instances_language_and_fits_a_phone(console, world):
    page = console.page
    page.set_viewport_size({"width": 360, "height": 740})
    for language, first in [("it", "Approvazioni"), ("tr", "Onaylar")]:
        world.policy(f"language: {language}\n")
        expect(page.get_by_role("navigation")).to_contain_text(first)
        for link in page.get_by_role("navigation").get_by_role("link").all():
            link.click()
            expect(page.locator("h1")).to_have_text(link.text_content())
            expect(page.get_by_role("alert")).to_have_count(0)
            assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_scripts_and_the_catalogue_name_the_same_labels():
    def keys(path):
        return set(re.findall(r"^([\w.-]+):", path.read_text(), re.MULTILINE))

    console = HOST / "console"
    own, prompts = (
        keys(console / "messages/en.yaml"),
        keys(HOST / "policy/messages/prompts/en.yaml") | keys(HOST / "runtime/messages/en.yaml"),
    )
    sources = [*console.rglob("*.js"), console / "src/api/amount.rs"]
    scripts = "".join(path.read_text() for path in sources)
    areas = "|".join({key.split(".")[0] for key in own | prompts})
    named = set(re.findall(rf'"((?:{areas})\.[\w.]+)"', re.sub(r'\bel\(\s*"', "", scripts)))
    assert named - own - prompts == {"policy.yaml", "policy.denied"}

    # The rest are put together from a prefix and a value.
    prefixes = re.findall(r"`([a-z.]+\.)\$\{", scripts)
    prefixes += [f"{kind}." for kind in re.findall(r'status\("(\w+)"', scripts)]
    prefixes += [f"{area}.tab." for area in re.findall(r'tabs\("(\w+)"', scripts)]
    assert {key for key in own - named if not key.startswith(tuple(prefixes))} == set()

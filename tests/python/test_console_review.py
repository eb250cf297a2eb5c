"""The console shows what the host computed, and answers only what it showed."""

import base64

from playwright.sync_api import expect
from review_support import (
    PNG,
    SECRET,
    SORT,
    folder,
    install_reader,
    neuron,
    propose_input,
    propose_script,
)

pytest_plugins = ["console_support"]


def show(console, proposal):
    return console.open(f"/?proposal={proposal}").locator("article")


def submit(console, files):
    agent = {"authorization": f"Bearer {console.world.token()}"}
    created = console.page.request.post("/v1/neurons", data={"files": files}, headers=agent)
    assert created.status == 202, created.text()
    return created.json()["proposal"]["id"]


def test_many_moves_are_counted_and_listed_on_request(console, world):
    folder(world, {f"{n}.jpg": "x" for n in range(1000)})
    article = show(console, propose_script(world, SORT))
    expect(article.locator(".tally", has_text="Moved")).to_contain_text("1,000")
    expect(article).to_contain_text("Low risk")
    expect(article.get_by_text("Moved", exact=True)).to_have_count(1)
    article.get_by_text("Changes (1,001)").click()
    expect(article.get_by_text("Moved", exact=True)).to_have_count(21)
    console.press("Approve")
    expect(article).to_contain_text("Success")


def test_a_masked_value_is_opened_or_confirmed(console, world):
    install_reader(world)
    article = show(console, propose_input(world, SECRET))
    expect(article).to_contain_text('password: "[redacted]"')
    console.press("Approve")
    expect(console.page.get_by_role("dialog")).to_contain_text("Masked values in the input: 1")
    console.press("Cancel")
    console.press("Show everything")
    expect(article).to_contain_text("hunter2")
    console.press("Approve")
    expect(article).to_contain_text("Success")

    article = show(console, propose_input(world, SECRET))
    console.press("Approve")
    console.press("Approve unseen")
    expect(article).to_contain_text("Success")


def test_a_cut_diff_is_marked_and_hides_no_other(console, world):
    folder(world, {"settings.conf": "safe\n"})
    # The second long line does not fit, so its diff is cut right after the hunk's header.
    code = """
for name in "ab":
    open(f"{name}.csv", "w").write("1" * 3_000_000)
open("settings.conf", "w").write("unsafe\\n")
"""
    article = show(console, propose_script(world, code))
    settings = article.locator(".file", has_text="desk/settings.conf")
    expect(settings).to_contain_text("+1 −1")
    expect(settings.locator(".added code")).to_have_text(["+unsafe"])
    expect(article.locator(".file .cut")).to_have_text(["The diff is cut here"])
    expect(article.locator(".notice")).to_contain_text("Not shown whole")


def test_images_are_shown_but_never_as_active_content(console, world):
    folder(world, {"chart.png": PNG})
    markup = "<svg xmlns='http://www.w3.org/2000/svg' onload='console.error(1)'/>"
    code = f"""
open("chart.png", "wb").write({PNG + b"2"!r})
for name in ["drawing.svg", "false.png"]:
    open(name, "w").write({markup!r})
"""
    article = show(console, propose_script(world, code))
    expect(article.locator("figcaption")).to_have_text(["Now", "After"])
    for image, content in zip(article.locator("img").all(), [PNG, PNG + b"2"], strict=True):
        expect(image).to_have_js_property("naturalWidth", 1)
        assert image.get_attribute("src").endswith(base64.b64encode(content).decode())
    expect(article.locator(".added code")).to_have_text([f"+{markup}"] * 2)
    console.press("Approve")
    expect(article).to_contain_text("Success")


def test_a_source_in_another_encoding_is_shown_or_marked(console, world):
    def propose(source):
        (world.home / "job.py").write_bytes(source)
        asked = world.run("exec", "job.py", "--capability", "fs-read:~/notes", status=4)
        return show(console, asked["proposal"]["id"])

    expect(propose(b"# coding: latin-1\n'caf\xe9'\n")).to_contain_text("'caf\\xe9'")
    expect(propose(b"# coding: utf-7\n# +AAo-print(1)\n")).to_contain_text("Cannot be read: job.py")


def test_an_upgrade_that_was_overtaken_is_shown_again(console, world):
    sends = ["http-write:example.com"]
    world.run("approvals", "approve", submit(console, neuron("1.0.0", sends, "first")))
    article = show(console, submit(console, neuron("1.1.0", sends, "second")))
    expect(article.get_by_role("heading", level=2)).to_contain_text("owner's agent wants")
    expect(article).to_contain_text("Gains no capability")
    expect(article).not_to_contain_text("Can be undone")
    world.run("approvals", "approve", submit(console, neuron("1.2.0", [], "third")))

    console.press("Approve")
    expect(article).to_contain_text("has changed since it was shown")
    expect(article).to_contain_text("Gains over the installed version: http-write:example.com")
    expect(article.locator(".removed code").first).to_have_text("-    return 'third'")
    assert console.invoke("tool", {})["value"] == "third"
    console.press("Approve")
    expect(article).to_contain_text("Success")

"""The operator's acts do what the page said, or nothing."""

import json

import pytest
from playwright.sync_api import expect

pytest_plugins = ["console_support"]

IDLE = "async def run(ctx):\n    pass\n"


def agree(dialog):
    dialog.get_by_role("button").last.click()


def cancel(dialog):
    dialog.get_by_role("button").first.click()
    expect(dialog).to_have_count(0)


def test_a_rollback_goes_where_its_dialog_says_or_nowhere(console, world):
    page, dialog = console.page, console.page.get_by_role("dialog")
    world.install("idle", IDLE, capabilities=["kv"])
    world.install("idle", IDLE, version="2.0.0")
    console.open("/neurons/idle")
    console.press("Roll back")
    for fact in ["version 1.0.0", "keep data between calls"]:
        expect(dialog).to_contain_text(fact)
    world.run("state", "idle", "quarantined", "--reason", "it leaks")
    world.install("idle", IDLE, version="3.0.0")
    agree(dialog)
    expect(dialog).to_contain_text("has changed since it was shown")
    cancel(dialog)
    expect(page.locator("h1")).to_contain_text("3.0.0")

    for warning, done in [
        ("is quarantined", "2.0.0 (Quarantined)"),
        ("lifts the", "1.0.0 (Newborn)"),
    ]:
        console.press("Roll back")
        expect(dialog).to_contain_text(warning)
        agree(dialog)
        expect(page.locator(".toast")).to_contain_text(done)
        expect(page.locator("h1")).to_contain_text(done[:5])


def test_an_act_that_was_sent_shows_its_result_whatever_is_pressed(console, world):
    page, held = console.page, []
    world.install("idle", IDLE)
    world.install("idle", IDLE, version="2.0.0")
    console.open("/neurons/idle")
    page.route("**/neuron/rollback", lambda route: held.append(route))
    console.press("Roll back")
    agree(page.get_by_role("dialog"))
    expect(page.get_by_role("button", name="Cancel")).to_be_disabled()
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    expect(page.locator(".toast")).to_contain_text("back at version 1.0.0")


def test_a_dialog_does_not_outlive_its_page(console, notes):
    for proposal in [console.propose(notes), console.propose(notes)]:
        console.open(f"/?proposal={proposal}")
    console.press("More answers")
    console.press("Always for this version")
    expect(console.page.get_by_role("dialog")).to_be_visible()
    console.page.go_back()
    expect(console.page.get_by_role("dialog")).to_have_count(0)
    assert console.api("pulse").json()["pending_total"] == 2


@pytest.mark.parametrize(("language", "unclear"), [("it", "migliaia"), ("tr", "binlik")])
def test_an_amount_means_what_was_typed(console, world, language, unclear):
    world.policy(f"language: {language}\n")
    page, dialog = console.page, console.page.get_by_role("dialog")
    expect(page.locator("html")).to_have_attribute("lang", language)

    def raise_to(amount):
        page.locator(".heading button").click()
        dialog.locator("[name=hard]").fill("")
        dialog.locator("[name=hard]").press_sequentially(amount)
        dialog.locator("[name=reason]").fill("research")
        agree(dialog)

    def cap():
        return world.run("budget")["hard_cap_eur"]

    page.goto("/admin/budget")
    for refused, why in [("1.250", unclear), ("12,5,0", "12,50"), ("4,99", "below the policy's")]:
        raise_to(refused)
        expect(dialog.get_by_role("alert")).to_contain_text(why)
        cancel(dialog)
    page.locator(".heading button").click()
    expect(dialog.locator("[name=hard]")).to_have_value("")
    cancel(dialog)
    assert cap() == 5

    for typed, meant, shown in [
        ("12,50", 12.5, "12,50"),
        ("13.5", 13.5, "13,50"),
        ("1.250,75 €", 1250.75, "250,75"),
    ]:
        raise_to(typed)
        expect(page.locator(".raise")).to_contain_text(shown)
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        assert cap() == meant
    raise_to("20")
    expect(dialog.get_by_role("alert")).to_contain_text("would lower the hard cap")


def test_a_neuron_is_tried_as_a_neuron(console, world, notes):
    world.policy("default_effect: allow\n")
    main = console.open("/policy?tab=try")
    main.get_by_label("Tool or neuron").fill("append")
    for path, verdict in [("~/.ssh/config", "Deny"), ("notes.txt", "Allow"), (1, "Deny")]:
        main.locator("textarea").fill(json.dumps({"path": path}))
        console.press("Try it")
        expect(main.locator(".verdict h2")).to_have_text(verdict)


def test_a_policy_draft_outlives_a_restart_and_another_edit(console, world, serve):
    draft = "language: en # my draft\n"
    editor = console.open("/policy?tab=edit").get_by_label("policy.yaml")
    editor.fill(draft)
    console.page.goto("about:blank")
    console.server.process.terminate()
    console.server.process.wait()
    world.policy("# from elsewhere\n")
    console.page.goto(serve(listen=console.server.url.removeprefix("http://")).sign_in_link)
    expect(console.page.locator("h1")).to_have_text("Approvals")

    main = console.open("/policy?tab=edit")
    expect(editor).to_have_value(draft)
    expect(main).to_contain_text("# from elsewhere")
    console.press("Replace it with my text")
    expect(console.page.get_by_text("saved and in force")).to_be_visible()
    assert world.run("policy", "get")["text"] == draft

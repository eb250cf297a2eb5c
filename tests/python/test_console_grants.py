"""Grants and the never-list in the console."""

from playwright.sync_api import expect

pytest_plugins = ["console_support"]


def test_the_list_holds_only_grants_that_are_in_force(console, world, notes):
    given = {"path": str(notes)}
    first, second = console.propose(notes), console.propose(notes)
    world.run("approvals", "approve", first, "--always")
    # Its change now conflicts with the first, but its grant stands.
    world.run("approvals", "approve", second, "--always", status=1)
    rows = console.open("/grants").locator("tbody tr")
    expect(rows).to_have_count(2)
    rows.first.get_by_role("button", name="Revoke").click()
    console.page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(rows).to_have_count(0)

    asked = console.invoke("append", given, status=4)
    world.run("approvals", "approve", asked["proposal"]["id"], "--always")
    console.install_append(version="1.1.0")
    console.open("/")
    expect(console.open("/grants")).to_contain_text("No grants")


def test_a_grant_says_whose_code_it_covers_and_when_it_ends(console, world, notes):
    flags = ["--until", "session-ends", "--changes", "--all-code"]
    world.run("approvals", "approve", console.propose(notes), *flags)
    world.run("approvals", "allow", "flow:fs-read:~/a -> b -> http:example.com")
    table = console.open("/grants").get_by_role("table")
    pair = f"send private data from {world.home}/a -> b to example.com"
    for fact in ["All code", "With its session, or", pair]:
        expect(table).to_contain_text(fact)


def test_no_entry_or_link_is_made_that_would_do_nothing(console, world, notes):
    for sender in [" ", "owner ", "ownre"]:
        assert not console.api("never/add", {"sender": sender, "effect": "http"}).ok
        assert not console.api("links", {"sender": sender}).ok
    console.open("/grants")
    console.press("Add to the never-list")
    dialog = console.page.get_by_role("dialog")
    dialog.locator("[name=effect]").fill(f"fs-write: {notes} ")
    dialog.locator("[name=sender]").fill("ownre")
    dialog.get_by_role("button", name="Add to the never-list").click()
    expect(dialog).to_contain_text("did you mean")

    dialog.locator("[name=sender]").fill("owner")
    dialog.get_by_role("button", name="Add to the never-list").click()
    expect(dialog).to_have_count(0)
    console.invoke("append", {"path": str(notes)}, status=3)


def test_a_revocation_says_what_another_grant_still_allows(console, world, notes):
    world.run("approvals", "approve", console.propose(notes), "--always")
    world.run("approvals", "allow", f"fs-write:{world.home}")
    row = console.open("/grants").locator("tbody tr", has_text="notes.txt")
    row.get_by_role("button", name="Revoke").click()
    console.page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(console.page.locator(".toast")).to_contain_text("still allow")

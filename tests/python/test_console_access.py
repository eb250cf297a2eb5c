"""Who can open the console, and that others' text stays text in it."""

from urllib.parse import urlencode

from playwright.sync_api import expect

pytest_plugins = ["console_support"]

MARKUP = "<img src=x onerror=alert(1)><b>\u202egpj"
SHOWN = "<img src=x onerror=alert(1)><b>\\u{202e}gpj"


def test_the_link_works_once_and_signing_out_ends_the_session(console):
    assert console.page.url == f"{console.server.url}/"
    [cookie] = console.page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")

    second = console.visit(console.server.sign_in_link)
    expect(second.get_by_role("heading")).to_contain_text("already used")
    assert second.context.cookies() == []

    console.page.goto("/#key=false")
    console.page.reload()
    console.press("Sign out")
    expect(console.page.locator("h1")).to_have_text("You are signed out")
    console.page.context.add_cookies([cookie])
    assert console.api("pulse").status == 401


def test_no_token_opens_the_console(console, world):
    stranger = console.visit("/")
    expect(stranger.get_by_role("heading")).to_have_text("Sign in")
    for role in ["agent", "approver"]:
        token = world.token("owner", role)
        headers = {"authorization": f"Bearer {token}", "x-console-key": token}
        for path in ["/", "/admin/budget", "/console/api/pulse", f"/sign-in?code={token}"]:
            assert stranger.request.get(path, headers=headers).status == 401, path
        saved = stranger.request.post("/console/api/policy/save", data={}, headers=headers)
        assert saved.status == 401


def test_another_site_is_refused(console, notes, other_site):
    answer = {"id": console.propose(notes), "sender": "owner", "answer": "once"}
    url = f"{console.server.url}/console/api/answer"
    send = """([url, answer]) => void fetch(url, {
        method: "POST", mode: "no-cors", credentials: "include", body: JSON.stringify(answer),
    }).catch(() => {})"""
    page = console.page.context.new_page()
    for host in ["localhost", "127.0.0.1"]:
        page.goto(f"http://{host}:{other_site}/")
        with page.expect_event("requestfailed") as refused:
            page.evaluate(send, [url, answer])
        assert refused.value.url == url

    # Even both secrets do not help another origin.
    assert console.api("answer", answer, origin=f"http://127.0.0.1:{other_site}").status == 403
    assert console.api("pulse", **{"sec-fetch-site": "same-site"}).status == 403
    # Every port of a host gets the cookie, so that alone opens nothing.
    assert page.request.post(url, data=answer).status == 401
    assert notes.read_text() == "old line\n"
    assert console.api("answer", answer).status == 200


def test_the_browser_is_told_to_trust_nothing_else(console):
    policy = console.page.goto("/").headers["content-security-policy"]
    for directive in ["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"]:
        assert directive in policy
    assert "unsafe" not in policy
    parse = "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }"
    assert console.page.evaluate(parse) == "TypeError"
    console.faults.clear()


def test_a_link_for_a_sender_opens_only_what_is_theirs(console, notes):
    theirs, others = console.propose(notes, "--sender", "guest"), console.propose(notes)
    console.press("New sign-in link")
    console.page.get_by_label("Sender").fill("guest")
    console.press("Make the link")
    link = console.page.locator("input[readonly]").input_value()
    console.page.request.head(link)
    guest = console.visit(link)

    expect(guest.get_by_role("navigation").get_by_role("link")).to_have_text(
        ["Approvals1", "History", "Grants"]
    )
    assert [it["id"] for it in console.api("pulse", page=guest).json()["pending"]] == [theirs]
    for path, body, status in [
        (f"proposal?id={others}", None, 404),
        ("answer", {"id": others, "sender": "owner", "answer": "once"}, 403),
        ("answer", {"id": others, "sender": "guest", "answer": "once"}, 403),
        ("never/revoke", {"sender": "owner", "effect": "http"}, 403),
        ("undo", {"sender": "owner", "invocation_id": ""}, 403),
        ("audit", None, 403),
        ("links", {}, 403),
        ("policy/save", {"text": "", "revision": ""}, 403),
    ]:
        assert console.api(path, body, page=guest).status == status, path
    guest.get_by_role("button", name="Approve", exact=True).click()
    expect(guest.get_by_text("Success")).to_be_visible()
    assert notes.read_text() == "old line\nnew line\n"


def test_markup_is_shown_and_hidden_characters_are_escaped(console, world):
    console.install_append(purpose=f"purpose {MARKUP}", tags=[f"tag {MARKUP}"])
    sender, trace = f"sender {MARKUP}", f"trace {MARKUP}"
    flags = ["--sender", sender, "--trace", trace]
    console.propose(world.home / f"path {MARKUP}", *flags, text=f"text {MARKUP}\n")

    def check(content, *prefixes):
        for prefix in prefixes:
            expect(content).to_contain_text(f"{prefix} {SHOWN}")
        assert content.locator("img, b").count() == 0
        assert "\u202e" not in console.page.content()

    main = console.page.locator("main")
    check(main, "purpose", "sender", "trace", "/path", "+text")
    console.press("More answers")
    console.confirm("Always for this version")
    check(main.locator("section", has_text="Log"), "text")
    check(console.open("/grants"), "sender", "/path")
    check(console.open("/neurons"), "purpose")
    check(console.open("/neurons/append?tab=journal"), "purpose", "tag", "sender", "trace")
    check(console.open("/traces?" + urlencode({"id": trace})), "trace", "/path")
    check(console.open("/audit"), "sender", "trace")

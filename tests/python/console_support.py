"""Headless Chromium, signed in to the console of a scratch world."""

import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 30_000
FOLLOW = """href => {
    const link = Object.assign(document.createElement("a"), { href });
    document.body.appendChild(link).click();
    link.remove();
}"""
APPEND = """
async def run(ctx, path="", text="new line\\n"):
    ctx.log(text)
    async with ctx.open(path, "a") as file:
        await file.write(text)
    return {"added": text}
"""


class Console:
    """One browser on one server. What a page reports as an error is kept in `faults`."""

    def __init__(self, browser, world, server):
        self.browser, self.world, self.server = browser, world, server
        self.contexts, self.faults = [], []
        self.page = self.visit(server.sign_in_link)
        expect(self.page.locator("h1")).to_have_text("Approvals")

    def visit(self, link):
        """Opens a link in a browser that has never been here."""
        context = self.browser.new_context(base_url=self.server.url)
        context.set_default_timeout(TIMEOUT_MS)
        self.contexts.append(context)
        page = context.new_page()
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", self._note)
        page.goto(link)
        return page

    def _note(self, message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.faults.append(message.text)

    def open(self, path):
        """Follows a link to a page, and gives its content once all of it is there."""
        self.page.evaluate(FOLLOW, path)
        expect(self.page.locator("h1")).to_be_visible()
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)
        return self.page.locator("main")

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def confirm(self, label, **fields):
        """Presses a button, fills in the dialog that it opens, and agrees."""
        self.press(label)
        dialog = self.page.get_by_role("dialog")
        for name, value in fields.items():
            dialog.locator(f"[name={name}]").fill(value)
        dialog.get_by_role("button", name=label, exact=True).click()
        expect(dialog).to_have_count(0)

    def api(self, path, body=None, page=None, **headers):
        """A request with the credentials of a signed-in page."""
        page = page or self.page
        headers = {"x-console-key": page.evaluate("localStorage['console-key']")} | headers
        method = "GET" if body is None else "POST"
        return page.request.fetch(f"/console/api/{path}", method=method, data=body, headers=headers)

    def invoke(self, name, given, *flags, status=0):
        return self.world.run("invoke", name, "--input", json.dumps(given), *flags, status=status)

    def propose(self, path, *flags, **given):
        """Has `append` ask to write to a file, and gives the proposal's id."""
        asked = self.invoke("append", {"path": str(path), **given}, *flags, status=4)
        return asked["proposal"]["id"]

    def install_append(self, **manifest):
        schema = {"type": "object", "properties": {"path": {"type": "string"}, "text": {}}}
        defaults = {"capabilities": ["fs-write:$path"], "input_schema": schema}
        self.world.install("append", APPEND, **defaults | manifest)


# Playwright runs an event loop of its own, which must be gone before any async test.
@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "install `chromium`, or set CHROMIUM to its path"
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def console(browser, world, serve):
    """The operator's console. No script may fail, or break the content security policy."""
    console = Console(browser, world, serve())
    yield console
    for context in console.contexts:
        context.close()
    assert console.faults == []


@pytest.fixture
def notes(console, world):
    """A file outside the green zone, and the neuron `append`, which can write to it."""
    console.install_append()
    path = world.home / "notes.txt"
    path.write_text("old line\n")
    return path


@pytest.fixture
def other_site():
    """A blank page on another port of this machine."""

    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.server_port
        server.shutdown()

"""The console's sessions: several in one browser, ending them, and behind a TLS proxy."""

import http.client
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

pytest_plugins = ["console_support"]

# A browser resolves every name under `localhost` to this machine.
PUBLIC_NAME = "console.localhost"


class Forward(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request(
            self.command, self.path, body, {**self.headers, "x-forwarded-proto": "https"}
        )
        reply = upstream.getresponse()
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            self.send_header(name, value)
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(reply.read())
        upstream.close()

    do_GET = do_POST = forward


@pytest.fixture
def tls_proxy(tmp_path):
    """A reverse proxy with a certificate of its own. Set its `upstream` to a server's address."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={PUBLIC_NAME}".split()
    subprocess.run([*make, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy:
        proxy.socket = tls.wrap_socket(
            proxy.socket, server_side=True, do_handshake_on_connect=False
        )
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield proxy
        proxy.shutdown()


def link_for(console, sender):
    console.world.token(sender)
    return console.api("links", {"sender": sender}).json()["path"]


def test_a_senders_link_leaves_the_operator_signed_in(console):
    tab = console.page.context.new_page()
    who = tab.locator(".session p")
    for leave in ["Back to my own session", "Sign out"]:
        tab.goto(link_for(console, "guest"))
        expect(who).to_have_text("guest")
        assert console.api("audit").ok
        tab.get_by_role("button", name=leave).click()
        expect(who).to_contain_text("operator")


def test_sessions_and_unused_links_are_listed_and_ended(console):
    guest = console.visit(link_for(console, "guest"))
    expect(guest.locator(".session p")).to_have_text("guest")
    unused = link_for(console, "other")
    own = console.api("sessions").json()["current"]
    assert [it["sender"] for it in console.api("sessions", page=guest).json()["rows"]] == ["guest"]
    assert console.api("sessions/end", {"id": own}, page=guest).status == 404

    rows = console.open("/sessions").locator("tbody tr")
    expect(rows).to_contain_text(["guestSigned in", "This session", "otherUnused link"])
    for left in [2, 1]:
        rows.get_by_role("button", name="End").first.click()
        console.page.get_by_role("dialog").get_by_role("button", name="End").click()
        expect(rows).to_have_count(left)
    expect(guest.locator("h1")).to_have_text("You are signed out")
    assert console.page.request.get(unused).status == 401


def test_a_proposal_is_approved_through_a_tls_proxy(console, notes, serve, tls_proxy):
    public = f"{PUBLIC_NAME}:{tls_proxy.server_port}"
    context = console.browser.new_context(ignore_https_errors=True)
    console.contexts.append(context)
    page = context.new_page()

    def sign_in(server):
        tls_proxy.upstream = server.url.removeprefix("http://")
        return page.goto(server.sign_in_link.replace(server.url, f"https://{public}"))

    assert sign_in(serve()).status == 403
    console.propose(notes)
    assert sign_in(serve("--allow-host", public)).ok
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_text("Success")).to_be_visible()
    assert notes.read_text() == "old line\nnew line\n"
    assert [cookie["secure"] for cookie in context.cookies()] == [True]

"""Each operation, as each role, through each interface that offers it.

What happens and what is revealed must follow from the role alone, and the audit log must name who
acted. Telegram's one operation is tested against its mock, in `tests/e2e/telegram/deciding.rs`.
"""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass

import pytest
from authority_support import (
    SENDER,
    Cli,
    Console,
    Http,
    McpOverHttp,
    McpOverStdio,
    OperatorsConsole,
    Python,
    Refused,
)
from mcp_support import ECHO, RawClient, takes
from package_support import open_host  # noqa: F401

PRIVATE = "a private line"
WRITE = """
async def run(ctx, path):
    async with ctx.open(path, "w") as file:
        await file.write("new")
    return {}
"""


class Scene:
    """A workspace in which `write` may write anywhere, and a rule denies `post`."""

    def __init__(self, world):
        self.world, self.numbers = world, itertools.count()
        world.install("echo", ECHO, purpose="Repeats a message.")
        world.install("post", ECHO, purpose="Sends a message.")
        world.install("write", WRITE, capabilities=["fs-write:$path"], input_schema=takes("path"))
        world.policy("rules: [{ id: no-posts, match: { tool: post }, effect: deny }]")

    def file(self, *, green=False):
        """The input that names a new private file. Outside the green zone, writing it is an ask."""
        path = (self.world.files if green else self.world.home) / f"{next(self.numbers)}.txt"
        path.write_text(PRIVATE)
        return {"path": str(path)}

    def write(self, sender, given, status=0):
        arguments = ["write", "--input", json.dumps(given), "--sender", sender]
        return self.world.run("invoke", *arguments, status=status)

    def proposal(self, sender):
        return self.write(sender, self.file(), status=4)["proposal"]["id"]

    def approve(self, sender, *flags):
        id = self.proposal(sender)
        return self.world.run("approvals", "approve", id, "--sender", sender, *flags)


def reveals_content(document):
    return "content" if PRIVATE in json.dumps(document) else "no content"


def invoke(scene, client):
    return client.invoke("echo", {"value": 2**70})["value"]


def invoke_what_asks(scene, client):
    result = client.invoke("write", scene.file())
    tells_how_to_allow = "--allow" in result["proposal"]["hint"]
    return result["proposal"]["sender"], reveals_content(result), tells_how_to_allow


def invoke_what_is_denied(scene, client):
    return client.invoke("post", {})


def dry_run(scene, client):
    return reveals_content(client.dry_run("write", scene.file()))


def create(scene, client):
    manifest = {"name": f"new-{next(scene.numbers)}", "version": "1.0.0", "purpose": "Is new."}
    manifest |= {"input_schema": {"type": "object"}, "output_schema": {}}
    tests = [{"name": "echoes", "input": {"value": 1}, "expect": {"value": 1}}]
    return client.create(json.dumps(manifest), ECHO, json.dumps(tests))["outcome"]


def describe(name):
    return lambda scene, client: client.describe(name)["purpose"]


def search(scene, client):
    return sorted(client.search("messages"))


def pending(scene, client):
    for sender in (SENDER, "bob"):
        scene.proposal(sender)
    return {proposal["sender"] for proposal in client.pending()}


def progress(sender):
    return lambda scene, client: reveals_content(client.progress(scene.proposal(sender)))


def review(sender):
    return lambda scene, client: reveals_content(client.review(scene.proposal(sender)))


def approve(sender):
    return lambda scene, client: client.approve(scene.proposal(sender), sender)["outcome"]


def undone(client, call, sender):
    return "asks" if "proposal" in client.undo(call["invocation_id"], sender) else "undone"


def undo(sender):
    return lambda scene, client: undone(client, scene.write(sender, scene.file(green=True)), sender)


def undo_what_was_approved(scene, client):
    return undone(client, scene.approve(SENDER), SENDER)


def undo_what_is_now_forbidden(scene, client):
    given = scene.file(green=True)
    call = scene.write(SENDER, given)
    scene.world.policy(json.dumps({"forbidden": [given["path"]]}))
    return undone(client, call, SENDER)


def add_never(sender):
    return lambda scene, client: client.add_never(f"secret:s{next(scene.numbers)}", sender)


def revoke_grant(sender):
    def act(scene, client):
        scene.approve(sender, "--always")
        return client.revoke_grant(scene.world.run("approvals", "grants")[-1]["id"])

    return act


def quarantine(scene, client):
    name = f"spare-{next(scene.numbers)}"
    scene.world.install(name, ECHO)
    return client.quarantine(name)


@dataclass
class Operation:
    method: str
    act: Callable
    agent: object
    approver: object
    operator: object
    # What the audit log calls it, when it is carried out.
    event: str | None = None


# A refusal is "!CLASS". ABSENT marks a role that no interface offers the operation to.
ABSENT = object()
OWN_ASK = (SENDER, "no content", False)
OPERATIONS = {
    "invoke": Operation("invoke", invoke, 2**70, 2**70, 2**70),
    "invoke what asks": Operation(
        "invoke", invoke_what_asks, OWN_ASK, OWN_ASK, (SENDER, "no content", True)
    ),
    "invoke what is denied": Operation(
        "invoke", invoke_what_is_denied, "!policy", "!policy", "!policy"
    ),
    "dry run": Operation("dry_run", dry_run, "no content", "content", "content"),
    "create": Operation("create", create, "success", "success", ABSENT, "neuron.installed"),
    "describe": Operation("describe", describe("echo"), *["Repeats a message."] * 3),
    "describe what is denied": Operation(
        "describe", describe("post"), "!policy", "!policy", "Sends a message."
    ),
    "search": Operation("search", search, ["echo"], ["echo"], ["echo", "post"]),
    "list proposals": Operation("pending", pending, {SENDER}, {SENDER}, {SENDER, "bob"}),
    "follow": Operation("progress", progress(SENDER), "no content", "no content", ABSENT),
    "follow another's": Operation("progress", progress("bob"), "!not_found", "!not_found", ABSENT),
    "review": Operation("review", review(SENDER), "!approval", "content", "content"),
    "review another's": Operation("review", review("bob"), "!approval", "!not_found", "content"),
    "approve": Operation(
        "approve", approve(SENDER), "!approval", "success", "success", "approval.approved"
    ),
    "approve another's": Operation(
        "approve", approve("bob"), "!approval", "!approval", "success", "approval.approved"
    ),
    "undo": Operation("undo", undo(SENDER), "undone", "undone", "undone", "invocation.undone"),
    "undo another's": Operation(
        "undo", undo("bob"), "!not_found", "!not_found", "undone", "invocation.undone"
    ),
    "undo what was approved": Operation("undo", undo_what_was_approved, "asks", "undone", "undone"),
    "undo what is now forbidden": Operation(
        "undo", undo_what_is_now_forbidden, "!forbidden", "!forbidden", "undone"
    ),
    "never": Operation("add_never", add_never(SENDER), ABSENT, None, None, "approval.never.added"),
    "never for another": Operation(
        "add_never", add_never("bob"), ABSENT, "!policy", None, "approval.never.added"
    ),
    "revoke a grant": Operation(
        "revoke_grant", revoke_grant(SENDER), ABSENT, None, None, "approval.grant.revoked"
    ),
    "revoke another's grant": Operation(
        "revoke_grant", revoke_grant("bob"), ABSENT, "!not_found", None, "approval.grant.revoked"
    ),
    "quarantine": Operation(
        "quarantine", quarantine, ABSENT, "!policy", None, "neuron.state.changed"
    ),
    "raise the budget": Operation(
        "raise_budget",
        lambda _, client: client.raise_budget(),
        ABSENT,
        "!policy",
        None,
        "budget.raised",
    ),
    "read the audit log": Operation(
        "audit", lambda _, client: bool(client.audit()), ABSENT, "!policy", True
    ),
}


@pytest.fixture
def clients(world, serve, host):
    server, raw = serve(), RawClient(world, "--sender", SENDER)
    console = OperatorsConsole(server.url, server.sign_in_link, "operator")
    for sender in [SENDER, "bob"]:
        world.token(sender)  # The console makes links and never entries only for known senders.
    link = server.url + console.post("links", {"sender": SENDER})["path"]
    on_the_web = [
        console,
        Console(server.url, link, "approver"),
        *(
            interface(world, server.url, role)
            for interface in (Http, McpOverHttp)
            for role in ("approver", "agent")
        ),
    ]
    yield [Cli(world), Python(host), McpOverStdio(raw), *on_the_web]
    for client in on_the_web:
        client.http.close()
    assert raw.close() == 0


@pytest.mark.parametrize("name", OPERATIONS)
def test_every_interface_gives_a_role_the_same_verdict_and_facts(world, clients, name):
    operation, scene = OPERATIONS[name], Scene(world)
    offering = [client for client in clients if hasattr(client, operation.method)]
    roles = {
        role for role in ("agent", "approver", "operator") if getattr(operation, role) != ABSENT
    }
    assert {client.role for client in offering} == roles

    for client in offering:
        who = f"{client.role} through {type(client).__name__}"
        try:
            seen, is_refused = operation.act(scene, client), False
        except Refused as refusal:
            seen, is_refused = f"!{refusal}", True
        assert seen == getattr(operation, client.role), who
        if operation.event and not is_refused:
            (entry,) = world.run("audit", "--event", operation.event, "--limit", 1)
            by = {"role": client.role, "channel": client.channel, "token": client.token_id}
            actor = "owner" if client.role == "operator" else SENDER
            assert (entry["sender"], entry["detail"]["by"]) == (actor, by), who

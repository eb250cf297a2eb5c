"""Each interface as a client with the same methods, so that one table can test them all.

A client acts for the sender `ada`, and has a method only for what its interface offers. A refusal
raises `Refused`.
"""

import json
import subprocess

import httpx2
from mcp_support import CURRENT, TIMEOUT_S, meta, request
from package_support import neuron_host

SENDER = "ada"


class Refused(Exception):
    """Its argument is the error's class."""


def checked(document):
    if isinstance(document, dict) and document.get("error"):
        raise Refused(document["error"]["class"])
    return document


def names(rows):
    return [row["name"] for row in rows]


class Cli:
    role, channel, token_id = "operator", "terminal", None

    def __init__(self, world):
        self.world = world

    def run(self, *arguments):
        process = self.world.spawn(
            *arguments, "--json", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )
        return checked(json.loads(process.communicate(timeout=TIMEOUT_S)[0]))

    def invoke(self, name, given, *flags):
        return self.run("invoke", name, "--input", json.dumps(given), "--sender", SENDER, *flags)

    def dry_run(self, name, given):
        return self.invoke(name, given, "--dry-run")

    def describe(self, name):
        return self.run("show", name)["manifest"]

    def search(self, words):
        return names(self.run("search", words))

    def pending(self):
        return self.run("approvals", "list")

    def review(self, id):
        return self.run("approvals", "show", id)

    def approve(self, id, sender):
        return self.run("approvals", "approve", id, "--sender", sender)

    def undo(self, id, sender):
        return self.run("undo", id, "--sender", sender)

    def add_never(self, effect, sender):
        self.run("approvals", "never", effect, "--sender", sender)

    def revoke_grant(self, id):
        self.run("approvals", "revoke", id)

    def quarantine(self, name):
        self.run("state", name, "quarantined", "--reason", "a test")

    def raise_budget(self):
        self.run("budget", "raise", "--hard", "9", "--reason", "a test")

    def audit(self):
        return self.run("audit")


class Python:
    role, channel, token_id = "operator", "python", None

    def __init__(self, host):
        self.host = host

    def call(self, method, *arguments, **options):
        try:
            return getattr(self.host, method)(*arguments, **options)
        except neuron_host.NeuronHostError as error:
            raise Refused(error.error_class) from error

    def invoke(self, name, given, **options):
        return checked(self.call("invoke", name, given, sender=SENDER, **options).to_dict())

    def dry_run(self, name, given):
        return self.invoke(name, given, dry_run=True)

    def pending(self):
        return self.call("pending")

    def review(self, id):
        return self.call("review", id)

    def approve(self, id, sender):
        return checked(self.call("approve", id, sender=sender).to_dict())

    def undo(self, id, sender):
        return {"restored": self.call("undo", id, sender=sender)}

    def quarantine(self, name):
        self.call("set_state", name, "quarantined", "a test")


class WebClient:
    def __init__(self, url, headers):
        self.http = httpx2.Client(base_url=url, headers=headers, timeout=TIMEOUT_S, trust_env=False)

    def get(self, path, **query):
        return checked(self.http.get(path, params=query).json())

    def post(self, path, body):
        return checked(self.http.post(path, json=body).json())


class TokenClient(WebClient):
    def __init__(self, world, url, role):
        made = world.run("token", "create", "--sender", SENDER, "--role", role)
        super().__init__(url, {"Authorization": f"Bearer {made['token']}"})
        self.role, self.token_id = role, made["id"]


class Http(TokenClient):
    """A request cannot name a sender: the token says whose proposals and calls are meant."""

    channel = "http"

    def invoke(self, name, given):
        return self.post(f"/v1/neurons/{name}/invoke", given)

    def dry_run(self, name, given):
        return self.post(f"/v1/neurons/{name}/invoke?dry_run=true", given)

    def create(self, manifest, source, tests):
        files = {"manifest.yaml": manifest, "body.py": source, "birth.yaml": tests}
        return self.post("/v1/neurons", {"files": files})

    def describe(self, name):
        return self.get(f"/v1/neurons/{name}")["manifest"]

    def search(self, words):
        return names(self.get("/v1/neurons", q=words))

    def pending(self):
        return self.get("/v1/proposals")

    def progress(self, id):
        return self.get(f"/v1/proposals/{id}")

    def review(self, id):
        return self.get(f"/v1/proposals/{id}/review")

    def approve(self, id, sender):
        return self.post(f"/v1/proposals/{id}/answer", {"answer": "once"})["outcome"]

    def undo(self, id, sender):
        return self.post(f"/v1/invocations/{id}/undo", {})


class McpTools:
    channel = "mcp"

    def tool(self, tool, /, **arguments):
        message = request("tools/call", name=tool, arguments=arguments, _meta=meta())
        return checked(self.exchange(message)["result"]["structuredContent"])

    def invoke(self, name, given):
        return self.tool("invoke_neuron", name=name, input=given)

    def create(self, manifest, source, tests):
        return self.tool("create_neuron", manifest=manifest, source=source, tests=tests)

    def describe(self, name):
        return self.tool("describe_neuron", name=name)["value"]

    def search(self, words):
        return names(self.tool("search_neurons", query=words)["value"]["neurons"])

    def progress(self, id):
        return self.tool("proposal_outcome", id=id)["value"]


class McpOverHttp(McpTools, TokenClient):
    def exchange(self, message):
        headers = {
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": CURRENT,
            "Mcp-Method": message["method"],
            "Mcp-Name": message["params"]["name"],
        }
        return self.http.post("/mcp", json=message, headers=headers).json()


class McpOverStdio(McpTools):
    role, token_id = "agent", None

    def __init__(self, raw):
        self.exchange = raw.ask


class Console(WebClient):
    channel, token_id = "console", None

    def __init__(self, url, link, role):
        super().__init__(f"{url}/console/api", {})
        location = self.http.get(link).headers["location"]
        self.http.headers["x-console-key"] = location.removeprefix("/#key=")
        self.role = role

    def pending(self):
        return self.get("pulse")["pending"]

    def review(self, id):
        return self.get("proposal", id=id)

    def approve(self, id, sender):
        return self.post("answer", {"id": id, "sender": self.naming(sender), "answer": "once"})

    def undo(self, id, sender):
        return self.post("undo", {"invocation_id": id, "sender": self.naming(sender)})

    def naming(self, sender):
        """An approver's page names its own sender, as a token would."""
        return sender if self.role == "operator" else SENDER

    def add_never(self, effect, sender):
        self.post("never/add", {"sender": sender, "effect": effect})

    def revoke_grant(self, id):
        self.post("grants/revoke", {"id": id})

    def quarantine(self, name):
        self.post("neuron/state", {"name": name, "state": "quarantined", "reason": "a test"})

    def raise_budget(self):
        self.post("budget/raise", {"hard": 9, "hours": 1, "reason": "a test"})

    def audit(self):
        return self.get("audit")["rows"]


class OperatorsConsole(Console):
    """Only the operator's console has pages about neurons."""

    def describe(self, name):
        return self.get("neuron", name=name)["manifest"]

    def search(self, words):
        return names(self.get("neurons", search=words)["page"]["rows"])

"""Clients and sample neurons for the MCP tests."""

import json
import queue
import socket
import subprocess
import threading
import time
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

CURRENT = "2026-07-28"
FIXED = [
    "run_code",
    "save_neuron",
    "search_neurons",
    "describe_neuron",
    "invoke_neuron",
    "create_neuron",
    "read_neuron",
    "remove_neuron",
    "undo_call",
    "proposal_outcome",
    "read_result",
]
TIMEOUT_S = 30

ECHO = "async def run(ctx, value=None):\n    return value\n"
READ = """
async def run(ctx, path):
    async with ctx.open(path) as file:
        return {"text": await file.read()}
"""
COPY = """
async def run(ctx, source, target):
    async with ctx.open(source) as old, ctx.open(target, "w") as new:
        await new.write(await old.read())
    return {"copied": True}
"""
SPIN = "async def run(ctx, **input):\n    while True:\n        pass\n"


def takes(*fields):
    """An input schema that requires these strings."""
    properties = {field: {"type": "string"} for field in fields}
    return {"type": "object", "required": list(fields), "properties": properties}


class Connector:
    """Connects the official client over one transport, in one revision."""

    def __init__(self, world, serve, transport, mode):
        self.world, self.mode = world, mode
        self.url = f"{serve().url}/mcp" if transport == "http" else None

    @asynccontextmanager
    async def __call__(self, autonomy="supervised", **options):
        who = ["--autonomy", autonomy]
        options |= {"mode": self.mode, "read_timeout_seconds": TIMEOUT_S}
        if self.url is None:
            command = StdioServerParameters(
                command=self.world.binary, args=["mcp", *who], env=self.world.env
            )
            async with Client(command, **options) as client:
                yield client
        else:
            token = self.world.token("owner", "agent", "--elicitation", *who)
            async with http_client(self.url, token, **options) as client:
                yield client


@asynccontextmanager
async def http_client(url, token, **options):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=TIMEOUT_S, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


def shape(reply):
    """The one result shape, from a failure or from a fixed tool."""
    return json.loads(reply.content[0].text)


def eventually(probe):
    deadline = time.monotonic() + TIMEOUT_S
    while not (found := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def cancellation(id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}


def initialize(revision, **capabilities):
    client = {"name": "raw", "version": "1"}
    return request(
        "initialize", 0, protocolVersion=revision, capabilities=capabilities, clientInfo=client
    )


def meta(**capabilities):
    """What each request carries in the current revision."""
    return {
        "io.modelcontextprotocol/protocolVersion": CURRENT,
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    }


def spawn_on_sockets(world, *arguments):
    """Starts a command as Node does, with a pair of sockets for each stream."""
    (writes, stdin), (reads, stdout) = socket.socketpair(), socket.socketpair()
    with writes, stdin, reads, stdout:
        process = world.spawn(*arguments, stdin=stdin, stdout=stdout)
        process.stdin, process.stdout = writes.makefile("wb"), reads.makefile("rb")
    return process


class RawClient:
    """`neuron mcp`, a line at a time. Whatever it prints must be JSON-RPC."""

    def __init__(self, world, *flags, on_sockets=False):
        if on_sockets:
            self.process = spawn_on_sockets(world, "mcp", *flags)
        else:
            self.process = world.spawn("mcp", *flags, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.lines = queue.Queue()
        self.reader = threading.Thread(target=lambda: [*map(self.lines.put, self.process.stdout)])
        self.reader.start()

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def receive(self):
        message = json.loads(self.lines.get(timeout=TIMEOUT_S))
        assert message["jsonrpc"] == "2.0"
        return message

    def ask(self, message):
        self.send(message)
        return self.receive()

    def open(self, revision="2025-11-25", **capabilities):
        reply = self.ask(initialize(revision, **capabilities))
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return reply["result"]

    def call(self, name, arguments, **params):
        return self.ask(request("tools/call", name=name, arguments=arguments, **params))

    def close(self):
        self.process.stdin.close()
        try:
            return self.process.wait(TIMEOUT_S)
        finally:
            self.process.kill()
            self.reader.join()
            self.process.stdout.close()

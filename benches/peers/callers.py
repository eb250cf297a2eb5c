"""One call through each interface, with as little of the client's own work as possible."""

import itertools
import json
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from .timing import Entrant
from .world import NEURON, World, compact


def through_package(world: World, name: str, arguments: Mapping[str, Any]) -> Entrant:
    invoke = world.host.invoke
    return Entrant(lambda: invoke(name, arguments).value)


def through_command(name: str, arguments: object) -> Entrant:
    run = process([NEURON, "invoke", name, "--input", "-", "--json"], arguments)
    return Entrant(run.call, lambda printed: json.loads(printed).get("value", printed))


def process(command: list[str], arguments: object) -> Entrant:
    """A program that takes JSON on its standard input, and prints JSON."""
    text = compact(arguments)
    return Entrant(
        lambda: subprocess.run(command, input=text, stdout=subprocess.PIPE).stdout, json.loads
    )


class RawMcp:
    """JSON-RPC over a server's standard streams."""

    def __init__(self, server: "subprocess.Popen[bytes]") -> None:
        assert server.stdin and server.stdout
        self.requests, self.replies = server.stdin, server.stdout
        self.ids = itertools.count()
        client = {"name": "benchmark", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        self.ask(b"initialize", compact(hello))
        self.requests.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')

    def ask(self, method: bytes, params: bytes) -> bytes:
        request = b'{"jsonrpc":"2.0","id":%d,"method":"%s","params":%s}\n'
        self.requests.write(request % (next(self.ids), method, params))
        self.requests.flush()
        return self.replies.readline()

    def tool(self, name: str, arguments: object) -> Entrant:
        params = compact({"name": name, "arguments": arguments})
        return Entrant(
            lambda: self.ask(b"tools/call", params),
            lambda reply: json.loads(reply).get("result", {}).get("structuredContent", reply),
        )


@contextmanager
def raw_mcp(command: list[str]) -> Iterator[RawMcp]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield RawMcp(server)


@contextmanager
def raw_mcp_on_sockets(command: list[str]) -> Iterator[RawMcp]:
    """Starts the server as Node does, with a pair of sockets for each stream."""
    (writes, stdin), (reads, stdout) = socket.socketpair(), socket.socketpair()
    with writes, stdin, reads, stdout:
        server = subprocess.Popen(command, stdin=stdin.fileno(), stdout=stdout.fileno())
        server.stdin, server.stdout = writes.makefile("wb"), reads.makefile("rb")
    with server:
        yield RawMcp(server)


@contextmanager
def bare_pipes(arguments: object) -> Iterator[Entrant]:
    """A line through `cat` and back: what any server on standard streams costs."""
    line = compact(arguments) + b"\n"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cat:

        def call() -> bytes:
            assert cat.stdin and cat.stdout
            cat.stdin.write(line)
            cat.stdin.flush()
            return bytes(cat.stdout.readline())

        yield Entrant(call, json.loads)


class RawHttp:
    """HTTP/1.1 on one connection."""

    def __init__(self, connection: socket.socket, address: str, token: str) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection, self.replies = connection, connection.makefile("rb")
        self.headers = f"Host: {address}\r\nAuthorization: Bearer {token}\r\n"

    def ask(self, request: bytes) -> bytes:
        self.connection.sendall(request)
        length = 0
        while line := self.replies.readline().rstrip():
            if line.lower().startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        return self.replies.read(length)

    def neuron(self, name: str, arguments: object) -> Entrant:
        body = compact(arguments)
        head = (
            f"POST /v1/neurons/{name}/invoke HTTP/1.1\r\n{self.headers}"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        request = head.encode() + body
        return Entrant(
            lambda: self.ask(request), lambda reply: json.loads(reply).get("value", reply)
        )


@contextmanager
def raw_http(world: World) -> Iterator[RawHttp]:
    """Starts `neuron serve` on a free loopback port."""
    token = world.command("token", "create", "--sender", "owner", "--role", "agent")["token"]
    command = [NEURON, "serve", "--listen", "127.0.0.1:0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            url = urlsplit(json.loads(server.stdout.readline())["url"])
            with socket.create_connection((url.hostname, url.port)) as connection:
                yield RawHttp(connection, url.netloc, token)
        finally:
            server.terminate()

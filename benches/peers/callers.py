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
from .workloads import Script
from .world import NEURON, World, compact


def through_package(world: World, name: str, arguments: Mapping[str, Any]) -> Entrant:
    invoke = world.host.invoke
    return Entrant(lambda: invoke(name, arguments).value)


def through_command(name: str, arguments: object) -> Entrant:
    run = process([NEURON, "invoke", name, "--input", "-", "--json"], arguments)
    return Entrant(run.call, lambda printed: json.loads(printed).get("value", printed))


def script_through_package(world: World, script: Script) -> Entrant:
    fields = script.fields
    return Entrant(lambda: world.host.exec(**fields), lambda result: result.unwrap()["stdout"])


def script_through_command(script: Script) -> Entrant:
    command = [NEURON, "exec", "-", "--json", "--lang", script.language]
    command += [f"--capability={capability}" for capability in script.capabilities]
    code = script.code.encode()
    return Entrant(
        lambda: subprocess.run(command, input=code, stdout=subprocess.PIPE).stdout,
        lambda printed: stdout_of(json.loads(printed)),
    )


def stdout_of(result: Any) -> object:
    """What a script printed. Any other reply is left whole, to be shown as the wrong answer."""
    return result["value"]["stdout"] if isinstance(result, dict) and result["ok"] else result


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

    def script(self, script: Script) -> Entrant:
        run = self.tool("run_code", script.fields)
        return Entrant(run.call, lambda reply: stdout_of(run.read(reply)))


@contextmanager
def raw_mcp(command: list[str]) -> Iterator[RawMcp]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield RawMcp(server)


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
        return self.post(f"/v1/neurons/{name}/invoke", arguments)

    def script(self, script: Script) -> Entrant:
        run = self.post("/v1/exec", script.fields)
        return Entrant(run.call, lambda reply: stdout_of(json.loads(reply)))

    def post(self, path: str, arguments: object) -> Entrant:
        body = compact(arguments)
        head = (
            f"POST {path} HTTP/1.1\r\n{self.headers}"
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

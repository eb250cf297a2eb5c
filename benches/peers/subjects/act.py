"""MCP over stdio beside ACT, which keeps one instance for all calls and here writes no audit."""

import asyncio
import os
import sys
import time
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path

from mcp import Client, StdioServerParameters

from ..callers import raw_mcp
from ..report import Report
from ..timing import Samples, check, race
from ..world import NEURON, SMALL, World, peer_guest

ACT = str(Path(sys.executable).with_name("act"))
SERVERS = {
    "neuron": [NEURON, "mcp"],
    "ACT": [ACT, "run", "--mcp", "--no-audit", str(peer_guest("wasm32-wasip2", "act"))],
}
ROUNDS, CALLS = 10, 200


def measure(world: World, report: Report) -> None:
    with ExitStack() as stack:
        entrants = {
            name: stack.enter_context(raw_mcp(command)).tool("echo", SMALL)
            for name, command in SERVERS.items()
        }
        compare(report, "raw client", race(entrants, SMALL, ROUNDS, CALLS), at_least=2)
    compare(report, "official client", asyncio.run(with_official_client()), at_least=1)


def compare(report: Report, client: str, results: dict[str, Samples], at_least: float) -> None:
    report.add_timings(client, results)
    ratio = results["ACT"].p50 / results["neuron"].p50
    report.add_ratio(f"{client}, ACT / neuron", ratio, at_least=at_least)


async def with_official_client() -> dict[str, Samples]:
    async with AsyncExitStack() as stack:
        clients = {}
        for name, (program, *arguments) in SERVERS.items():
            server = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
            clients[name] = await stack.enter_async_context(Client(server))
            await clients[name].call_tool("echo", SMALL)
        results = {name: Samples() for name in clients}
        for _ in range(ROUNDS):
            for name, client in clients.items():
                for _ in range(CALLS):
                    started = time.perf_counter_ns()
                    reply = await client.call_tool("echo", SMALL)
                    results[name].add_since(started)
                    check(name, reply.structured_content, SMALL)
        return results

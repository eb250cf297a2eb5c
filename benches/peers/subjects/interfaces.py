"""Echo through every interface, in both languages, with a small input and a large one."""

from ..callers import raw_http, raw_mcp, raw_mcp_on_sockets, through_command, through_package
from ..report import Report
from ..timing import race
from ..world import LARGE, NEURON, SMALL, World, compact

ROUNDS = 5


def measure(world: World, report: Report) -> None:
    server = [NEURON, "mcp"]
    with raw_mcp(server) as mcp, raw_mcp_on_sockets(server) as sockets, raw_http(world) as http:
        for language, name in (("Rust", "echo"), ("Python", "py-echo")):
            for arguments, calls in ((SMALL, 60), (LARGE, 5)):
                entrants = {
                    "Python package": through_package(world, name, arguments),
                    "HTTP": http.neuron(name, arguments),
                    "command": through_command(name, arguments),
                }
                # A model is never given a large value whole.
                if arguments is SMALL:
                    entrants["MCP stdio"] = mcp.tool(name, arguments)
                    entrants["MCP stdio on sockets"] = sockets.tool(name, arguments)
                job = f"{language}, {len(compact(arguments)):,} bytes"
                report.add_timings(job, race(entrants, arguments, ROUNDS, calls))

"""Each kind of work through each interface, with a pause before every call."""

from ..callers import (
    raw_http,
    raw_mcp,
    script_through_command,
    script_through_package,
    through_command,
    through_package,
)
from ..report import Report
from ..rivals import in_new_process
from ..timing import PAUSE_S, race
from ..workloads import Script
from ..world import LARGE, NEURON, SMALL, World, compact

CALL_ROUNDS, SCRIPT_ROUNDS = 15, 5


def measure(world: World, report: Report) -> None:
    scripts = [
        Script.read("python/csv_report.py").sized("small"),
        Script.read("python/csv_report.py").sized("large"),
        Script.read("pandas/monthly_report.py").sized("small"),
        Script.read("files/read_tree.py").working_in(world.data),
        Script.read("javascript/json_records.js").sized("small"),
    ]
    with raw_mcp([NEURON, "mcp"]) as mcp, raw_http(world) as http:
        for name, arguments in (("echo", SMALL), ("py-echo", SMALL), ("py-echo", LARGE)):
            entrants = {
                "Python package": through_package(world, name, arguments),
                "MCP": mcp.tool(name, arguments),
                "HTTP": http.neuron(name, arguments),
                "command": through_command(name, arguments),
            }
            if arguments is LARGE:
                # A model is never given a large value whole.
                del entrants["MCP"]
            job = f"{name}, {len(compact(arguments)):,} bytes"
            report.add_timings(job, race(entrants, arguments, CALL_ROUNDS, 1, PAUSE_S))

        for script in scripts:
            entrants = {
                "Python package": script_through_package(world, script),
                "MCP": mcp.script(script),
                "HTTP": http.script(script),
                "command": script_through_command(script),
            }
            results = race(entrants, in_new_process(script).call(), SCRIPT_ROUNDS, 1, PAUSE_S)
            report.add_timings(script.name, results)

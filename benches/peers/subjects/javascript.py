"""JavaScript beside a Node process, which starts slowly but compiles what it runs."""

from ..callers import script_through_command, script_through_package
from ..report import Report
from ..rivals import in_new_process
from ..timing import race
from ..workloads import SCALES, scripts_in
from ..world import World

ROUNDS = 5


def measure(world: World, report: Report) -> None:
    for script in (it.sized(size) for it in scripts_in("javascript") for size in SCALES):
        entrants = {
            "host.exec": script_through_package(world, script),
            "neuron exec": script_through_command(script),
            "node": (node := in_new_process(script)),
        }
        results = race(entrants, node.call(), ROUNDS, calls=1)
        report.add_timings(script.name, results)
        ratio = results["node"].p50 / results["host.exec"].p50
        report.add_ratio(f"{script.name}, node / host.exec", ratio)

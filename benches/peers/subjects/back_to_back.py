"""Echo with no pause. No agent calls like this, but it shows the fixed cost of a call."""

import eryx

from ..callers import through_package
from ..report import Report
from ..rivals import compiled_by_extism, eryx_echo, in_new_plugin
from ..timing import race
from ..world import SMALL, World, compact

ROUNDS, CALLS = 10, 100


def measure(world: World, report: Report) -> None:
    entrants = {
        "Rust neuron": through_package(world, "echo", SMALL),
        "Extism": in_new_plugin(compiled_by_extism(), "echo", compact(SMALL)),
        "Python neuron": through_package(world, "py-echo", SMALL),
        "Eryx": eryx_echo(eryx.Sandbox(), SMALL),
    }
    results = race(entrants, SMALL, ROUNDS, CALLS)
    report.add_timings("echo", results)
    for peer, ours, goal in (("Extism", "Rust neuron", 6), ("Eryx", "Python neuron", 4)):
        report.add_ratio(f"{peer} / {ours}", results[peer].p50 / results[ours].p50, at_least=goal)

"""Small calls with a pause between them, as an agent makes them. Each finds the processor cold."""

import eryx

from ..callers import through_package
from ..report import Report
from ..rivals import compiled_by_extism, eryx_echo, in_new_plugin
from ..timing import PAUSE_S, Entrant, race
from ..world import SMALL, World, compact

ROUNDS, CALLS = 12, 10


def echoes(world: World) -> dict[str, Entrant]:
    return {
        "Rust neuron": through_package(world, "echo", SMALL),
        "Extism": in_new_plugin(compiled_by_extism(), "echo", compact(SMALL)),
        "Python neuron": through_package(world, "py-echo", SMALL),
        "Eryx": eryx_echo(eryx.Sandbox(), SMALL),
    }


def measure(world: World, report: Report) -> None:
    entrants = {**echoes(world), "JavaScript neuron": through_package(world, "js-echo", SMALL)}
    results = race(entrants, SMALL, ROUNDS, CALLS, PAUSE_S)
    report.add_timings("25 ms apart", results)
    for peer, ours, goal in (("Extism", "Rust neuron", 3), ("Eryx", "Python neuron", 2)):
        ratio = results[peer].p50 / results[ours].p50
        report.add_ratio(f"25 ms apart, {peer} / {ours}", ratio, at_least=goal, is_headline=True)

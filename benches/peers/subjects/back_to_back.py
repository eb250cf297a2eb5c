"""Echo with no pause. No agent calls like this, but it shows the fixed cost of a call."""

from ..report import Report
from ..timing import race
from ..world import SMALL, World
from .spaced import echoes

ROUNDS, CALLS = 10, 100


def measure(world: World, report: Report) -> None:
    results = race(echoes(world), SMALL, ROUNDS, CALLS)
    report.add_timings("echo", results)
    for peer, ours, goal in (("Extism", "Rust neuron", 6), ("Eryx", "Python neuron", 4)):
        report.add_ratio(f"{peer} / {ours}", results[peer].p50 / results[ours].p50, at_least=goal)

"""One process a call: `neuron invoke` beside the system's Python under bubblewrap."""

from ..callers import process, through_command
from ..report import Report
from ..timing import race
from ..world import SMALL, World

ECHO = "import json, sys; json.dump(json.load(sys.stdin), sys.stdout)"
NAMESPACES = [
    *("bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/usr", "/usr"),
    *("--ro-bind-try", "/lib", "/lib", "--ro-bind-try", "/lib64", "/lib64"),
]
PYTHON = ["/usr/bin/python3", "-I", "-S", "-c"]


def measure(world: World, report: Report) -> None:
    entrants = {
        "Rust neuron": through_command("echo", SMALL),
        "Python neuron": through_command("py-echo", SMALL),
        "bubblewrap": process([*NAMESPACES, *PYTHON, ECHO], SMALL),
    }
    results = race(entrants, SMALL, rounds=30, calls=5)
    report.add_timings("one-shot", results)
    rust, python, theirs = (samples.p50 for samples in results.values())
    report.add_ratio("bubblewrap / Rust neuron", theirs / rust, at_least=3)
    report.add_ratio("bubblewrap / Python neuron", theirs / python, at_least=1)

"""One process a call: the `neuron` command beside the system's Python under bubblewrap."""

from ..callers import process, script_through_command, script_through_package, through_command
from ..report import Report
from ..rivals import NAMESPACES, SYSTEM_PYTHON, in_bubblewrap, in_this_process
from ..timing import race
from ..workloads import Script
from ..world import SMALL, World

ECHO = "import json, sys; json.dump(json.load(sys.stdin), sys.stdout)"
TWO_LINES = Script("two lines", "import json\nprint(json.dumps({'sum': sum(range(10))}))")
ROUNDS, CALLS = 10, 4


def measure(world: World, report: Report) -> None:
    for script in (TWO_LINES, Script.read("python/csv_report.py").sized("small")):
        entrants = {
            "neuron exec": script_through_command(script),
            "bubblewrap": in_bubblewrap(script, world.files),
            "host.exec": script_through_package(world, script),
        }
        results = race(entrants, in_this_process(script).call(), ROUNDS, CALLS)
        report.add_timings(script.name, results)
        ratio = results["bubblewrap"].p50 / results["neuron exec"].p50
        report.add_ratio(f"{script.name}, bubblewrap / neuron exec", ratio, at_least=2)

    entrants = {
        "Rust neuron": through_command("echo", SMALL),
        "Python neuron": through_command("py-echo", SMALL),
        "bubblewrap": process([*NAMESPACES, *SYSTEM_PYTHON, ECHO], SMALL),
    }
    results = race(entrants, SMALL, ROUNDS, CALLS)
    report.add_timings("neuron invoke", results)
    rust, python, theirs = (samples.p50 for samples in results.values())
    report.add_ratio("bubblewrap / Rust neuron", theirs / rust, at_least=3)
    report.add_ratio("bubblewrap / Python neuron", theirs / python, at_least=1)

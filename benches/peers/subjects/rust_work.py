"""Long jobs in Rust beside Extism, from Python. The work is the same source on both sides."""

from ..callers import through_package
from ..report import Report
from ..rivals import compiled_by_extism, in_new_plugin
from ..timing import Entrant, race
from ..world import World, compact

PRIMES_BELOW, PRIMES = 1_000_000, 78_498
ROUNDS = 7


def measure(world: World, report: Report) -> None:
    log, total = world.log
    summing = through_package(world, "probe", {"steps": [{"op": "sum_jsonl", "path": str(log)}]})
    with_files = compiled_by_extism(log.parent)
    entrants = {
        "neuron": Entrant(summing.call, lambda values: values[0]["sum"]),
        "Extism": in_new_plugin(with_files, "sum_jsonl", f"/files/{log.name}".encode()),
    }
    compare(report, "summing 50 MB of JSONL", entrants, total)

    step = {"op": "compute", "limit": PRIMES_BELOW}
    counting = through_package(world, "probe", {"steps": [step]})
    entrants = {
        "neuron": Entrant(counting.call, lambda values: values[0]),
        "Extism": in_new_plugin(compiled_by_extism(), "count_primes", compact(PRIMES_BELOW)),
    }
    compare(report, "counting primes", entrants, PRIMES)


def compare(report: Report, job: str, entrants: dict[str, Entrant], expected: float) -> None:
    results = race(entrants, expected, ROUNDS, calls=1)
    report.add_timings(job, results)
    ratio = results["Extism"].p50 / results["neuron"].p50
    report.add_ratio(f"{job}, Extism / neuron", ratio, at_least=1)

"""Rust guests beside Extism, from Python. The work is the same source on both sides."""

import json

from extism.extism import CompiledPlugin, Plugin

from ..callers import through_package
from ..report import Report
from ..timing import PAUSE_S, Entrant, race
from ..world import SMALL, World, compact, peer_guest

TIMEOUT_MS = 20_000
PRIMES_BELOW, PRIMES = 1_000_000, 78_498


def measure(world: World, report: Report) -> None:
    # WASI makes a new plug-in dearer, so only the work that reads a file has it.
    bare = compiled("wasm32-unknown-unknown")
    kept, text = Plugin(bare), compact(SMALL)
    entrants = {
        "neuron": through_package(world, "echo", SMALL),
        "Extism": in_new_plugin(bare, "echo", text),
        "Extism, one plug-in reused": Entrant(lambda: kept.call("echo", text), json.loads),
    }
    echo = race(entrants, SMALL, rounds=30, calls=200)
    report.add_timings("echo", echo)
    ours = echo["neuron"].p50
    report.add_ratio("echo, Extism / neuron", echo["Extism"].p50 / ours, at_least=6)
    report.add_ratio("echo, Extism reused / neuron", echo["Extism, one plug-in reused"].p50 / ours)
    paced = race(entrants, SMALL, rounds=10, calls=10, pause_s=PAUSE_S)
    report.add_timings("5 ms apart", paced)
    report.add_ratio("5 ms apart, Extism / neuron", paced["Extism"].p50 / paced["neuron"].p50)

    log, total = world.log
    with_files = compiled("wasm32-wasip1", {f"ro:{world.files}": "/files"})
    summing = through_package(world, "probe", {"steps": [{"op": "sum_jsonl", "path": str(log)}]})
    entrants = {
        "neuron": Entrant(summing.call, lambda values: values[0]["sum"]),
        "Extism": in_new_plugin(with_files, "sum_jsonl", f"/files/{log.name}".encode()),
    }
    compare(report, "summing 50 MB of JSONL", entrants, total)

    step = {"op": "compute", "limit": PRIMES_BELOW}
    counting = through_package(world, "probe", {"steps": [step]})
    entrants = {
        "neuron": Entrant(counting.call, lambda values: values[0]),
        "Extism": in_new_plugin(bare, "count_primes", compact(PRIMES_BELOW)),
    }
    compare(report, "counting primes", entrants, PRIMES)


def compiled(target: str, paths: dict[str, str] | None = None) -> CompiledPlugin:
    wasm = {"path": str(peer_guest(target, "extism"))}
    manifest = {"wasm": [wasm], "timeout_ms": TIMEOUT_MS, "allowed_paths": paths}
    return CompiledPlugin(manifest, wasi=paths is not None, functions=[])


def in_new_plugin(compiled: CompiledPlugin, function: str, text: bytes) -> Entrant:
    return Entrant(lambda: Plugin(compiled).call(function, text), json.loads)


def compare(report: Report, job: str, entrants: dict[str, Entrant], expected: float) -> None:
    results = race(entrants, expected, rounds=15, calls=1)
    report.add_timings(job, results)
    ratio = results["Extism"].p50 / results["neuron"].p50
    report.add_ratio(f"{job}, Extism / neuron", ratio, at_least=1)

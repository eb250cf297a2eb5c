"""Ordinary Python beside Eryx, which also runs CPython in a fresh WebAssembly instance."""

import re
from statistics import geometric_mean

import eryx

from ..callers import script_through_package
from ..report import Report
from ..rivals import in_eryx, in_this_process
from ..timing import Samples, race
from ..workloads import SCALES, Script, scripts_in
from ..world import World

ROUNDS = {"small": 9, "large": 5}
# Modules that the scripts import only as they run.
IMPORTED_LATE = {"_strptime", "xml.etree.ElementTree", "encodings.cp437"}


def measure(world: World, report: Report) -> None:
    scripts = scripts_in("python")
    # Our snapshot holds the standard library, so Eryx gets one that holds what the scripts import.
    sandbox = eryx.SandboxFactory(imports=imported_by(scripts)).create_sandbox()
    for size in SCALES:
        races = [compare(world, report, sandbox, script, size) for script in scripts]
        ahead = geometric_mean(it["Eryx"].p50 / it["neuron"].p50 for it in races)
        behind = geometric_mean(it["neuron"].p50 / it["native CPython"].p50 for it in races)
        mean = f"{len(scripts)} {size} scripts"
        report.add_ratio(f"{mean}, Eryx / neuron", ahead, at_least=1.5, is_headline=True)
        report.add_ratio(f"{mean}, neuron / native CPython", behind, is_headline=True)


def compare(
    world: World, report: Report, sandbox: eryx.Sandbox, script: Script, size: str
) -> dict[str, Samples]:
    script = script.sized(size)
    entrants = {
        "neuron": script_through_package(world, script),
        "Eryx": in_eryx(sandbox, script),
        "native CPython": (native := in_this_process(script)),
    }
    results = race(entrants, native.call(), ROUNDS[size], calls=1)
    report.add_timings(script.name, results)
    return results


def imported_by(scripts: list[Script]) -> list[str]:
    code = "\n".join(script.code for script in scripts)
    return sorted({*re.findall(r"^(?:import|from) ([\w.]+)", code, re.MULTILINE), *IMPORTED_LATE})

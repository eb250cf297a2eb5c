"""Scripts that work on files, beside this interpreter and the system's Python under bubblewrap."""

import shutil

from ..callers import script_through_command, script_through_package
from ..report import Report
from ..rivals import in_bubblewrap, in_this_process
from ..timing import Entrant, race
from ..workloads import scripts_in
from ..world import World

ROUNDS = 5


def measure(world: World, report: Report) -> None:
    folder = world.data

    def tidied(entrant: Entrant) -> Entrant:
        """Removes what a call wrote, off the clock, so that each finds the same folder."""

        def read(reply: object) -> object:
            shutil.rmtree(folder / "summaries", ignore_errors=True)
            return entrant.read(reply)

        return Entrant(entrant.call, read)

    for script in scripts_in("files"):
        script = script.working_in(folder)
        entrants = {
            "host.exec": tidied(script_through_package(world, script)),
            "neuron exec": tidied(script_through_command(script)),
            "bubblewrap": tidied(in_bubblewrap(script, folder)),
            "native CPython": (native := tidied(in_this_process(script))),
        }
        results = race(entrants, native.read(native.call()), ROUNDS, calls=1)
        report.add_timings(script.name, results)
        ratio = results["host.exec"].p50 / results["native CPython"].p50
        report.add_ratio(f"{script.name}, host.exec / native CPython", ratio)

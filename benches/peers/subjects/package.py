"""What the Python package adds to the Rust library's call."""

from .. import rust
from ..callers import through_package
from ..report import Report
from ..timing import Samples, race
from ..world import SMALL, World

ROUNDS, CALLS = 50, 200


def measure(world: World, report: Report) -> None:
    entrant = {"package": through_package(world, "echo", SMALL)}
    package, library = Samples(), Samples()
    with rust.echo_by_turns() as take_turn:
        for _ in range(ROUNDS):
            library.micros += take_turn(CALLS)
            package.micros += race(entrant, SMALL, rounds=1, calls=CALLS)["package"].micros
    report.add_timings("echo", {"Python package": package, "Rust library": library})
    report.add_ratio("Python package / Rust library", package.p50 / library.p50, at_most=1.2)

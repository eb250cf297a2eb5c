"""Timing several ways of doing one job, by turns."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

WARM_UP_CALLS = 3
# Long enough for the processor to go idle, and for Eryx to make its next instance.
PAUSE_S = 0.025


@dataclass(frozen=True)
class Entrant:
    """`call` is timed. `read` turns its reply into the answer, off the clock."""

    call: Callable[[], Any]
    read: Callable[[Any], object] = lambda reply: reply


@dataclass
class Samples:
    micros: list[float] = field(default_factory=list)

    def add_since(self, started_ns: int) -> None:
        self.micros.append((time.perf_counter_ns() - started_ns) / 1000)

    def percentile(self, percent: int) -> float:
        """By nearest rank."""
        return sorted(self.micros)[math.ceil(len(self.micros) * percent / 100) - 1]

    @property
    def p50(self) -> float:
        return self.percentile(50)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.micros)


def check(name: str, answer: object, expected: object) -> None:
    """Ends the run at a wrong answer, so that a fast failure cannot pass for speed."""
    if answer != expected:
        raise SystemExit(f"{name} answered {answer!r:.300}, not {expected!r:.300}")


def race(
    entrants: Mapping[str, Entrant], expected: object, rounds: int, calls: int, pause_s: float = 0
) -> dict[str, Samples]:
    """Gives each entrant `calls` calls a round, so that the machine's drift falls on all."""

    def turn(name: str, count: int, samples: Samples) -> None:
        call, read = entrants[name].call, entrants[name].read
        for _ in range(count):
            if pause_s:
                time.sleep(pause_s)
            started = time.perf_counter_ns()
            reply = call()
            samples.add_since(started)
            check(name, read(reply), expected)

    for name in entrants:
        turn(name, min(calls, WARM_UP_CALLS), Samples())
    results = {name: Samples() for name in entrants}
    for _ in range(rounds):
        for name, samples in results.items():
            turn(name, calls, samples)
    return results

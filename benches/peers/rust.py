"""Running the Rust benchmarks."""

import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .world import ROOT, World

COMMAND = ["cargo", "bench", "--profile=dist", "--quiet", "--workspace", "--bench=speed", "--"]


def run(world: World, *arguments: str) -> dict[str, list[dict[str, Any]]]:
    """Their timings and figures."""
    output = world.root / "rust.json"
    subprocess.run([*COMMAND, *arguments, "--json", output], cwd=ROOT, check=True)
    results: dict[str, list[dict[str, Any]]] = json.loads(output.read_text())
    return results


@contextmanager
def echo_by_turns() -> Iterator[Callable[[int], list[float]]]:
    """Gives a function that has the Rust library make some calls, and returns their times."""
    pipe = subprocess.PIPE
    with subprocess.Popen([*COMMAND, "__turns"], cwd=ROOT, stdin=pipe, stdout=pipe) as library:

        def take_turn(calls: int) -> list[float]:
            assert library.stdin and library.stdout
            library.stdin.write(b"%d\n" % calls)
            library.stdin.flush()
            micros: list[float] = json.loads(library.stdout.readline())
            return micros

        yield take_turn

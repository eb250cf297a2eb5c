"""Running the Rust benchmarks."""

import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .world import BUILD, ROOT, World


def program() -> Path:
    """The one that Cargo built last."""
    built = [path for path in BUILD.glob("deps/speed-*") if not path.suffix]
    if not built:
        raise SystemExit(f"{BUILD} has no benchmarks: build it with `--bench speed`")
    return max(built, key=lambda path: path.stat().st_mtime)


def run(world: World, *arguments: str) -> dict[str, list[dict[str, Any]]]:
    """Their timings and figures."""
    output = world.root / "rust.json"
    subprocess.run([program(), *arguments, "--json", output], cwd=ROOT, check=True)
    results: dict[str, list[dict[str, Any]]] = json.loads(output.read_text())
    return results


@contextmanager
def echo_by_turns() -> Iterator[Callable[[int], list[float]]]:
    """Gives a function that has the Rust library make some calls, and returns their times."""
    pipe = subprocess.PIPE
    with subprocess.Popen([program(), "__turns"], cwd=ROOT, stdin=pipe, stdout=pipe) as library:

        def take_turn(calls: int) -> list[float]:
            assert library.stdin and library.stdout
            library.stdin.write(b"%d\n" % calls)
            library.stdin.flush()
            micros: list[float] = json.loads(library.stdout.readline())
            return micros

        yield take_turn

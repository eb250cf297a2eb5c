"""Ordinary scripts, unchanged, beside this interpreter and the system's Python under bubblewrap."""

import contextlib
import io
import json
import os
import sqlite3
import subprocess
from pathlib import Path

from ..report import Report
from ..timing import Entrant, race
from ..world import NEURON, World
from .bubblewrap import NAMESPACES, PYTHON

SMALL_FILES = 5000
ROWS = 100_000

HELLO = "import json\nprint(json.dumps({'sum': sum(range(10))}))"
WALK = """
import os
total = 0
for folder, _, names in os.walk({data!r}):
    for name in names:
        with open(os.path.join(folder, name), encoding="utf-8") as file:
            total += len(file.read())
print(total)
"""
QUERY = """
import sqlite3
database = sqlite3.connect({data!r} + "/sales.db")
print(database.execute("SELECT region, sum(cents) FROM sales GROUP BY 1 ORDER BY 1").fetchall())
database.close()
"""


def measure(world: World, report: Report) -> None:
    tree, sales = make_tree(world.files / "tree"), make_database(world.files / "sales")
    compare(world, report, "a two-line script", HELLO, sales)
    compare(world, report, "a SQLite report", QUERY.format(data=str(sales)), sales)
    cost = compare(world, report, "walking 5,000 files", WALK.format(data=str(tree)), tree)
    report.add_ratio("walking 5,000 files: host.exec / native CPython", cost, at_most=2)


def compare(world: World, report: Report, job: str, code: str, data: Path) -> float:
    """Returns the time of `host.exec` over that of native CPython."""
    capability = f"fs-read:{data}"
    script = world.root / "job.py"
    script.write_text(code)
    entrants = {
        "host.exec": Entrant(
            lambda: world.host.exec(code, capabilities=[capability]),
            lambda result: result.unwrap()["stdout"],
        ),
        "native CPython": Entrant(lambda: run_here(code)),
        "neuron exec": Entrant(
            lambda: printed([NEURON, "exec", "--json", "--capability", capability, str(script)]),
            lambda reply: json.loads(reply)["value"]["stdout"],
        ),
        "bubblewrap": Entrant(
            lambda: printed([*NAMESPACES, "--ro-bind", str(data), str(data), *PYTHON, code])
        ),
    }
    results = race(entrants, run_here(code), rounds=20, calls=1)
    report.add_timings(job, results)
    package, native, command, bubblewrap = (samples.p50 for samples in results.values())
    report.add_ratio(f"{job}: bubblewrap / host.exec", bubblewrap / package, at_least=2)
    report.add_ratio(f"{job}: bubblewrap / neuron exec", bubblewrap / command, at_least=2)
    return package / native


def run_here(code: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, {})
    return output.getvalue()


def printed(command: list[str]) -> str:
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)


def make_tree(root: Path) -> Path:
    for number in range(SMALL_FILES):
        folder = root / f"folder-{number % 50}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"note-{number}.txt").write_text("a line of text.\n" * 64)
    os.sync()
    return root


def make_database(folder: Path) -> Path:
    folder.mkdir()
    rows = ((f"region {number % 12}", number % 997) for number in range(ROWS))
    with contextlib.closing(sqlite3.connect(folder / "sales.db")) as database, database:
        database.execute("CREATE TABLE sales (region TEXT, cents INTEGER)")
        database.executemany("INSERT INTO sales VALUES (?, ?)", rows)
    return folder

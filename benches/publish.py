"""Puts a run's figures into docs/performance.md: `python3 benches/publish.py RESULTS_DIRECTORY`.

A comment such as `<!-- times: pandas -->` names the kind of the table below it, and the subjects
that fill it. After a `|` may come text that each row's name must hold. A table whose subjects
were not all measured is left as it is.
"""

import json
import re
import shutil
import sys
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parents[1] / "docs"
TABLE = re.compile(r"(<!-- (\w+): ([^|\n]+?)(?: \| (.+))? -->\n\n)(?:\|.*\n)+")

Entries = list[dict[str, Any]]
Rows = list[list[str]]


def times(timings: Entries) -> Rows:
    """A row for each job, and the median of each way to do it."""
    medians: dict[str, dict[str, str]] = {}
    for timing in timings:
        job, _, way = timing["name"].rpartition(", ")
        medians.setdefault(job, {})[way] = duration(timing["p50_us"])
    ways = list(dict.fromkeys(way for row in medians.values() for way in row))
    rows = [[job, *(row.get(way, "") for way in ways)] for job, row in medians.items()]
    return [["Job", *ways], *rows]


def percentiles(timings: Entries) -> Rows:
    columns = ("p50_us", "p99_us", "max_us")
    rows = [[timing["name"], *(duration(timing[it]) for it in columns)] for timing in timings]
    return [["Case", "Median", "99th percentile", "Worst"], *rows]


def figures(entries: Entries) -> Rows:
    rows = [[it["name"], f"{rounded(it['value'])} {it['unit']}".strip(" x")] for it in entries]
    return [["Measure", "Figure"], *rows]


KINDS = {"times": times, "percentiles": percentiles, "figures": figures}


def duration(micros: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if micros >= size:
            return f"{rounded(micros / size)} {unit}"
    return f"{rounded(micros)} µs"


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def filled(table: re.Match[str], results: dict[str, Entries]) -> str:
    comment, kind, names, wanted = table.groups("")
    subjects = names.split()
    entries = results["figures" if kind == "figures" else "timings"]
    if not set(subjects) <= {entry["subject"] for entry in entries}:
        print(f"not measured: {comment.strip()}")
        return table[0]
    chosen = [it for it in entries if it["subject"] in subjects and wanted in it["name"]]
    head, *rows = KINDS[kind](chosen)
    lines = [f"| {' | '.join(row)} |\n" for row in (head, *rows)]
    return "".join([comment, lines[0], "|---" * len(head) + "|\n", *lines[1:]])


def main() -> None:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    directory, page = Path(sys.argv[1]), DOCS / "performance.md"
    results = json.loads((directory / "results.json").read_text())
    text = TABLE.sub(lambda table: filled(table, results), page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")
    if (plot := directory / "performance.png").exists():
        shutil.copy(plot, DOCS / "images")


main()

"""Plots of one run's figures."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .report import Report

OURS, THEIRS, MUTED = "#1f6feb", "#9aa4b1", "#57606a"

# The subject and job of each panel, its title, and the entrants with any other name for them.
PANELS = [
    ("spaced", "25 ms apart", "A small call in Rust", {"Rust neuron": "", "Extism": ""}),
    ("spaced", "25 ms apart", "A small call in Python", {"Python neuron": "", "Eryx": ""}),
    (
        "python-scripts",
        "csv report, large",
        "Totalling 30,000 rows of CSV",
        {"neuron": "neuron-host", "Eryx": "", "native CPython": "CPython, no sandbox"},
    ),
    (
        "pandas",
        "monthly report, small",
        "Importing pandas for a small report",
        {"host.exec": "neuron-host", "neuron exec": "", "native process": "Python process"},
    ),
    (
        "files",
        "read tree",
        "Reading 5,000 files",
        {"host.exec": "neuron-host", "neuron exec": "", "bubblewrap": ""},
    ),
    (
        "javascript-scripts",
        "json records, small",
        "A small script in JavaScript",
        {"host.exec": "neuron-host", "neuron exec": "", "node": "Node process"},
    ),
]


def draw(report: Report, directory: Path) -> None:
    """Draws each plot for which the run has figures."""
    timings = {(timing["subject"], timing["name"]): timing for timing in report.timings}
    panels = []
    for subject, job, title, labels in PANELS:
        rows = [
            (label or entrant, "neuron" in label + entrant, timings[subject, f"{job}, {entrant}"])
            for entrant, label in labels.items()
            if (subject, f"{job}, {entrant}") in timings
        ]
        if rows:
            panels.append((title, rows))
    if panels:
        draw_peers(panels, directory / "performance.png")
    if stops := [timing for timing in report.timings if timing["subject"] == "stops"]:
        draw_stops(stops, directory / "stops.png")


def draw_peers(panels: list[tuple[str, list[tuple[str, bool, Any]]]], path: Path) -> None:
    lines = (len(panels) + 1) // 2
    figure = Figure(figsize=(10, 0.5 + 1.3 * lines), layout="constrained")
    figure.suptitle("Median time of a whole call (shorter is better)", color=MUTED)
    for index, (title, rows) in enumerate(panels, start=1):
        axes = figure.add_subplot(lines, 2, index)
        times = [timing["p50_us"] for *_, timing in rows]
        colours = [OURS if is_ours else THEIRS for _, is_ours, _ in rows]
        bars = axes.barh([label for label, *_ in rows], times, color=colours, height=0.7)
        axes.bar_label(bars, [in_words(time) for time in times], padding=4)
        axes.set(xlim=(0, max(times) * 1.25), xticks=[])
        axes.spines["bottom"].set_visible(False)
        finish(axes, title)
    figure.savefig(path, dpi=120)


def draw_stops(stops: list[dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.add_subplot()
    for percentile, colour in (("p99", THEIRS), ("p50", OURS)):
        late = [stop[f"{percentile}_us"] / 1000 for stop in stops]
        axes.scatter(late, [stop["name"] for stop in stops], color=colour, label=percentile)
    axes.set(xscale="log", xlabel="milliseconds past the deadline")
    axes.legend()
    finish(axes, "Lateness of a stop")
    figure.savefig(path, dpi=120)


def finish(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
    axes.invert_yaxis()
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)


def in_words(micros: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if micros >= size:
            return f"{micros / size:.3g} {unit}"
    return f"{micros:.0f} µs"

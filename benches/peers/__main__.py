"""Runs the chosen subjects, and writes their figures and plots."""

import argparse
import json
import os
import platform
import tempfile
from pathlib import Path

from . import plot, rust
from .report import Report
from .subjects import SUBJECTS
from .world import TARGET, World


def main() -> None:
    parser = argparse.ArgumentParser("benches/run", description="Measures neuron-host and peers.")
    parser.add_argument(
        "subjects",
        nargs="*",
        metavar="SUBJECT",
        help=f"{', '.join(SUBJECTS)}, or a subject of `cargo bench`; by default, the quick ones",
    )
    parser.add_argument("--out", type=Path, default=TARGET / "benches/results", metavar="DIR")
    arguments = parser.parse_args()

    named: list[str] = arguments.subjects
    report = Report()
    (TARGET / "tmp").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=TARGET / "tmp") as scratch:
        world = World(Path(scratch))
        for name, measure in SUBJECTS.items():
            if name in named or not named:
                report.begin(name)
                measure(world, report)
        in_rust = [name for name in named if name not in SUBJECTS]
        if in_rust or not named:
            results = rust.run(world, *in_rust)
            report.timings += results["timings"]
            report.figures += results["figures"]

    machine = {
        "system": platform.platform(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
    }
    everything = {"machine": machine, "timings": report.timings, "figures": report.figures}
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "results.json").write_text(json.dumps(everything, indent=2))
    plot.draw(report, arguments.out)
    print("", *report.headlines, sep="\n")
    print(f"\nfigures and plots are in {arguments.out}")


main()

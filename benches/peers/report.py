"""Figures, printed as they come, in the form that the Rust benchmarks write."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .timing import Samples


@dataclass
class Report:
    timings: list[dict[str, Any]] = field(default_factory=list)
    figures: list[dict[str, Any]] = field(default_factory=list)
    # The ratios that are printed again at the end.
    headlines: list[str] = field(default_factory=list)
    subject: str = ""

    def begin(self, subject: str) -> None:
        print(f"\n{subject:<54}{'p50':>11}{'mean':>11}{'p99':>11}{'max':>11}", flush=True)
        self.subject = subject

    def add_timings(self, job: str, results: Mapping[str, Samples]) -> None:
        for entrant, samples in results.items():
            name = f"{job}, {entrant}"
            columns = {
                "p50_us": samples.p50,
                "mean_us": samples.mean,
                "p99_us": samples.percentile(99),
                "max_us": samples.percentile(100),
            }
            print(f"  {name:<52}{''.join(map(in_columns, columns.values()))}", flush=True)
            about = {"subject": self.subject, "name": name, "samples": len(samples.micros)}
            self.timings.append(about | columns)

    def add_ratio(
        self,
        name: str,
        value: float,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        is_headline: bool = False,
    ) -> None:
        """A goal that is missed fails nothing: machines differ."""
        figure = {"subject": self.subject, "name": name, "value": value, "unit": "x"}
        remark = ""
        if at_least is not None:
            figure["at_least"] = at_least
            remark = f"at least {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
        if at_most is not None:
            figure["at_most"] = at_most
            remark = f"at most {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
        line = f"  {name:<50}{value:>10.2f} x       {remark}".rstrip()
        print(line, flush=True)
        self.figures.append(figure)
        if is_headline:
            self.headlines.append(line)


def in_columns(micros: float) -> str:
    return f"{micros:>8.2f} µs" if micros < 1000 else f"{micros / 1000:>8.2f} ms"

"""Imports the data stack, and does its common work once: much of it is set up on first use."""

import importlib
import io
import os
import pkgutil
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

_MODULES = """
    numpy numpy.random numpy.linalg numpy.fft numpy.ma numpy.polynomial numpy.testing
    pandas pandas.testing pandas.plotting._matplotlib pandas.io.formats.csvs
    pandas.io.formats.excel pandas.io.formats.html pandas.io.formats.string
    matplotlib.pyplot matplotlib.backends.backend_agg matplotlib.backends.backend_svg
    matplotlib.backends.backend_pdf
    PIL.Image PIL.ImageDraw PIL.ImageFilter PIL.ImageFont PIL.ImageOps
    lxml.etree lxml.html
    scipy.cluster.hierarchy scipy.spatial.distance sklearn.datasets sklearn.feature_extraction.text
"""
# Each public part of these is imported too. That is cheaper than a snapshot for each mix of parts.
_WHOLE_PACKAGES = ("scipy", "sklearn")
# These warn of their end, fetch data, switch features on, or are only for the package's own tests.
_LEFT_OUT = frozenset({"conftest", "datasets", "experimental", "externals", "misc", "odr", "tests"})

# CPython specialises an instruction after a few runs, and each call would copy the page it is on.
_TABLE_ROUNDS = 12
_PLOT_ROUNDS = 4

_CSV = "day,city,items,price\n2020-01-01,Rome,1,2.5\n2020-01-02,Oslo,2,\n2020-02-03,Rome,3,4.0\n"


def load() -> None:
    """Leaves the stack imported and warm, with no figure, file or setting of its own."""
    with patch("io.open", _keeping_fonts_in_memory(io.open)), patch.dict(os.environ):
        for name in [*_MODULES.split(), *_public_parts()]:
            importlib.import_module(name)
        numpy, pandas, pyplot = map(sys.modules.get, ("numpy", "pandas", "matplotlib.pyplot"))
        with warnings.catch_warnings(action="ignore"):
            for _ in range(_TABLE_ROUNDS):
                _work_on_tables(numpy, pandas)
            for _ in range(_PLOT_ROUNDS):
                _plot(pandas, pyplot)
            sys.modules["PIL.Image"].init()


def _public_parts() -> Iterator[str]:
    for package in _WHOLE_PACKAGES:
        for part in pkgutil.iter_modules(importlib.import_module(package).__path__):
            if not part.name.startswith("_") and part.name not in _LEFT_OUT:
                yield f"{package}.{part.name}"


def _keeping_fonts_in_memory(open_file: Callable[..., Any]) -> Callable[..., Any]:
    """matplotlib keeps the fonts that it has used open, and no descriptor outlives a snapshot."""

    def open_or_load(file: Any, *args: Any, **kwargs: Any) -> Any:
        opened = open_file(file, *args, **kwargs)
        if not str(file).endswith(".ttf"):
            return opened
        with opened:
            loaded = io.BytesIO(opened.read())
        loaded.name = opened.name
        return loaded

    return open_or_load


def _work_on_tables(numpy: Any, pandas: Any) -> None:
    table = pandas.read_csv(io.StringIO(_CSV), parse_dates=["day"])
    made = pandas.DataFrame({"city": ["Rome", "Oslo", "Rome"], "rank": numpy.arange(3)})
    made.groupby("city")["rank"].sum().to_dict()
    made.groupby("city").mean().reset_index().to_dict("records")
    table.groupby("city").agg(total=("price", "sum"), count=("items", "size"))
    table.merge(made, on="city").sort_values("price").fillna(0).describe()
    table.pivot_table(index="city", columns=table["day"].dt.month, values="items")
    pandas.concat([table, table[table["items"] > 1]])["city"].str.lower().value_counts()
    table.to_csv()
    made.to_json()
    repr(table), repr(table["price"]), repr(numpy.linspace(0, 1, 3))


def _plot(pandas: Any, pyplot: Any) -> None:
    figure, (lines, bars) = pyplot.subplots(1, 2)
    lines.plot([1, 2, 3], [1, 4, 9], "o-", label="line")
    lines.scatter([1, 2], [2, 1])
    lines.hist([1, 2, 2])
    lines.set(title="Title", xlabel="x", ylabel="$10^2$")
    lines.legend()
    pandas.Series([1, 2], ["a", "b"]).plot.bar(ax=bars)
    figure.suptitle("Title", fontweight="bold")
    figure.tight_layout()
    for kind in ("png", "svg"):
        figure.savefig(io.BytesIO(), format=kind)
    pyplot.figure()
    pyplot.plot([1, 2])
    pyplot.savefig(io.BytesIO())
    pyplot.close("all")

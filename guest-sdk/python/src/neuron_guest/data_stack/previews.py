"""Draws what a script shows, with the part of its quotas that it can spare.

Without a screen Linux draws nothing, so this work must not end a script that would pass there.
"""

import logging
import math
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from wit_world.imports import ctx

from . import results

# A model gains nothing from more pixels than these.
_LONGEST_SIDE = 1600
_MOST_SECONDS = 5.0
# Drawing stops when it has used this fraction of what is left.
_SHARE = 1 / 3

# Compiled code draws an artist's data in one go, so generous estimates of its cost come first.
_SECONDS_AT_LEAST = 0.2
_SECONDS_PER_POINT, _SECONDS_PER_PIXEL = 2e-5, 2e-7
_FUEL_PER_SECOND = 5e9
_BYTES_AT_LEAST = 16 << 20
_BYTES_PER_POINT, _BYTES_PER_PIXEL = 400, 12
# matplotlib resamples an image in several copies of floating-point numbers.
_PIXELS_PER_IMAGE_CELL = 6
# A line that only runs to the right is merged into fewer segments before it is drawn.
_SIMPLIFICATION = 5
# A long line in one piece takes memory for every pixel that it crosses.
_SETTINGS = {"agg.path.chunksize": 1000, "savefig.bbox": None}


class OutOfTimeError(Exception):
    """Drawing has had its share of the time or the fuel."""


class Budget:
    """The time and the fuel that one script's images have taken."""

    def __init__(self) -> None:
        self._seconds = self._fuel = 0.0
        self._left: Any = None

    @contextmanager
    def spending(self) -> Iterator[None]:
        """Counts what happens meanwhile, and keeps its warnings out of the script's output."""
        self._left, level = ctx.quota_remaining(), logging.root.manager.disable
        logging.disable()
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        finally:
            logging.disable(level)
            self._seconds_to_spare()

    def check(self) -> None:
        """Raises if drawing must stop."""
        if self._seconds_to_spare() <= 0:
            raise OutOfTimeError

    def admit(self, points: float, pixels: float) -> None:
        """Raises unless a picture of this size is sure to fit."""
        spare = self._seconds_to_spare()
        if spare < _SECONDS_AT_LEAST:
            raise OutOfTimeError
        seconds = points * _SECONDS_PER_POINT + pixels * _SECONDS_PER_PIXEL
        size = _BYTES_AT_LEAST + points * _BYTES_PER_POINT + pixels * _BYTES_PER_PIXEL
        if seconds > spare or size > self._left.ram_mb * 2**20:
            raise ValueError("it is too large for what is left of the quotas; save it to a file")

    def _seconds_to_spare(self) -> float:
        before, left = self._left, ctx.quota_remaining()
        self._left = left
        self._seconds += before.cpu_time_s - left.cpu_time_s
        most = min(_MOST_SECONDS, _SHARE * min(left.cpu_time_s, left.wall_time_s))
        if left.fuel is None:
            return float(most - self._seconds)
        self._fuel += before.fuel - left.fuel
        return float(
            min(most - self._seconds, (_SHARE * left.fuel - self._fuel) / _FUEL_PER_SECOND)
        )


def of_image(image: Any, budget: Budget) -> bytes:
    """A Pillow image's file, at a size that suits a screen."""
    budget.admit(0, image.width * image.height)
    smaller = image.copy()
    smaller.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return results.encode(smaller)


def of_figure(figure: Any, budget: Budget) -> bytes:
    """A matplotlib figure's file, at a size that suits a screen."""
    inches = figure.get_size_inches().tolist()
    dpi = min(figure.dpi, _LONGEST_SIDE / max(inches))
    points, cells = _data_in(figure)
    budget.admit(points, math.prod(inches) * dpi**2 + cells * _PIXELS_PER_IMAGE_CELL)

    renderer = sys.modules["matplotlib.backends.backend_agg"].RendererAgg
    with (
        sys.modules["matplotlib"].rc_context(_SETTINGS),
        # Each artist calls this as it begins to draw.
        patch.object(renderer, "open_group", lambda *args, **kwargs: budget.check()),
    ):
        return results.render(figure, dpi=dpi)


def _data_in(figure: Any) -> tuple[int, int]:
    """How many points its lines and collections have, and how many cells its images."""
    points = cells = 0
    for axes in figure.axes:
        points += sum(map(_points_drawn_for, axes.lines))
        for each in axes.collections:
            if results.is_a(each, "matplotlib.collections", "QuadMesh"):
                points += each.get_coordinates().size // 2
            else:
                points += len(each.get_offsets()) + sum(map(len, each.get_paths()))
        cells += sum(math.prod(image.get_size()) for image in axes.images)
    return points, cells + sum(math.prod(image.get_size()) for image in figure.images)


def _points_drawn_for(line: Any) -> int:
    across = line.get_xydata()[:, 0]
    is_simplified = line.get_marker() == "None" and (across[1:] >= across[:-1]).all()
    return len(across) // (_SIMPLIFICATION if is_simplified else 1)

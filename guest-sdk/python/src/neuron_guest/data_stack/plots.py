"""Fits matplotlib to a sandbox with no system fonts, and no home that it may write."""

import functools
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from . import screen

# The settings under which a figure is saved just as it is shown.
_PLAIN_SAVING = {
    "bbox": None,
    "dpi": "figure",
    "edgecolor": "auto",
    "facecolor": "auto",
    "transparent": False,
}


@contextmanager
def fit_matplotlib(matplotlib: Any) -> Iterator[None]:
    """Has it take a directory of its own data for the user's settings and cache."""
    directory = Path(matplotlib.__file__).parent / "mpl-data" / "fonts"
    with (
        patch.dict(os.environ, MPLCONFIGDIR=str(directory), MPLBACKEND="agg"),
        patch.object(os, "access", lambda *args: True),
        patch.object(Path, "mkdir", lambda *args, **kwargs: None),
    ):
        yield
        matplotlib.get_configdir()
        matplotlib.get_cachedir()


@contextmanager
def fit_fonts(font_manager: Any) -> Iterator[None]:
    """It lists its own fonts, without a thread to say that this is slow, and saves no list."""
    with (
        patch.dict(os.environ, MPL_IGNORE_SYSTEM_FONTS="1"),
        patch.object(threading, "Timer"),
        patch.object(logging.getLogger(font_manager.__name__), "disabled", True),
    ):
        yield


@contextmanager
def fit_pyplot(pyplot: Any) -> Iterator[None]:
    """`show` returns at once and leaves the figures open, as on Linux without a screen."""
    yield
    manager = sys.modules["matplotlib.backend_bases"].FigureManagerBase
    manager.show = lambda self: screen.show_figure(self.canvas.figure)
    pyplot.savefig = _without_needless_redraw(pyplot)


def _without_needless_redraw(pyplot: Any) -> Callable[..., None]:
    """`pyplot.savefig` ends by drawing the figure again, as it was before the saving.

    That takes a quarter of a small plot's time, and a plain PNG is already that very drawing.
    """
    savefig = pyplot.savefig

    @functools.wraps(savefig)
    def save(fname: Any, **kwargs: Any) -> None:
        figure, settings = pyplot.gcf(), pyplot.rcParams
        suffix = os.path.splitext(fname)[1][1:] if isinstance(fname, (str, Path)) else ""
        if (
            (kwargs.get("format") or suffix or settings["savefig.format"]) == "png"
            and kwargs.keys() <= {"format"}
            and all(settings[f"savefig.{name}"] == it for name, it in _PLAIN_SAVING.items())
            and type(figure.canvas).__name__ == "FigureCanvasAgg"
            and figure.get_layout_engine() is None
            and figure.dpi == figure._original_dpi
        ):
            figure.savefig(fname, **kwargs)
        else:
            savefig(fname, **kwargs)

    return save

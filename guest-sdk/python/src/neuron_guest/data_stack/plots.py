"""Fits matplotlib to a sandbox with no system fonts, and no home that it may write."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from . import screen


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

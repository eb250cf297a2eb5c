"""Stands in for a screen: what a script shows becomes one of its result's images."""

import functools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from wit_world.imports import ctx, system

from .. import importer
from . import results

# Without a screen nothing is drawn, so drawing must not use up the time of a script that works.
_MOST_SECONDS = 5.0

_shown: WeakSet[Any] = WeakSet()
_seconds = 0.0
_is_full = False


@contextmanager
def fit_figure(module: Any) -> Iterator[None]:
    """A figure that was saved is not drawn again at the end, unless it has changed since."""
    yield
    save = module.Figure.savefig

    @functools.wraps(save)
    def savefig(self: Any, *args: Any, **kwargs: Any) -> None:
        save(self, *args, **kwargs)
        self.stale = False

    module.Figure.savefig = savefig


@contextmanager
def fit_image_viewer(module: Any) -> Iterator[None]:
    """For Pillow's `Image.show`."""
    yield
    module.show = _show_image


def _show_image(image: Any, title: str | None = None, **options: Any) -> None:
    _show(lambda: results.preview(image))


def finish(result: object) -> object:
    """Shows a script's last value if it is a picture, and the figures that nobody has seen.

    Returns the value that is left for the result.
    """
    global _seconds, _is_full
    if (figure := results.figure_of(result)) is not None:
        show_figure(figure)
        result = None
    elif results.is_a(result, "PIL.Image", "Image"):
        _show_image(result)
        result = None
    if helpers := sys.modules.get("matplotlib._pylab_helpers"):
        for manager in helpers.Gcf.get_all_fig_managers():
            if manager.canvas.figure.stale:
                show_figure(manager.canvas.figure)
    _seconds, _is_full = 0.0, False
    return result


def show_figure(figure: Any) -> None:
    """Shows a matplotlib figure, unless it is blank or has been shown as it is."""
    is_blank = not (figure.axes or figure.images or figure.texts)
    if not is_blank and (figure.stale or figure not in _shown):
        _show(lambda: results.render(figure))
        _shown.add(figure)
        figure.stale = False


def _show(draw: Callable[[], bytes]) -> None:
    global _seconds, _is_full
    # A neuron's images are those that it returns.
    if _is_full or importer.current is None or importer.current.entry is not None:
        return
    started = time.process_time()
    try:
        _is_full = _seconds > _MOST_SECONDS or not system.show_image(draw())
    except Exception as error:
        ctx.log(ctx.Level.WARNING, f"an image could not be drawn: {error}")
    _seconds += time.process_time() - started
    if _is_full:
        ctx.log(ctx.Level.WARNING, "further images were left out; save them to files")

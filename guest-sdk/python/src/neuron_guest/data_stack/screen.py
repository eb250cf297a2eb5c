"""Stands in for a screen: what a script shows becomes one of its result's images."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from wit_world.imports import ctx, system

from .. import importer
from . import previews, results

_ROOM_FOR_A_WARNING_KB = 8

_shown: WeakSet[Any] = WeakSet()
_budget = previews.Budget()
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
    if not _is_saving_mocked():
        _show(lambda: previews.of_image(image, _budget))


def finish(result: object) -> object:
    """Shows a script's last value if it is a picture, and the figures that nobody has seen.

    Returns the value that is left for the result.
    """
    if (figure := results.figure_of(result)) is not None:
        show_figure(figure)
        result = None
    elif results.is_a(result, "PIL.Image", "Image"):
        _show_image(result)
        result = None
    for figure in _changed_figures():
        show_figure(figure)
    return result


def end_step() -> None:
    """Leaves the next step no drawing to pay for, and the whole of its own allowance for images."""
    global _budget, _is_full
    _budget, _is_full = previews.Budget(), False
    for figure in _changed_figures():
        figure.stale = False
        _shown.discard(figure)


def _changed_figures() -> list[Any]:
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    managers = helpers.Gcf.get_all_fig_managers() if helpers else ()
    return [manager.canvas.figure for manager in managers if manager.canvas.figure.stale]


def show_figure(figure: Any) -> None:
    """Shows a matplotlib figure, unless it is blank or has been shown as it is."""
    is_blank = not (figure.axes or figure.images or figure.texts)
    if not is_blank and not _is_saving_mocked() and (figure.stale or figure not in _shown):
        _show(lambda: previews.of_figure(figure, _budget))
        _shown.add(figure)
        figure.stale = False


def _is_saving_mocked() -> bool:
    """Then nothing could be drawn, and a test may be counting the calls."""
    savers = sys.modules["PIL.Image"].Image.save, sys.modules["matplotlib.image"].imsave
    return any(hasattr(it, "assert_called") for it in savers)


def _show(draw: Callable[[], bytes]) -> None:
    global _is_full
    # A neuron's images are those that it returns.
    if _is_full or importer.current is None or importer.current.entry is not None:
        return
    try:
        with _budget.spending():
            _is_full = not system.show_image(draw())
    except previews.OutOfTimeError:
        _is_full = True
    except Exception as error:
        _warn(f"an image could not be drawn: {error!s:.500}")
    if _is_full:
        _warn("further images were left out; save them to files")


def _warn(message: str) -> None:
    if ctx.quota_remaining().max_stdout_kb > _ROOM_FOR_A_WARNING_KB:
        ctx.log(ctx.Level.WARNING, message)

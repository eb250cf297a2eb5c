"""Compresses the pixels of figures that were left open, which would otherwise fill `ram_mb`."""

import functools
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

_MOST_BYTES = 48 << 20

# The size of each renderer whose pixels are not compressed, oldest first.
_unpacked: WeakKeyDictionary[Any, int] = WeakKeyDictionary()


def _make_room_for(renderer: Any, width: float, height: float) -> None:
    _unpacked.pop(renderer, None)
    size = 4 * int(width) * int(height)
    for oldest in list(_unpacked):
        if sum(_unpacked.values()) + size <= _MOST_BYTES:
            break
        del _unpacked[oldest]
        _pack(oldest)
    _unpacked[renderer] = size


def _pack(renderer: Any) -> None:
    fields = vars(renderer)
    if (compiled := fields.pop("_renderer", None)) is None:
        return
    for name in [name for name, it in fields.items() if getattr(it, "__self__", None) is compiled]:
        del fields[name]
    fields["_packed"] = zlib.compress(memoryview(compiled), 1)


def _unpack_for(renderer: Any, name: str) -> Any:
    """The renderer's `__getattr__`, which Python calls for what `_pack` took away."""
    if (packed := vars(renderer).pop("_packed", None)) is not None:
        _make_room_for(renderer, renderer.width, renderer.height)
        make = sys.modules["matplotlib.backends.backend_agg"]._RendererAgg
        renderer._renderer = make(renderer.width, renderer.height, renderer.dpi)
        memoryview(renderer._renderer).cast("B")[:] = zlib.decompress(packed)
        renderer._update_methods()
    return object.__getattribute__(renderer, name)


@contextmanager
def fit_renderer(module: Any) -> Iterator[None]:
    """A figure keeps its renderer from the first time that it is laid out."""
    yield
    initialize = module.RendererAgg.__init__

    @functools.wraps(initialize)
    def initialize_with_room(self: Any, width: float, height: float, dpi: float) -> None:
        _make_room_for(self, width, height)
        initialize(self, width, height, dpi)

    module.RendererAgg.__init__ = initialize_with_room
    module.RendererAgg.__getattr__ = _unpack_for

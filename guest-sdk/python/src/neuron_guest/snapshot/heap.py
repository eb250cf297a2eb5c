"""Leaves the heap so that a call writes to few pages: each one is copied, then restored."""

import gc

from ..native import marked_record

# Room for a small call to work in without asking the host for memory.
# The sandbox counts this much against `ram_mb` from the start.
_SPARE_BYTES = 1024 * 1024
_LARGEST_GAP_BYTES = 8 * _SPARE_BYTES
_MOST_PLUGS = 400_000

# The lists of freed blocks that the linker puts in front of `malloc`: an entry for each size.
# `link/shortcuts/free_lists.rs` in the toolchain has the layout.
_ENTRY_BYTES, _SIZES = 16, 32
_free_lists = marked_record(b" heap ", _ENTRY_BYTES * (1 + _SIZES))

# Those of each snapshot that this one was built on.
_all_plugs: list[list[object]] = []


def settle() -> None:
    """Hides today's objects from the collector, and makes new ones lie side by side."""
    plugs: list[object] = [None] * _MOST_PLUGS
    _all_plugs.append(plugs)
    gc.collect()
    gc.freeze()
    _plug_holes(plugs)
    spare = bytes(_SPARE_BYTES)
    plugs[-1] = bytes(_LARGEST_GAP_BYTES - _SPARE_BYTES)
    del spare
    # The listed blocks lie all over the heap too, so they are given up.
    _free_lists[_ENTRY_BYTES:] = bytes(_ENTRY_BYTES * _SIZES)


def _plug_holes(plugs: list[object]) -> None:
    """The allocator prefers the gaps that importing left, which lie on thousands of pages."""
    # No gap is this large, so this block lies where the free end of the heap begins.
    end = id(bytes(_LARGEST_GAP_BYTES))
    used = 0
    for size in (65536, 4096, 512, 64, 2, 0):
        while used < _MOST_PLUGS - 1:
            plug = plugs[used] = bytes(size) if size else object()
            used += 1
            if id(plug) >= end:
                break

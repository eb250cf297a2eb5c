"""Clocks that the C library and `logging` would count from a moment during the build."""

import logging
import os
import posix
import time
from time import get_clock_info as _clock_info
from time import monotonic as _monotonic

from ..patching import replace, replace_builtins
from ..threads import scheduler

# Where the host's monotonic clock stands as each call starts.
_START_SECONDS = 2**55 / 1e9


def _processor_seconds() -> float:
    return _monotonic() - _START_SECONDS - scheduler.idle_seconds


def _times() -> posix.times_result:
    return posix.times_result((_processor_seconds(), 0.0, 0.0, 0.0, _monotonic()))


class _FirstRecord:
    """Stands for the time when `logging` was imported, and becomes that of the first record."""

    def __rsub__(self, now: int) -> int:
        replace(logging, _startTime=now)
        return 0


def install() -> None:
    """Replaces the clocks."""
    replace_builtins(
        time,
        get_clock_info=lambda name, /: _clock_info(name.replace("thread_", "process_")),
        **dict.fromkeys(("process_time", "thread_time"), _processor_seconds),
        **dict.fromkeys(
            ("process_time_ns", "thread_time_ns"), lambda: int(_processor_seconds() * 1e9)
        ),
    )
    replace_builtins(posix, os, times=_times)
    replace(logging, _startTime=_FirstRecord())

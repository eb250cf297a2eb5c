"""Clocks that the C library and `logging` would count from a moment during the build."""

import logging
import time
from time import get_clock_info as _clock_info
from time import monotonic as _monotonic

from ..patching import replace, replace_builtins
from ..threads import scheduler


def _processor_seconds() -> float:
    return _monotonic() - scheduler.idle_seconds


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
    replace(logging, _startTime=_FirstRecord())

"""Requests and nested calls that the host works on while the guest does something else."""

import errno
from collections.abc import Callable
from typing import Any, Self

from wit_world.imports import tasks as host

from .system.errors import error
from .threads import scheduler
from .threads.calls import allow_pauses

# The host ends a call that has more than this many.
_MOST_TASKS = 128
_RETRY_SECONDS = 0.005

_open_count = 0


class Task:
    """A task of the host, which is closed at the latest when this is dropped."""

    number: int | None = None

    def __init__(self, start: Callable[..., int], *args: object) -> None:
        global _open_count
        while _open_count == _MOST_TASKS:
            if not scheduler.is_waiting_for_host():
                raise error(errno.EMFILE)
            scheduler.sleep(_RETRY_SECONDS)
        self.number = start(*args)
        _open_count += 1

    def is_ready(self) -> bool:
        """Whether the task's next step would not block."""
        return bool(host.wait([self.number], 0))

    def wait(self, timeout: float | None = None) -> bool:
        """Lets other threads run until the task is ready, and tells whether it is."""
        if timeout is None and not scheduler.others:
            # The step itself can block, since there is nothing else to do.
            return True
        if self.is_ready():
            return True
        scheduler.wait(scheduler.Waiter(), timeout, [self.number or 0])
        return self.is_ready()

    def close(self) -> None:
        """Cancels the task if it is still going on."""
        global _open_count
        if self.number is not None:
            number, self.number = self.number, None
            _open_count -= 1
            host.close(number)

    __del__ = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: Any) -> None:
        self.close()


allow_pauses(Task.__init__, Task.wait)

"""An asyncio event loop that waits for time, for threads and for the host's tasks."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from typing import Any

from wit_world.imports import tasks as host

from .tasks import Task
from .threads import scheduler
from .threads.calls import allow_pauses

# `gather` may start thousands of requests; the rest wait for one of these places.
_MOST_TASKS = 64


class _Selector:
    """Stands in for the loop's selector, with the host's tasks for file descriptors."""

    def __init__(self) -> None:
        self.watched: dict[int, asyncio.Future[None]] = {}
        self.waiter: scheduler.Waiter | None = None

    def select(self, timeout: float | None) -> Collection[int]:
        if timeout != 0 or scheduler.others:
            self.waiter = scheduler.Waiter()
            scheduler.wait(self.waiter, timeout, list(self.watched))
        return host.wait(list(self.watched), 0) if self.watched else ()


class Loop(asyncio.BaseEventLoop):
    """The standard loop, less sockets and processes."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = _Selector()
        self.places = asyncio.Semaphore(_MOST_TASKS)

    def _process_events(self, ready: Collection[int]) -> None:
        for number in ready:
            future = self._selector.watched.pop(number)
            if not future.done():
                future.set_result(None)

    def _write_to_self(self) -> None:
        if self._selector.waiter:
            self._selector.waiter.wake()

    async def until_ready(self, number: int) -> None:
        """Lets other coroutines run until a task of the host is ready."""
        future = self._selector.watched[number] = self.create_future()
        try:
            await future
        finally:
            self._selector.watched.pop(number, None)


allow_pauses(_Selector.select)
_loop = Loop()


def _running() -> Loop | None:
    running = asyncio.events._get_running_loop()
    return running if isinstance(running, Loop) else None


def can_overlap() -> bool:
    """Whether anything else could run while a request or a nested call is under way."""
    return bool(scheduler.others or _running())


@contextlib.asynccontextmanager
async def started(start: Callable[..., int], *args: object) -> AsyncIterator[Task]:
    """Starts a task of the host when there is room for it, and closes it in the end."""
    loop = _running()
    async with loop.places if loop else contextlib.nullcontext():
        with Task(start, *args) as task:
            yield task


async def ready(task: Task) -> None:
    """Waits until the task's next step would not block."""
    if (loop := _running()) is None:
        task.wait()
    elif task.number is not None and not task.is_ready():
        await loop.until_ready(task.number)


def drive(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Runs a coroutine that has no use for asyncio: without a loop, `ctx` never suspends."""
    try:
        while True:
            coroutine.send(None)
    except StopIteration as stop:
        return stop.value


def drive_in_loop(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """As `asyncio.run`, on the loop that the snapshot already holds."""
    task = _loop.create_task(coroutine)
    try:
        return _loop.run_until_complete(task)
    except scheduler.Deadlock:
        if task.done():
            raise
    finally:
        _cancel_the_rest()
    # Cancelling the task has shown where it was waiting.
    try:
        task.result()
    except asyncio.CancelledError as cancelled:
        waiting_at = cancelled.__traceback__
    else:
        waiting_at = None
    message = "deadlock: every task waits for something that no task will do"
    raise RuntimeError(message).with_traceback(waiting_at)


def _cancel_the_rest() -> None:
    if tasks := asyncio.all_tasks(_loop):
        for task in tasks:
            task.cancel()
        _loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))

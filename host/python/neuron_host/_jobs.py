"""Waits for the host's jobs, blocking or on an event loop, and serves their tools meanwhile."""

import asyncio
import atexit
import itertools
import os
import sys
import threading
import weakref
from collections.abc import Callable

from . import _native
from ._result import CallResult
from ._tools import ToolRunner

# Python runs signal handlers only on the main thread, and only between calls into Rust.
_SIGNAL_CHECK_MS = 25
# A short job ends without waiting, so a task that runs one after another must still take turns.
_JOBS_PER_TURN = 32

atexit.register(_native.cancel_all)
os.register_at_fork(after_in_child=_native.note_fork)


class Jobs:
    """Runs the jobs of one host. However the wait ends, the job is over when it does."""

    def __init__(self, background: _native.BackgroundUses) -> None:
        self._background = background
        # Whoever takes it starts the one thread that serves them.
        self._serving_background = threading.Lock()
        self._functions: dict[int, Callable[..., object]] = {}
        self._turn_is_over = itertools.cycle([False] * (_JOBS_PER_TURN - 1) + [True])

    def add_function(self, function: Callable[..., object]) -> int:
        """Keeps a tool's function for good, and returns the key by which jobs ask for it."""
        self._functions[id(function)] = function
        return id(function)

    def run(self, job: _native.Job) -> CallResult:
        try:
            return self._finish(job.poll() or self._keep_waiting(job))
        except BaseException as interruption:
            _interrupt(job, interruption)
            raise

    async def arun(self, job: _native.Job) -> CallResult:
        if next(self._turn_is_over):
            await asyncio.sleep(0)
        try:
            return self._finish(job.poll() or await self._hand_over(job))
        except BaseException as interruption:
            _interrupt(job, interruption)
            raise

    def _finish(self, raw: _native.RawResult) -> CallResult:
        result = CallResult(raw)
        # A call that waits for a person goes on without its job, and may still use tools.
        if self._functions and result.proposal and self._serving_background.acquire(blocking=False):
            threading.Thread(
                target=self._serve_background, name="neuron-background", daemon=True
            ).start()
        return result

    def _serve_background(self) -> None:
        while self.run(self._background.arrival()).ok:
            threading.Thread(target=self.run, args=[self._background.serve()], daemon=True).start()

    def _keep_waiting(self, job: _native.Job) -> _native.RawResult:
        is_main = threading.current_thread() is threading.main_thread()
        tools = ToolRunner(self._functions, None)
        try:
            while True:
                tools.serve(job)
                if result := job.wait(_SIGNAL_CHECK_MS if is_main else None):
                    return result
        except BaseException:
            job.cancel()
            raise
        finally:
            tools.stop()

    async def _hand_over(self, job: _native.Job) -> _native.RawResult:
        loop = asyncio.get_running_loop()
        listener = _listeners.get(loop) or _listeners.setdefault(loop, _Listener(loop))
        tools = ToolRunner(self._functions, loop)
        try:
            job.spawn(listener.waker)
            while True:
                listener.waiting[job.id] = news = loop.create_future()
                await news
                if result := job.collect():
                    return result
                tools.serve(job)
        except BaseException:
            # Before its tool, whose failure the guest would otherwise see and act on.
            job.cancel()
            raise
        finally:
            listener.waiting.pop(job.id, None)
            tools.stop()


def _interrupt(job: _native.Job, interruption: BaseException) -> None:
    """Stops a job. If that comes too late, the exception carries the job's result."""
    job.cancel()
    raw = job.collect()
    if raw is None:
        return
    result = CallResult(raw)
    if result.error is None or result.error.error_class != "cancelled":
        vars(interruption)["neuron_result"] = result
        if sys.version_info >= (3, 11):
            interruption.add_note(
                f"the host's work had gone too far to stop, and ended as `{result.outcome}`: "
                "see this exception's `neuron_result`"
            )


class _Listener:
    """Wakes the tasks of one loop whose jobs have news."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.waker = _native.LoopWaker()
        self.waiting: dict[int, asyncio.Future[None]] = {}
        loop.add_reader(self.waker.fileno(), self._wake)

    def _wake(self) -> None:
        for job in self.waker.take():
            news = self.waiting.get(job)
            if news and not news.done():
                news.set_result(None)


_listeners: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Listener]
_listeners = weakref.WeakKeyDictionary()

"""Takes turns between threads, and waits for the host when none can run.

The main thread never pauses: while it waits, it runs the others on top of its own stack. So does
any thread that has to wait where it cannot pause.
"""

import _thread
import heapq
import itertools
import math
import opcode
import sys
import time
from collections import deque
from collections.abc import Collection
from contextvars import Context
from types import CodeType
from typing import Any, NoReturn, cast

from wit_world.imports import ctx
from wit_world.imports import tasks as host

from .bytecode import Steps, is_slice_over
from .calls import is_the_programs, note_wait, pauses_as

_sleep, _now = time.sleep, time.monotonic

# `sys.monitoring` has six places for tools, and no convention claims this one.
_MONITOR = 4
_FOR_ITER = opcode.opmap["FOR_ITER"]

# A thread that cannot pause may keep another from running. If it sleeps this often meanwhile, and
# for half the time that the call had left, it is taken to be polling for that other thread.
_MOST_SELFISH_WAITS = 20
_CANNOT_PAUSE = (
    "deadlock: a thread waits for another that cannot run until it pauses, and it cannot pause "
    "inside a generator, a property or a callback from C; wait in an ordinary function instead"
)


class Deadlock(RuntimeError):
    """What a thread waits for can never happen."""


class Thread:
    """The scheduler's side of a thread."""

    # The main thread keeps its identity, under which it holds the locks of unfinished imports.
    _idents = itertools.count(_thread.get_ident())

    def __init__(self, steps: Steps | None) -> None:
        self.ident = next(self._idents)
        self.steps = steps
        self.context = Context()
        self.event_loop: object = None
        self.is_paused = False
        self.selfish_waits = 0
        self.selfish_since = 0.0


class Waiter:
    """One wait of the current thread."""

    __slots__ = ("is_over", "tasks", "thread")

    def __init__(self) -> None:
        self.thread = current
        self.is_over = False
        self.tasks: Collection[int] = ()

    def wake(self) -> None:
        """Ends the wait."""
        if self.is_over:
            return
        self.is_over = True
        _on_host.pop(self, None)
        if self.thread.is_paused:
            self.thread.is_paused = False
            _runnable.append(self.thread)


main = current = Thread(None)
# All threads but the main one. Holding a paused generator keeps its `finally` from running.
others: dict[int, Thread] = {}
# How long the call has slept or waited for the host, as far as the scheduler knows.
idle_seconds = 0.0

_runnable: deque[Thread] = deque()
_timers: list[tuple[float, int, Waiter]] = []
_timer_numbers = itertools.count()
_on_host: dict[Waiter, None] = {}
# The waits of the threads that are on the stack, outermost first.
_stacked: list[Waiter] = []
_has_given_up = False
_abandoned: list[Thread] = []


def start(steps: Steps) -> Thread:
    """Adds a thread, which is the first to run when the current one waits."""
    if not others:
        sys.monitoring.set_events(_MONITOR, sys.monitoring.events.JUMP)
    thread = Thread(steps)
    others[thread.ident] = thread
    _runnable.appendleft(thread)
    return thread


def _go_last() -> Steps[None]:
    yield


@pauses_as(_go_last)
def give_way() -> None:
    """Lets the other threads run first, if this one can pause here."""


def _pause(waiter: Waiter, timeout: float | None = None, tasks: Collection[int] = ()) -> Steps:
    _register(waiter, timeout, tasks)
    if not waiter.is_over:
        current.is_paused, current.selfish_waits = True, 0
        yield


@pauses_as(_pause)
def wait(waiter: Waiter, timeout: float | None = None, tasks: Collection[int] = ()) -> None:
    """Runs other threads until `waiter` is woken, `timeout` passes or a host's task is ready."""
    if not others and not tasks and timeout is not None:
        _idle(timeout)
        return
    note_wait()
    _check_selfishness(timeout)
    _register(waiter, timeout, tasks)
    _stacked.append(waiter)
    try:
        while not waiter.is_over:
            _take_turns(waiter)
            if not waiter.is_over or _runnable:
                _poll(block=not (waiter.is_over or _runnable))
    finally:
        _stacked.pop()
        waiter.wake()


def sleep(seconds: float) -> None:
    """As `time.sleep`."""
    if not others:
        _idle(seconds)
        return
    if not 0 <= seconds < math.inf:
        # For its error.
        _sleep(seconds)
    wait(Waiter(), seconds)


def is_waiting_for_host() -> bool:
    """Whether any thread waits for a task of the host."""
    return bool(_on_host)


def _register(waiter: Waiter, timeout: float | None, tasks: Collection[int]) -> None:
    if timeout is not None:
        heapq.heappush(_timers, (_now() + timeout, next(_timer_numbers), waiter))
    if tasks:
        waiter.tasks = tasks
        _on_host[waiter] = None


def _take_turns(waiter: Waiter) -> None:
    """Gives a turn to each thread that can run now, until the wait is over."""
    for _ in range(len(_runnable)):
        if _runnable and not waiter.is_over:
            _resume(_runnable.popleft())


def _resume(thread: Thread) -> None:
    global current
    # asyncio keeps its running loop and task for each real thread. Importing it at the top of
    # this module would import `threading` too early.
    state = cast(Any, sys.modules["_asyncio"])
    loop = state._get_running_loop()
    task = loop and state._swap_current_task(loop, None)
    state._set_running_loop(thread.event_loop)
    previous, current = current, thread
    try:
        has_ended = thread.context.run(next, cast(Steps, thread.steps), True)
    finally:
        current = previous
        thread.event_loop = state._get_running_loop()
        state._set_running_loop(loop)
        if task:
            state._swap_current_task(loop, task)
    if has_ended:
        del others[thread.ident]
        if not others:
            sys.monitoring.set_events(_MONITOR, 0)
    elif not thread.is_paused:
        _runnable.append(thread)


def _poll(block: bool) -> None:
    """Wakes the waiters whose time has come or whose task is ready."""
    while _timers and _timers[0][2].is_over:
        heapq.heappop(_timers)
    if not _timers and not _on_host:
        if not block:
            return
        if any(waiter.is_over for waiter in _stacked):
            _give_up()
        raise Deadlock("deadlock: every thread waits for something that no thread will do")
    timeout = 0.0 if not block else max(_timers[0][0] - _now(), 0) if _timers else None
    if _on_host:
        tasks = list({task: None for waiter in _on_host for task in waiter.tasks})
        ready = set(host.wait(tasks, None if timeout is None else min(int(timeout * 1e9), 2**63)))
        for waiter in [waiter for waiter in _on_host if not ready.isdisjoint(waiter.tasks)]:
            waiter.wake()
    elif timeout:
        _idle(timeout)
    if _timers:
        now = _now()
        while _timers and _timers[0][0] <= now:
            heapq.heappop(_timers)[2].wake()


def _idle(seconds: float) -> None:
    global idle_seconds
    _sleep(seconds)
    idle_seconds += seconds


def _check_selfishness(timeout: float | None) -> None:
    if timeout is None or not any(waiter.is_over for waiter in _stacked):
        return
    current.selfish_waits += 1
    if current.selfish_waits == 1:
        current.selfish_since = _now()
    elif (
        current.selfish_waits > _MOST_SELFISH_WAITS
        and _now() - current.selfish_since > ctx.quota_remaining().wall_time_s
    ):
        _give_up()


def _give_up() -> NoReturn:
    global _has_given_up
    _has_given_up = True
    raise Deadlock(_CANNOT_PAUSE)


def check_outcome() -> None:
    """Raises if a thread was stopped that CPython might have run, since its error only prints."""
    if _has_given_up:
        raise Deadlock(_CANNOT_PAUSE)


def abandon_others() -> None:
    """Ends the other threads where they are, as CPython ends its daemon threads."""
    global _has_given_up
    for thread in others.values():
        # Nothing that it waits for can make it runnable now.
        thread.is_paused = False
        _abandoned.append(thread)
    for waiting in (others, _runnable, _timers, _on_host):
        waiting.clear()
    sys.monitoring.set_events(_MONITOR, 0)
    _has_given_up = False


def _on_jump(code: CodeType, source: int, target: int) -> object:
    """Makes a `while` loop that cannot pause give way, since it may be waiting for a thread."""
    if target > source or not is_the_programs(code) or code.co_code[target] == _FOR_ITER:
        return sys.monitoring.DISABLE
    if is_slice_over in code.co_consts:
        return sys.monitoring.DISABLE
    if is_slice_over():
        wait(Waiter(), 0)
    return None


sys.monitoring.use_tool_id(_MONITOR, "threads")
sys.monitoring.register_callback(_MONITOR, sys.monitoring.events.JUMP, _on_jump)

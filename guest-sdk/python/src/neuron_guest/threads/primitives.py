"""The module `_thread` on the scheduler, so that `threading` and all above it stay as they are."""

import _thread
import functools
import importlib
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable
from typing import Any, cast

from ..patching import replace, replace_builtins
from . import scheduler
from .bytecode import Steps, outcome
from .calls import allow_pauses, steps_of
from .scheduler import Waiter


class Lock:
    """A lock that its waiters get in turn."""

    __slots__ = ("__weakref__", "_is_held", "_waiters")

    def __init__(self) -> None:
        self._is_held = False
        self._waiters: deque[Waiter] | None = None

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        """Takes the lock, and tells whether it could."""
        if timeout != -1:
            _check_timeout(blocking, timeout)
        if not self._is_held:
            self._is_held = True
            return True
        if not blocking or timeout == 0:
            return False
        waiter = Waiter()
        waiters = self._waiters = self._waiters or deque()
        waiters.append(waiter)
        try:
            scheduler.wait(waiter, None if timeout == -1 else timeout)
        finally:
            # `release` hands the lock to a waiter by taking it off the queue.
            if has_failed := waiter in waiters:
                waiters.remove(waiter)
        return not has_failed

    def release(self) -> None:
        """Frees the lock, or hands it to the thread that has waited longest."""
        if not self._is_held:
            raise RuntimeError("release unlocked lock")
        if self._waiters:
            self._waiters.popleft().wake()
        else:
            self._is_held = False

    def locked(self) -> bool:
        """Whether any thread holds the lock."""
        return self._is_held

    __enter__ = acquire

    def __exit__(self, *raised: object) -> None:
        self.release()

    def __reduce__(self) -> str:
        raise TypeError("cannot pickle '_thread.lock' object")

    def __repr__(self) -> str:
        return f"<{'' if self._is_held else 'un'}locked _thread.lock object at {id(self):#x}>"

    def _at_fork_reinit(self) -> None:
        self._is_held, self._waiters = False, None


def _check_timeout(blocking: bool, timeout: float) -> None:
    if not blocking:
        raise ValueError("can't specify a timeout for a non-blocking call")
    if not timeout >= 0:
        raise ValueError("timeout value must be a non-negative number")
    if timeout > _thread.TIMEOUT_MAX:
        raise OverflowError("timeout value is too large")


class Handle:
    """What `threading` joins a thread by."""

    def __init__(self, ident: int = 0) -> None:
        self.ident = ident
        self._is_done = False
        self._waiters: list[Waiter] = []

    def is_done(self) -> bool:
        """Whether the thread has ended."""
        return self._is_done

    def join(self, timeout: float | None = None) -> None:
        """Waits for the thread to end."""
        if not self._is_done:
            self._waiters.append(waiter := Waiter())
            scheduler.wait(waiter, None if timeout is None or timeout < 0 else timeout)

    def _set_done(self) -> None:
        self._is_done = True
        _not_daemons.pop(self, None)
        for waiter in self._waiters:
            waiter.wake()


_not_daemons: dict[Handle, None] = {}
# Whether `threading` has any work to do when the call ends.
were_started = False


def _start(
    function: Callable[[], object], handle: Handle | None = None, daemon: bool = True
) -> Any:
    global were_started
    were_started = True
    handle = handle or Handle()
    handle.ident = scheduler.start(_run(function, handle)).ident
    if not daemon:
        _not_daemons[handle] = None
    return handle


def _start_new_thread(function: Any, args: tuple[Any, ...], kwargs: Any = None) -> int:
    if not callable(function):
        raise TypeError("first arg must be callable")
    if not isinstance(args, tuple):
        raise TypeError("2nd arg must be a tuple")
    return int(_start(functools.partial(function, *args, **kwargs or {})).ident)


def _run(function: Callable[[], object], handle: Handle) -> Steps[None]:
    try:
        outcome((yield from steps_of(function)))
    except SystemExit:
        pass
    except BaseException:
        print(f"Exception ignored in thread started by {function!r}:", file=sys.stderr)
        traceback.print_exc()
    finally:
        handle._set_done()


def join_all() -> None:
    """Waits for every thread that is not a daemon."""
    while _not_daemons:
        next(iter(_not_daemons)).join()


def install() -> None:
    """Must come before `threading` is imported, which copies from `_thread`."""
    replace(Lock, __name__="lock", __qualname__="lock")
    replace(_thread, LockType=Lock, lock=Lock, allocate_lock=Lock, _ThreadHandle=Handle)
    replace_builtins(
        _thread,
        start_joinable_thread=_start,
        start_new_thread=_start_new_thread,
        get_ident=lambda: scheduler.current.ident,
        get_native_id=lambda: scheduler.current.ident,
        _get_main_thread_ident=lambda: scheduler.main.ident,
        _make_thread_handle=Handle,
        _count=lambda: len(scheduler.others),
        _shutdown=join_all,
    )
    replace_builtins(time, sleep=scheduler.sleep)
    allow_pauses(Lock.acquire, Handle.join, scheduler.sleep)

    # These three C classes know only real threads. The standard library has each in Python too.
    threading = importlib.import_module("threading")
    local = importlib.import_module("_threading_local").local
    replace(_thread, _local=local, RLock=vars(threading)["_PyRLock"])
    replace(threading, local=local, _CRLock=None)
    queue = cast(Any, importlib.import_module("queue"))
    queue.SimpleQueue = vars(sys.modules["_queue"])["SimpleQueue"] = queue._PySimpleQueue

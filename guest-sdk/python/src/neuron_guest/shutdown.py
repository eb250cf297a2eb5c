"""What CPython does as it exits. Each step is skipped unless the call has given it work."""

import atexit
import gc
import gzip
import io
import logging
import shelve
import sqlite3
import sys
import threading
import traceback
import weakref
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any, cast

from . import files
from .system import paths
from .threads import primitives, scheduler

# What may still hold data for a file, outermost first, and how to make it let go.
_WRITERS: tuple[tuple[type, str], ...] = (
    (io.TextIOWrapper, "flush"),
    (shelve.Shelf, "close"),
    (zipfile.ZipFile, "close"),
    (gzip.GzipFile, "close"),
    (io.BufferedWriter, "flush"),
    (io.BufferedRandom, "flush"),
    (sqlite3.Connection, "close"),
)

_log_handlers = cast(Any, logging)._handlerList
_own_log_handlers = len(_log_handlers)


def forget_the_build() -> None:
    """Drops the exit functions of the standard library, which `finish` runs only at need."""
    atexit._clear()
    cast(Any, weakref.finalize)._registered_with_atexit = False


def finish(namespace: dict[str, Any], is_script: bool = False) -> None:
    """Joins threads, runs exit functions, and flushes files. It raises if a write is lost."""
    if primitives.were_started:
        cast(Any, threading)._shutdown()
        scheduler.check_outcome()
    if atexit._ncallbacks():
        atexit._run_exitfuncs()
    flush_logs()
    if sys.stdout is not sys.__stdout__ or sys.stderr is not sys.__stderr__:
        flush_standard_streams()
    if is_script or paths.are_in_use:
        # In a cycle, the collector may close a file before it flushes what wraps it.
        gc.disable()
        _release(namespace)
    if paths.are_in_use:
        _flush_writers()
    files.flush_writers()


def flush_logs() -> None:
    """Flushes and closes the program's log handlers."""
    if len(_log_handlers) > _own_log_handlers:
        try:
            logging.shutdown()
        except Exception:
            traceback.print_exc()


def flush_standard_streams() -> None:
    """Flushes what the program may have put in their place."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, ValueError):
            stream.flush()


def _release(namespace: dict[str, Any]) -> None:
    """Drops a module's data. Objects with a `__del__` go first, while it can use the rest."""
    kept = (ModuleType, FunctionType, type)
    names = [name for name, it in namespace.items() if not issubclass(type(it), kept)]
    names = [name for name in names if not str(name).startswith("__")]
    for name in sorted(names, key=lambda name: not _has_finalizer(namespace[name])):
        namespace.pop(name, None)


def _has_finalizer(value: object) -> bool:
    return isinstance(getattr(type(value), "__del__", None), FunctionType)


def _flush_writers() -> None:
    # An instance refers to its class, and the collector does not see the snapshot's objects.
    objects = gc.get_referrers(*(it for kind, _ in _WRITERS for it in family(kind)))
    for kind, method in _WRITERS:
        for writer in objects:
            if issubclass(type(writer), kind):
                # It is closed or detached, or was never opened.
                with suppress(ValueError, AttributeError, sqlite3.ProgrammingError):
                    getattr(writer, method)()


def family(kind: Any) -> Iterator[type]:
    """A class and all its subclasses."""
    yield kind
    for child in kind.__subclasses__():
        yield from family(child)

"""Ends a script whose variables are kept: its threads and its open files end, and nothing else."""

import concurrent.futures.thread
import gc
import importlib
import io
import linecache
import shelve
import sqlite3
import threading
import zipfile
from contextlib import suppress
from typing import Any, cast

from . import files, importer, shutdown
from .system import paths
from .threads import primitives, scheduler

# What may hold a file, outermost first, so that each can still write as it closes.
_HOLDERS = (
    shelve.Shelf,
    io.TextIOWrapper,
    zipfile.ZipFile,
    io.BufferedIOBase,
    io.BufferedReader,
    io.BufferedWriter,
    io.BufferedRandom,
    io.FileIO,
    sqlite3.Connection,
)
_LAST_STANDARD_STREAM = 2
_LIBRARY = "/dev/lib/"


def finish() -> None:
    """As `shutdown.finish`, but the interpreter can go on. It raises if a write is lost."""
    # A later step's traceback may pass through these files.
    for name in importer.sources():
        linecache.cache.pop(name, None)
        linecache.getlines(name)
    # The next step may bring more packages.
    importlib.invalidate_caches()
    try:
        _end_threads()
    finally:
        shutdown.flush_logs()
        shutdown.flush_standard_streams()
        try:
            _close_files()
        finally:
            paths.forget_working_directory()
            files.close_all()


def _end_threads() -> None:
    if not primitives.were_started:
        return
    pools = cast(Any, concurrent.futures.thread)
    try:
        # The workers of a pool that nobody shut down would never end.
        pools._python_exit()
        primitives.join_all()
        scheduler.check_outcome()
    finally:
        pools._shutdown = False
        for thread in cast(Any, threading.enumerate()):
            if thread.ident in scheduler.others:
                thread._os_thread_handle._set_done()
                del cast(Any, threading)._active[thread.ident]
        scheduler.abandon_others()


def _close_files() -> None:
    """Closes each object that holds a file. One that holds only memory stays open."""
    kinds = [kind for holder in _HOLDERS for kind in shutdown.family(holder)]
    objects = gc.get_referrers(*kinds)
    lost = []
    for holder in _HOLDERS:
        for it in objects:
            if issubclass(type(it), holder) and _holds_a_file(it):
                try:
                    it.close()
                except (OSError, sqlite3.Error) as error:
                    lost.append(error)
    if lost:
        raise lost[0]


def _holds_a_file(it: Any) -> bool:
    # It may be closed or detached, or have no descriptor.
    with suppress(Exception):
        if isinstance(it, sqlite3.Connection):
            return any(tuple(row)[2] for row in sqlite3.Cursor(it).execute("PRAGMA database_list"))
        stream: Any = it.fp if isinstance(it, zipfile.ZipFile) else it
        if isinstance(it, shelve.Shelf):
            return True
        number = stream.fileno()
        # Matplotlib, for one, keeps its fonts open. A package's own files need no capability.
        return number > _LAST_STANDARD_STREAM and not _is_a_packages(number)
    return False


def _is_a_packages(descriptor: int) -> bool:
    with suppress(OSError):
        return paths.of_descriptor(descriptor).startswith(_LIBRARY)
    return False

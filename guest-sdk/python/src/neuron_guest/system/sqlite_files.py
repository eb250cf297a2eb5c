"""How SQLite opens and locks a database.

It was built to lock by making a directory, and without write-ahead logs. Here the host merges a
log into what SQLite reads, and a commit checks for other processes. So only the connections of
this call need locks, which are kept in memory.
"""

import functools
import sqlite3
from os import urandom
from posixpath import realpath
from sqlite3 import connect as _connect
from typing import Any

from wit_world.imports import system

from ..native import hook, memory, read_string, read_word, write_word
from ..patching import replace
from ..threads import scheduler
from .errors import ask_system

_OPEN_MAIN_DATABASE = 0x100
_NO_LOCK, _SHARED, _RESERVED, _PENDING, _EXCLUSIVE = range(5)
# The field of `unixFile` that points to the database's path, with a suffix.
_LOCK_NAME = 24

# For each database, the lock that each `unixFile` holds on it.
_locks: dict[bytes, dict[int, int]] = {}


@hook("unixFullPathname")
def _resolve(system_layer: int, path: int, size: int, result: int) -> int:
    """SQLite would give up at a refused directory, and the hint should name only the file."""
    resolved = realpath(read_string(path)) + b"\0"
    if len(resolved) > size:
        return sqlite3.SQLITE_CANTOPEN
    memory(result, len(resolved))[:] = resolved
    return sqlite3.SQLITE_OK


@hook("unixOpen")
def _open(system_layer: int, path: int, file: int, flags: int) -> int | None:
    if path and flags & _OPEN_MAIN_DATABASE:
        try:
            ask_system(system.attach_database, read_string(path).decode(), filename=None)
        except OSError, UnicodeDecodeError:
            # SQLite closes a file that failed to open unless its table of methods is null.
            write_word(file, 0)
            return sqlite3.SQLITE_CANTOPEN
    return None


def _holders(file: int) -> dict[int, int]:
    return _locks.setdefault(read_string(read_word(file + _LOCK_NAME)), {})


@hook("dotlockLock")
def _lock(file: int, level: int) -> int:
    holders = _holders(file)
    if holders.get(file, _NO_LOCK) >= level:
        return sqlite3.SQLITE_OK
    others = max((held for other, held in holders.items() if other != file), default=_NO_LOCK)
    if others >= (_PENDING if level == _SHARED else _RESERVED):
        return sqlite3.SQLITE_BUSY
    if level == _EXCLUSIVE and others == _SHARED:
        # New readers now wait, so that the writer's turn comes.
        holders[file] = _PENDING
        return sqlite3.SQLITE_BUSY
    holders[file] = level
    return sqlite3.SQLITE_OK


@hook("dotlockUnlock")
def _unlock(file: int, level: int) -> int:
    holders = _holders(file)
    if kept := min(holders.pop(file, _NO_LOCK), level):
        holders[file] = kept
    return sqlite3.SQLITE_OK


@hook("dotlockCheckReservedLock")
def _is_reserved(file: int, answer: int) -> int:
    write_word(answer, any(held >= _RESERVED for held in _holders(file).values()))
    return sqlite3.SQLITE_OK


@hook("unixSleep")
def _sleep(system_layer: int, microseconds: int) -> int:
    """Lets the thread that holds a lock run while this one waits for it."""
    scheduler.sleep(microseconds / 1e6)
    return microseconds


@hook("unixRandomness")
def _randomness(system_layer: int, size: int, buffer: int) -> int:
    """As it was built, SQLite's `random()` would give the same numbers in every call."""
    memory(buffer, size)[:] = urandom(size)
    return size


@functools.wraps(_connect)
def connect(*args: Any, **kwargs: Any) -> sqlite3.Connection:
    """Keeps large sorts in memory, where they do not count against the write quota."""
    connection: sqlite3.Connection = _connect(*args, **kwargs)
    sqlite3.Connection.executescript(connection, "PRAGMA temp_store = MEMORY")
    return connection


def install() -> None:
    """Replaces `sqlite3.connect`."""
    replace(sqlite3, connect=connect)
    replace(sqlite3.dbapi2, connect=connect)

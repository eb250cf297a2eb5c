"""`dup`, `dup2` and advisory locks, which wasi-libc does not have.

A duplicate is a number that leads to another entry of libc's table. An open `/dev/null` holds its
own entry, so that libc gives the number to nothing else.
"""

import errno
import operator
import os
import posix
from contextlib import suppress
from posix import O_RDONLY as _WASI_READ_ONLY
from posix import close as _close
from posix import fstat as _fstat
from posix import open as _open
from posix import readinto as _readinto
from posix import write as _write
from typing import Any

from ..native import hook
from ..patching import add_module, replace, replace_builtins
from ..threads import scheduler
from .errors import error, raising

_CLOSED = 2**32 - 1
_MOST_DESCRIPTORS = 128

# The entry that a number leads to, where that is not its own. A number is `_CLOSED` while only its
# duplicates keep its entry in the table.
_entries: dict[int, int] = {}


@hook("descriptor_table_get_ref", enabled=False)
def _find(number: int) -> list[int] | None:
    return [_entries[number]] if number in _entries else None


@hook("descriptor_table_remove", enabled=False)
def _remove(number: int) -> int | list[int] | None:
    entry = _entries.get(number, number)
    if entry == _CLOSED:
        return [_CLOSED]
    if number not in _entries and number not in _entries.values():
        return None
    _entries[number] = _CLOSED
    _free_unused_entries()
    return 0


def _free_unused_entries() -> None:
    used = set(_entries.values())
    for number in [it for it, entry in _entries.items() if entry == _CLOSED and it not in used]:
        del _entries[number]
        with suppress(OSError):
            _close(number)
    for each in (_find, _remove):
        each.enable(bool(_entries))


def dup(fd: int, /) -> int:
    """As `os.dup`."""
    _fstat(fd)
    return dup2(fd, _open("/dev/null", _WASI_READ_ONLY))


def dup2(fd: int, fd2: int, inheritable: bool = True) -> int:
    """As `os.dup2`."""
    _fstat(fd)
    if not 0 <= operator.index(fd2) < _MOST_DESCRIPTORS and not _is_open(fd2):
        raise error(errno.EBADF)
    fillers = []
    while fd2 not in _entries and not _is_open(fd2):
        fillers.append(_open("/dev/null", _WASI_READ_ONLY))
    for filler in fillers[:-1]:
        _close(filler)
    _entries[fd2] = _entries.get(fd, fd)
    if _entries[fd2] == fd2:
        del _entries[fd2]
    _free_unused_entries()
    return fd2


def _is_open(number: int) -> bool:
    try:
        _fstat(number)
    except OSError:
        return False
    return True


def _readv(fd: int, buffers: Any, /) -> int:
    return sum(_readinto(fd, buffer) for buffer in buffers)


_LOCK_SH, _LOCK_EX, _LOCK_NB, _LOCK_UN = 1, 2, 4, 8
_LOCK_RETRY_SECONDS = 0.005

# The file and the kind of lock that each descriptor holds.
_locks: dict[int, tuple[int, int]] = {}


def flock(fd: Any, operation: int, /) -> None:
    """As `fcntl.flock`, among the descriptors of this call. A commit checks for other writers."""
    number = fd if isinstance(fd, int) else fd.fileno()
    inode, kind = _fstat(number).st_ino, operation & ~_LOCK_NB
    if kind not in (_LOCK_SH, _LOCK_EX, _LOCK_UN):
        raise error(errno.EINVAL)
    _locks.pop(number, None)
    while kind != _LOCK_UN and _is_locked(inode, kind):
        if operation & _LOCK_NB:
            raise error(errno.EAGAIN)
        scheduler.wait(scheduler.Waiter(), _LOCK_RETRY_SECONDS if scheduler.others else None)
    if kind != _LOCK_UN:
        _locks[number] = inode, kind
        _unlock_on_close.enable()


def _is_locked(inode: int, wanted: int) -> bool:
    return any(file == inode and _LOCK_EX in (held, wanted) for file, held in _locks.values())


@hook("close", enabled=False)
def _unlock_on_close(number: int) -> None:
    _locks.pop(number, None)


def _lockf(fd: Any, cmd: int, len: int = 0, start: int = 0, whence: int = 0, /) -> None:
    """A process never conflicts with its own record locks."""
    _fstat(fd if isinstance(fd, int) else fd.fileno())


def install() -> None:
    """Adds the functions to `os`."""
    replace_builtins(
        posix,
        os,
        dup=dup,
        dup2=dup2,
        readv=_readv,
        writev=lambda fd, buffers, /: _write(fd, b"".join(buffers)),
        sync=lambda: None,
    )


def add_fcntl() -> None:
    """Must come after the standard library is imported, which does better without the module."""
    fcntl = add_module("fcntl")
    replace(fcntl, LOCK_SH=_LOCK_SH, LOCK_EX=_LOCK_EX, LOCK_NB=_LOCK_NB, LOCK_UN=_LOCK_UN)
    replace(fcntl, F_GETFD=1, F_SETFD=2, F_GETFL=3, F_SETFL=4, FD_CLOEXEC=1)
    unavailable = raising("the sandbox has no `fcntl` or `ioctl` calls")
    replace_builtins(fcntl, flock=flock, lockf=_lockf, fcntl=unavailable, ioctl=unavailable)

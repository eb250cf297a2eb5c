"""`os.open` and `os.mkdir` with Linux's flags, and with the modes and `umask` that WASI drops."""

import errno
import operator
import os
import posix
from collections.abc import Callable, Iterator
from os import fsdecode, fsencode, fspath, walk
from posix import close as _close
from posix import listdir as _listdir
from posix import mkdir as _mkdir
from posix import open as _open
from posix import stat as _stat
from typing import Any

from ..native import WithErrno, hook, read_string
from ..patching import replace, replace_builtins
from . import paths
from .errors import c_failure
from .metadata import chmod

_LINUX_FLAGS = {
    "O_RDONLY": 0,
    "O_WRONLY": 0o1,
    "O_RDWR": 0o2,
    "O_ACCMODE": 0o3,
    "O_CREAT": 0o100,
    "O_EXCL": 0o200,
    "O_NOCTTY": 0o400,
    "O_TRUNC": 0o1000,
    "O_APPEND": 0o2000,
    "O_NONBLOCK": 0o4000,
    "O_DSYNC": 0o10000,
    "O_DIRECTORY": 0o200000,
    "O_NOFOLLOW": 0o400000,
    "O_CLOEXEC": 0o2000000,
    "O_SYNC": 0o4010000,
    "O_RSYNC": 0o4010000,
}
_WASI_ACCESS = (posix.O_RDONLY, posix.O_WRONLY, posix.O_RDWR, posix.O_RDWR)
_WASI_FLAGS = {
    _LINUX_FLAGS[name]: getattr(posix, name)
    for name in ("O_CREAT", "O_EXCL", "O_TRUNC", "O_APPEND", "O_DIRECTORY", "O_NOFOLLOW")
}
_ALL_WASI_FLAGS = posix.O_RDWR + sum(_WASI_FLAGS.values())
_CREATE, _EXCLUSIVE = posix.O_CREAT, posix.O_EXCL

# Until a program sets another, new files get the host's own defaults.
_USUAL_UMASK = 0o022
_umask = _USUAL_UMASK


def _open_with_mode(path: Any, flags: int, mode: int, dir_fd: int | None) -> int:
    """`flags` are WASI's."""
    if not flags & _CREATE or (mode in (0o666, 0o644) and _umask == _USUAL_UMASK):
        return _open(path, flags, dir_fd=dir_fd)
    _open_under_umask.enable(False)
    try:
        descriptor = _open(path, flags | _EXCLUSIVE, dir_fd=dir_fd)
    except FileExistsError:
        if flags & _EXCLUSIVE:
            raise
        return _open(path, flags, dir_fd=dir_fd)
    finally:
        _open_under_umask.enable(_umask != _USUAL_UMASK)
    chmod(descriptor, mode & ~_umask)
    return descriptor


@hook("open", enabled=False)
def _open_under_umask(path: int, flags: int) -> int | WithErrno | None:
    """The built-in `open` comes here once a program has set a `umask`."""
    if not flags & _CREATE:
        return None
    try:
        return _open_with_mode(read_string(path), flags, 0o666, None)
    except OSError as raised:
        return c_failure(raised.errno or errno.EIO)


def open(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
    """As `os.open`."""
    flags = operator.index(flags)
    others = sum(wasi for linux, wasi in _WASI_FLAGS.items() if flags & linux)
    # The built-in `open` gives an `opener` WASI's flags, whose access bits Linux does not use.
    access = flags & _ALL_WASI_FLAGS if flags & _WASI_ACCESS[2] else _WASI_ACCESS[flags & 3]
    return _open_with_mode(path, access | others, operator.index(mode), dir_fd)


def mkdir(path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
    """As `os.mkdir`."""
    _mkdir(path, mode, dir_fd=dir_fd)
    if mode not in (0o777, 0o755) or _umask != _USUAL_UMASK:
        chmod(path, mode & 0o1777 & ~_umask, dir_fd=dir_fd)


def umask(mask: int, /) -> int:
    """As `os.umask`."""
    global _umask
    previous, _umask = _umask, operator.index(mask) & 0o777
    _open_under_umask.enable(_umask != _USUAL_UMASK)
    return previous


def listdir(path: Any = None) -> list[Any]:
    """As `os.listdir`, which takes a descriptor too."""
    return _listdir(paths.of_descriptor(path) if isinstance(path, int) else path)


def fwalk(
    top: Any = ".",
    topdown: bool = True,
    onerror: Callable[[OSError], object] | None = None,
    *,
    follow_symlinks: bool = False,
    dir_fd: int | None = None,
) -> Iterator[tuple[Any, list[Any], list[Any], int]]:
    """As `os.fwalk`."""
    spelled = fspath(top)
    start: Any = spelled if dir_fd is None else paths.absolute(spelled, dir_fd)
    start = fsencode(start) if isinstance(spelled, bytes) else fsdecode(start)
    # Unlike `walk`, it raises if it cannot start.
    _stat(start, follow_symlinks=follow_symlinks)
    for path, directories, files in walk(start, topdown, onerror, follow_symlinks):
        descriptor = _open(path, _WASI_ACCESS[0])
        try:
            yield spelled + path[len(start) :], directories, files, descriptor
        finally:
            _close(descriptor)


def install() -> None:
    """Must come before the modules that copy the flags."""
    for module in (posix, os):
        replace(module, **_LINUX_FLAGS)
        for name in ("O_EXEC", "O_SEARCH", "O_TTY_INIT"):
            delattr(module, name)
    os.__all__[:] = [name for name in os.__all__ if hasattr(os, name)]
    replace_builtins(posix, os, open=open, mkdir=mkdir, umask=umask, listdir=listdir)
    replace(os, fwalk=fwalk)
    os.supports_dir_fd.update((os.open, os.mkdir))
    os.supports_fd.add(os.listdir)

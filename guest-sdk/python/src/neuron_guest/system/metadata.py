"""`stat`, `access` and `chmod` with the permission bits and owners that WASI leaves out."""

import errno
import operator
import os
import posix
import struct
from posix import stat as _stat
from typing import Any

from componentize_py_types import Err
from wit_world.imports import c_library, system

from ..native import WithErrno, hook, memory, read_string
from ..patching import replace_builtins
from . import paths
from .environment import USER_ID
from .errors import ask_system, c_failure, error, unwrap

# Two fields of wasi-libc's `struct stat`.
_INODE_AND_OWNER = struct.Struct("<8xQ12xI")
_AT_SYMLINK_NOFOLLOW = 1
# libc turns each path into one that is relative to this descriptor, which is `/`.
_ROOT = 3


def _store(stat: bytes, address: int) -> None:
    memory(address, len(stat))[:] = stat


def _beneath_root(directory: int, path: int) -> bytes:
    if not (name := read_string(path)):
        raise error(errno.ENOENT)
    return name if directory == _ROOT else f"{paths.of_descriptor(directory)[1:]}/".encode() + name


@hook("__wasilibc_nocwd_fstatat")
def _stat_path(directory: int, path: int, result: int, flags: int) -> int | WithErrno:
    """The small interpreter comes here only with a `dir_fd`: see `link/shortcuts/stat.rs`."""
    follow = not flags & _AT_SYMLINK_NOFOLLOW
    try:
        _store(c_library.stat_path(_beneath_root(directory, path), follow), result)
    except Err as failed:
        return WithErrno(unwrap(failed), -1)
    except OSError as raised:
        return c_failure(raised.errno or errno.EIO)
    return 0


@hook("__wasilibc_nocwd_faccessat")
def _access(directory: int, path: int, mode: int) -> int | WithErrno:
    try:
        system.access(f"/{_beneath_root(directory, path).decode()}", mode)
    except Err as failed:
        return c_failure(unwrap(failed).errno)
    except OSError as raised:
        return c_failure(raised.errno or errno.EIO)
    except UnicodeDecodeError:
        return c_failure(errno.EILSEQ)
    return 0


@hook("_pystat_fromstructstat")
def _complete_fstat(module: int, about: int) -> None:
    """C code calls `fstat` too and needs no mode, so this waits until Python is to see one."""
    inode, owner = _INODE_AND_OWNER.unpack(memory(about, _INODE_AND_OWNER.size))
    if inode and not owner:
        _store(c_library.stat_descriptor(inode), about)


def chmod(path: Any, mode: int, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> None:
    """As `os.chmod`."""
    target, permissions = paths.target(path, dir_fd, follow_symlinks), operator.index(mode) & 0o7777
    ask_system(system.set_mode, target, permissions, filename=paths.spelling(path))


def chown(
    path: Any, uid: int, gid: int, *, dir_fd: int | None = None, follow_symlinks: bool = True
) -> None:
    """As `os.chown` for an ordinary user, who cannot give a file away."""
    _stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks)
    if not {operator.index(uid), operator.index(gid)} <= {-1, USER_ID}:
        raise error(errno.EPERM, paths.spelling(path))


def install() -> None:
    """Replaces the functions of `os` that change a file's mode or owner."""
    replace_builtins(
        posix,
        os,
        chmod=chmod,
        fchmod=lambda fd, mode: chmod(operator.index(fd), mode),
        chown=chown,
        fchown=lambda fd, uid, gid: chown(operator.index(fd), uid, gid),
        lchown=lambda path, uid, gid: chown(path, uid, gid, follow_symlinks=False),
    )
    os.supports_fd.update((os.chmod, os.chown))
    os.supports_dir_fd.update((os.chmod, os.chown))
    os.supports_follow_symlinks.add(os.chown)

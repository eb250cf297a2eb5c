"""The working directory, and how the host's `system` interface names a file."""

import errno
import os
import posix
import stat
from os import fsdecode, fspath
from posix import chdir as _chdir
from posix import fstat as _fstat
from posix import getcwd as _getcwd
from posix import stat as _stat
from posixpath import realpath
from typing import Any

from wit_world.imports import system

from ..native import hook
from ..patching import replace_builtins
from .errors import error

# Whether the call has used a path, and whether it has left the caller's directory.
are_in_use = False
has_moved = False


def _enter_working_directory() -> None:
    global are_in_use
    are_in_use = True
    _on_first_path.enable(False)
    _on_first_getcwd.enable(False)
    # The host answers one `stat` of this directory without a capability: libc's, in `chdir`.
    _chdir(system.enter_cwd())


_on_first_path = hook("__wasilibc_find_relpath_alloc")(_enter_working_directory)
_on_first_getcwd = hook("getcwd")(_enter_working_directory)


def forget_working_directory(is_needed_for_paths: bool = True) -> None:
    """Has the next use of the directory ask the host for it again."""
    global are_in_use, has_moved
    are_in_use = has_moved = False
    _on_first_path.enable(is_needed_for_paths)
    _on_first_getcwd.enable()


def of_descriptor(descriptor: int) -> str:
    """The path of an open file or directory."""
    path: str | None = system.path_of(_fstat(descriptor).st_ino)
    if path is None:
        raise error(errno.ENOENT)
    return path


def absolute(path: Any, dir_fd: int | None = None) -> str:
    """`path` from the root, with its links and its `..` left for the host."""
    text = fsdecode(path)
    if "\0" in text:
        raise ValueError("embedded null byte")
    if not text:
        raise error(errno.ENOENT, fspath(path))
    if not text.isascii() and any("\ud800" <= letter <= "\udfff" for letter in text):
        raise error(errno.EILSEQ, fspath(path))
    if text[0] == "/":
        return text
    return f"{_getcwd() if dir_fd is None else of_descriptor(dir_fd)}/{text}"


def target(path: Any, dir_fd: int | None = None, follow_symlinks: bool = True) -> Any:
    """The host's name for a path or an open descriptor."""
    if isinstance(path, int):
        return system.Target_Descriptor(_fstat(path).st_ino)
    kind = system.Target_Path if follow_symlinks else system.Target_Link
    return kind(absolute(path, dir_fd))


def spelling(path: Any) -> object:
    """`path` as an exception's `filename` has it."""
    return path if isinstance(path, int) else fspath(path)


def chdir(path: Any) -> None:
    """As `os.chdir`. libc would keep links and `..` in what `getcwd` returns."""
    global has_moved
    if not stat.S_ISDIR(_stat(path).st_mode):
        raise error(errno.ENOTDIR, spelling(path))
    _chdir(realpath(of_descriptor(path) if isinstance(path, int) else absolute(path)))
    has_moved = True


def install() -> None:
    """Replaces the functions of `os` that change directory."""
    replace_builtins(posix, os, chdir=chdir, fchdir=lambda fd: chdir(int(fd)))
    os.supports_fd.add(os.chdir)

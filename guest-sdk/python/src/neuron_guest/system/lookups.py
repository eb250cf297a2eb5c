"""Makes a refusal raise in the functions that would take it for "nothing there"."""

import errno
import functools
import genericpath
import glob
import os
import pathlib
import posixpath
import sys
from collections.abc import Callable, Iterator
from posixpath import islink as _is_link
from typing import Any

from .. import packages
from ..threads.calls import is_the_programs
from . import errors

# Their own functions pass the answer on to the program. The rest of the standard library looks
# for optional files, as packages do, and does well without them.
_PASSING_ON = frozenset({"pathlib", "glob"})
# Modules of packages that look for the program's own files.
looking_for_the_program: set[str] = set()


def _is_for_the_program() -> bool:
    frame: Any = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") in _PASSING_ON:
        frame = frame.f_back
    if frame.f_globals.get("__name__") in looking_for_the_program:
        return True
    return is_the_programs(frame.f_code) and not packages.owns(frame.f_code)


def _refusal() -> OSError:
    return OSError(errno.EACCES, *errors.last_refusal)


def _loud_test(test: Callable[[Any], bool]) -> Callable[[Any], bool]:
    @functools.wraps(test)
    def loud(path: Any) -> bool:
        before = errors.refusal_count
        if test(path):
            return True
        if errors.refusal_count != before and _is_for_the_program():
            raise _refusal()
        return False

    return loud


def _loud_search(search: Callable[..., Iterator[Any]], handler: str = "") -> Callable[..., Any]:
    """`handler` names the parameter through which a caller can ask to be told of errors."""
    position = search.__code__.co_varnames.index(handler) if handler else sys.maxsize

    @functools.wraps(search)
    def loud(*args: Any, **kwargs: Any) -> Iterator[Any]:
        is_handled = kwargs.get(handler) or (len(args) > position and args[position])
        if is_handled or not _is_for_the_program():
            return search(*args, **kwargs)
        before = errors.refusal_count
        found = search(*args, **kwargs)
        return _until_refused(found, errors.refusal_count != before)

    return loud


def _until_refused(found: Iterator[Any], was_refused: bool) -> Iterator[Any]:
    end = object()
    while True:
        before = errors.refusal_count
        item = next(found, end)
        if was_refused or errors.refusal_count != before:
            refusal = _refusal()
            # A search passes a link that leads where it may not look, as it does a broken one.
            if not _is_link(refusal.filename):
                raise refusal
        if item is end:
            return
        yield item


def install() -> None:
    """Wraps the functions of `os.path`, `os`, `glob` and `pathlib`."""
    for name in ("exists", "lexists", "isfile", "isdir", "islink"):
        loud = _loud_test(getattr(posixpath, name))
        setattr(posixpath, name, loud)
        setattr(genericpath, name, loud)
    os.walk = _loud_search(os.walk, "onerror")
    glob.iglob = _loud_search(glob.iglob)
    pathlib.Path.glob = _loud_search(pathlib.Path.glob)  # type: ignore[method-assign]

"""Crossing to the host: arguments that it can take, and its errors as Python's own exceptions.

The generated bindings trap on an argument of the wrong type, so each one is checked first.
"""

import errno
import os
from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from wit_world.imports.types import ErrorKind

from .system import errors, paths

type PathLike = str | os.PathLike[str]

_ORIGIN = "_host_error"

# These read as they do outside the sandbox; the rest keep the host's own words.
_SYSTEM_ERRORS = {
    ErrorKind.NOT_FOUND: errno.ENOENT,
    ErrorKind.ALREADY_EXISTS: errno.EEXIST,
    ErrorKind.NOT_A_DIRECTORY: errno.ENOTDIR,
    ErrorKind.IS_A_DIRECTORY: errno.EISDIR,
    ErrorKind.NOT_EMPTY: errno.ENOTEMPTY,
}
_OTHER_ERRORS = {
    ErrorKind.REFUSED: errno.EACCES,
    ErrorKind.PERMISSION: errno.EACCES,
    ErrorKind.TIMEOUT: errno.ETIMEDOUT,
}


def checked_text(value: object, what: str) -> str:
    """`value`, if it is a string that UTF-8 can carry."""
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {type(value).__name__}")
    if not value.isascii():
        value.encode()
    return value


def checked_path(path: PathLike) -> str:
    """`path` as a string, which the host takes from the caller's directory if it is relative."""
    text = checked_text(os.fspath(path), "a path")
    return paths.absolute(text) if paths.has_moved and text[:1] not in "~" else text


def printable(text: str) -> str:
    """`text` with any lone surrogate escaped."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def ask_host(function: Callable[..., Any], *args: object, path: str | None = None) -> Any:
    """Calls an import, and raises its error as the exception that Python would."""
    try:
        return function(*args)
    except Err as failed:
        error = errors.unwrap(failed)
    raise with_origin(_exception(error, path), error)


def with_origin[T](holder: T, error: Any) -> T:
    """Notes on `holder` the host's error that it stands for."""
    setattr(holder, _ORIGIN, error)
    return holder


def origin(holder: object) -> Any:
    """The host's error that `holder` stands for, if any."""
    if isinstance(holder, PermissionError) and holder.strerror in errors.refusals:
        return errors.refusals[holder.strerror]
    return getattr(holder, _ORIGIN, None)


def _exception(error: Any, path: str | None) -> Exception:
    if number := _SYSTEM_ERRORS.get(error.kind):
        if path is None:
            return OSError(number, error.message)
        return OSError(number, os.strerror(number), path)
    if number := _OTHER_ERRORS.get(error.kind):
        return OSError(number, error.message)
    if error.kind is ErrorKind.NETWORK:
        if "refused" in error.message.lower():
            return OSError(errno.ECONNREFUSED, error.message)
        return ConnectionError(error.message)
    if error.kind is ErrorKind.INVALID:
        return InvalidOperation(error.message)
    return OSError(error.message)


class InvalidOperation(OSError, ValueError):
    """Arguments that make no sense to the host. Python raises either base for such a mistake."""

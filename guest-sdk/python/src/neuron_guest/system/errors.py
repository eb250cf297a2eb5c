"""`OSError` with Linux's numbers and messages, and the host's refusals behind `EACCES`."""

import errno
import gc
from collections.abc import Callable
from typing import Any, NoReturn

from componentize_py_types import Err
from wit_world.imports import system
from wit_world.imports.types import ErrorKind

from ..native import WithErrno, address_of, as_signed, hook
from ..patching import replace
from .linux_errors import ALIASES, ERRORS

_NUMBERS = {name: number for number, (name, _) in ERRORS.items()} | ALIASES
_FROM_WASI = {number: _NUMBERS.get(name, 1) for number, name in errno.errorcode.items()} | {0: 0}
# WASI gives one number to this and to `ESHUTDOWN`.
_FROM_WASI[errno.EPIPE] = _NUMBERS["EPIPE"]
_TO_WASI = {linux: wasi for wasi, linux in _FROM_WASI.items()}
_EACCES, _EIO, _ENOTSUP = (_NUMBERS[name] for name in ("EACCES", "EIO", "ENOTSUP"))
_ENOENT = _NUMBERS["ENOENT"]

_MOST_REFUSALS = 256

# The host's errors, by the `strerror` of the exception that stands for each. C code makes these
# exceptions, so nothing can be attached to them.
refusals: dict[str, Any] = {}
refusal_count = 0
last_refusal = ("", "")

_next_message: str | None = None
_c_message = b""


def message_of(number: int) -> str:
    """As `strerror`."""
    if number in ERRORS:
        return ERRORS[number][1]
    return f"Unknown error {number}" if number else "Success"


def error(number: int, filename: object = None) -> OSError:
    """The exception that a system call would raise."""
    if filename is None:
        return OSError(number, message_of(number))
    return OSError(number, message_of(number), filename)


def unsupported(message: str, hint: str | None = None) -> OSError:
    """The exception for what the sandbox does not have."""
    raised = OSError(_ENOTSUP, message)
    replace(raised, hint=hint)
    return raised


def raising(message: str, hint: str | None = None) -> Callable[..., NoReturn]:
    """A function that only raises `unsupported`."""

    def unavailable(*args: object, **kwargs: object) -> NoReturn:
        raise unsupported(message, hint)

    return unavailable


def unwrap(failed: Any) -> Any:
    """The error in the bindings' `Err`.

    Its traceback is in a cycle with it, which would keep every caller's variables alive.
    """
    return failed.with_traceback(None).value


def ask_system(function: Callable[..., Any], *args: object, filename: object) -> Any:
    """Calls a function of the host's `system` interface, and raises its error."""
    try:
        return function(*args)
    except Err as failed:
        failure = unwrap(failed)
    raise OSError(failure.errno, _explain(failure), filename)


def c_failure(number: int) -> WithErrno:
    """How a hook fails as a C function does. `number` is Linux's."""
    return WithErrno(_TO_WASI.get(number, _TO_WASI[_EIO]), -1)


def recent_refusals() -> list[Any]:
    """The file operations that the host last refused, newest first."""
    return [it for it in system.recent_denials() if it.error.kind is ErrorKind.REFUSED]


def near_miss() -> Any:
    """The latest operation on a missing path that looks like an existing one, if there was any."""
    return next((it for it in system.recent_denials() if it.errno == _ENOENT), None)


def _explain(failure: Any) -> str:
    global refusal_count, last_refusal
    message = message_of(failure.errno)
    if failure.error.kind is not ErrorKind.REFUSED:
        return message
    message = f"{message} ({failure.error.message})"
    if len(refusals) == _MOST_REFUSALS:
        del refusals[next(iter(refusals))]
    refusals[message] = failure.error
    refusal_count += 1
    last_refusal = message, failure.path
    return message


@hook("PyErr_SetFromErrnoWithFilenameObjects")
def _raise_from_errno() -> WithErrno:
    """C code makes every `OSError` here, from `errno` and then from `strerror`."""
    global _next_message
    number = _FROM_WASI.get(_raise_from_errno.errno, _EIO)
    if number == _EACCES and (denials := system.recent_denials()) and denials[0].errno == number:
        _next_message = _explain(denials[0])
    return WithErrno(number)


@hook("strerror")
def _strerror(number: int) -> int:
    global _c_message, _next_message
    _c_message, _next_message = (_next_message or message_of(as_signed(number))).encode(), None
    return address_of(_c_message)


def install() -> None:
    """Must come before the modules that copy from `errno`."""
    vars(errno).pop("ENOTCAPABLE", None)
    replace(errno, **_NUMBERS, errorcode={number: name for number, (name, _) in ERRORS.items()})


def seal() -> None:
    """Renumbers the table by which `OSError` picks its subclass. Imports need the old numbers."""
    missing = _TO_WASI[_ENOENT]
    tables = gc.get_referrers(FileNotFoundError)
    (table,) = (it for it in tables if type(it) is dict and it.get(missing) is FileNotFoundError)
    renumbered = {_FROM_WASI[number]: kind for number, kind in table.items()}
    table.clear()
    table.update(renumbered | {_NUMBERS["ESHUTDOWN"]: BrokenPipeError})

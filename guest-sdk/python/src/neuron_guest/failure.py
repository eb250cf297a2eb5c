"""How a call gives up: an exception, told in the neuron's own lines."""

import itertools
import linecache
import opcode
import os
import re
import shutil
import sqlite3
import sys
import traceback
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from componentize_py_types import Err
from wit_world.imports.types import Failure, FailureKind

from . import importer, packages
from .boundary import origin, printable
from .packages import advice
from .result import ToolResult
from .system import errors

_MOST_MESSAGE_CHARACTERS = 4000
_MOST_FRAMES = 12
_MOST_EXCEPTIONS = 4

# SQLite reports a refused file as one of these, without saying why.
_SQLITE_REFUSALS = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)

_DATA_STACK = frozenset({"PIL", "lxml", "matplotlib", "numpy", "pandas", "scipy", "sklearn"})

_RAISE = opcode.opmap["RAISE_VARARGS"]
_RECURSION_HINT = "check that the recursion ends, or use a loop with a list as its stack"


def give_up(kind: object, message: str, hint: str | None = None, cause: Any = None) -> Exception:
    """What an export raises to fail. `cause` is an error of the host."""
    if cause is not None:
        hint = hint or cause.hint
    failure = Failure(kind, printable(message), hint and printable(hint), cause and cause.id)
    raised: Exception = Err(failure)
    return raised


def from_result(result: ToolResult) -> Exception:
    """The failure for `ToolResult(ok=False)`."""
    message = "the neuron failed and gave no `error`" if result.error is None else str(result.error)
    cause = origin(result) or origin(result.error)
    return give_up(FailureKind.NEURON, _shortened(message), cause=cause)


def from_exception(error: BaseException) -> Exception:
    """The failure for an exception that nothing handled."""
    chain = list(itertools.islice(_causes(error), _MOST_EXCEPTIONS * 4))
    message = "\ncaused by ".join(map(_described, chain[:_MOST_EXCEPTIONS]))
    if any(isinstance(link, RecursionError) for link in chain):
        return give_up(FailureKind.STACK, message, _RECURSION_HINT)
    return _with_cause(message, chain)


def from_script(error: BaseException) -> Exception:
    """As `from_exception`, in one line: a script prints its own traceback."""
    return _with_cause(
        _headline(error), list(itertools.islice(_causes(error), _MOST_EXCEPTIONS * 4))
    )


def _with_cause(message: str, chain: list[BaseException]) -> Exception:
    hints = filter(None, map(_hint, chain))
    cause = next(filter(None, map(_host_error, chain)), None)
    return give_up(FailureKind.NEURON, message, next(hints, None), cause)


def _hint(error: BaseException) -> str | None:
    if isinstance(hint := getattr(error, "hint", None), str):
        return hint
    if isinstance(error, FileNotFoundError):
        return _near_match_hint(error)
    if isinstance(error, ModuleNotFoundError) and isinstance(error.name, str):
        if error.name in _DATA_STACK:
            return f"write `import {error.name}` somewhere: the data stack is loaded only then"
        return _import_hint(error)
    return None


def _near_match_hint(error: FileNotFoundError) -> str | None:
    """The host is asked only now, so that a missing file that is handled costs nothing more."""
    if (missed := errors.near_miss()) is None:
        return None
    whole = os.path.normpath(missed.path).split("/")
    for name in (error.filename, error.filename2):
        if isinstance(name, (str, bytes, PurePath)):
            # The working directory may have changed since, so only the path's end is compared.
            parts = [it for it in os.path.normpath(os.fsdecode(name)).split("/") if it != ".."]
            if parts == whole[-len(parts) :]:
                hint: str | None = missed.error.hint
                return hint
    return None


def _import_hint(error: ModuleNotFoundError) -> str | None:
    """A script may not look beside itself, so this cannot tell whether the file is there."""
    name = str(error.name)
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names or top in sys.modules:
        return None
    hint = advice.for_unknown(name)
    if importer.current is not None and importer.current.entry is None:
        hint = (
            f"a module beside the script is read with it only if a line says `import {name}` and "
            f"it is not a symbolic link; {hint}"
        )
    return advice.for_known(name) or hint


def _host_error(error: BaseException) -> Any:
    """The host's error behind an exception, also where a library has dropped the original."""
    if getattr(error, "sqlite_errorcode", 0) % 256 in _SQLITE_REFUSALS:
        return next((refusal.error for refusal in errors.recent_refusals()), None)
    if isinstance(error, shutil.Error):
        # `copytree` keeps only the text of each error.
        said = str(error).replace("\\'", "'")
        return next((it for message, it in errors.refusals.items() if message in said), None)
    return origin(error) or _refusal_behind(error)


def _refusal_behind(error: BaseException) -> Any:
    """A package takes a refused path for a missing one, and says so in an exception of its own."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    file = frames[-1].f_code.co_filename if frames else ""
    # The data stack's Cython code names the sources that it was built from.
    if not file.startswith(packages.LIBRARY_DIRECTORY) and not file.endswith((".pyx", ".pxi")):
        return None
    said = _headline(error)
    for refusal in errors.recent_refusals():
        name = re.escape(os.path.basename(refusal.path))
        if name and re.search(rf"(?<![\w.]){name}(?![\w/])", said):
            return refusal.error
    return None


def _causes(error: BaseException) -> Iterator[BaseException]:
    """`error`, then what it wraps, nearest first."""
    queue, seen = [error], set()
    for link in queue:
        if id(link) in seen:
            continue
        seen.add(id(link))
        yield link
        # As urllib3 wraps them.
        queue += [it for it in link.args if isinstance(it, BaseException)]
        if isinstance(link, BaseExceptionGroup):
            queue += link.exceptions
        elif link.__cause__ is not None:
            queue.append(link.__cause__)
        elif link.__context__ is not None and not link.__suppress_context__ and _is_raised(link):
            queue.append(link.__context__)


def _is_raised(error: BaseException) -> bool:
    """A `raise` in a handler wraps what was being handled; a slip there is a fault of its own."""
    at = error.__traceback__
    while at is not None and at.tb_next is not None:
        at = at.tb_next
    return at is not None and at.tb_frame.f_code.co_code[at.tb_lasti] == _RAISE


def _described(error: BaseException) -> str:
    return "\n".join([_headline(error), *_frames(error)])


def _headline(error: BaseException) -> str:
    summary = traceback.TracebackException.from_exception(
        error, limit=0, compact=True, max_group_depth=0
    )
    headline = "".join(summary.format_exception_only()).strip()
    headline = headline.replace(
        f"{type(error).__module__}.{type(error).__qualname__}", _name(error), 1
    )
    return _shortened(headline)


def _name(error: BaseException) -> str:
    kind = type(error)
    ours = kind.__module__.startswith(__package__)
    return kind.__qualname__ if ours else f"{kind.__module__}.{kind.__qualname__}"


def _frames(error: BaseException) -> list[str]:
    places = [
        (frame.f_code.co_filename, line, frame.f_code.co_name)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename in importer.sources()
    ]
    frames = []
    for (file, line, function), repeats in itertools.groupby(places):
        count = len(list(repeats))
        times = f" ({count} times)" if count > 1 else ""
        source = linecache.getline(file, line).strip()[:200]
        frames.append(f'  File "{file}", line {line}, in {function}{times}\n    {source}')
    if len(frames) > _MOST_FRAMES:
        frames[2 : 2 - _MOST_FRAMES] = [f"  ({len(frames) - _MOST_FRAMES} more)"]
    return frames


def _shortened(text: str) -> str:
    extra = len(text) - _MOST_MESSAGE_CHARACTERS
    return text if extra <= 0 else f"{text[:-extra]}… ({extra} more characters)"

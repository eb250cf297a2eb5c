"""Runs a compiled neuron, or one of its tests."""

import linecache
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

from wit_world.imports.types import FailureKind

from . import birth, failure, files, loop, program, values
from .context import NeuronContext
from .result import ToolResult

_context = NeuronContext()
_current: program.Program | None = None


class _InputMismatch(Exception):
    """The input passed its schema, but the entry function cannot take it."""


def run(packed: bytes, input: str) -> str:
    """Calls the entry function with the fields of `input`."""
    global _current
    _current = program.unpack(packed)
    entry, needs_loop, code = _current.entry or "", _current.needs_loop, _current.code
    try:
        call = _bind(_load("body", code)[entry], values.loads(input))
        result = loop.drive_in_loop(call) if needs_loop else loop.drive(call)
        if not isinstance(result, ToolResult):
            return _finish(result)
        if result.ok:
            return _finish(result.value)
        failed = failure.from_result(result)
    except _InputMismatch as mismatch:
        hint = f"make `input_schema` and the parameters of `{entry}` agree"
        failed = failure.give_up(FailureKind.INPUT, str(mismatch), hint)
    except BaseException as error:
        failed = failure.from_exception(error)
    raise failed


def test(packed: bytes, name: str) -> str:
    """Runs one function of `test_birth.py`."""
    global _current
    _current = program.unpack(packed)
    entry, code = _current.entry or "", _current.code
    try:
        body = _load("body", code)
        body[entry] = birth.under_manifest(body[entry])
        birth.run_test(_load("test_birth", program.tests(_current))[name], _context)
        return _finish(None)
    except BaseException as error:
        failed = failure.from_exception(error)
    raise failed


def source_lines(file: str, module_globals: object = None) -> list[str]:
    """Stands in for `linecache.updatecache`: the neuron's files are the only ones there are."""
    text = program.sources(_current).get(file, "") if _current else ""
    lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []
    linecache.cache[file] = (len(text), None, lines, file)
    return lines


def _load(name: str, code: CodeType) -> dict[str, Any]:
    module = sys.modules[name] = ModuleType(name)
    namespace = module.__dict__
    namespace["__file__"] = code.co_filename
    exec(code, namespace)
    return namespace


def _bind(entry: Callable[..., Any], fields: Any) -> Any:
    try:
        return entry(_context, **fields)
    except TypeError as error:
        # Calling an `async def` runs none of it, so no deeper frame means bad arguments.
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
        raise _InputMismatch(f"the input does not fit: {error}") from None


def _finish(value: object) -> str:
    files.flush_writers()
    return values.dumps(value, "result")

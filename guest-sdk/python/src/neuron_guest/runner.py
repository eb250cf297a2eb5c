"""Runs a compiled neuron or script, or one of a neuron's tests."""

from collections.abc import Callable
from contextlib import suppress
from types import CodeType, CoroutineType
from typing import Any

from wit_world.imports.types import FailureKind

from . import arguments, birth, failure, importer, loop, program, script, shutdown, values
from .context import NeuronContext
from .result import ToolResult

_context = NeuronContext()


class _InputMismatch(Exception):
    """The input passed its schema, but the entry function cannot take it."""


def run(packed: bytes, input: str) -> str:
    """Calls the entry function with the fields of `input`, or runs the script."""
    neuron = importer.begin(packed)
    if neuron.entry is None:
        return script.run(neuron, input, _context)
    body = importer.new_module("body", neuron.code)
    try:
        exec(neuron.code, body)
        result = _call(body[neuron.entry], neuron, _fields(neuron, input, body))
        if type(result) is CoroutineType:
            result = loop.drive_in_loop(result) if neuron.needs_loop else loop.drive(result)
        if not isinstance(result, ToolResult):
            return _finish(result, body)
        if result.ok:
            return _finish(result.value, body)
        failed = failure.from_result(result)
    except _InputMismatch as mismatch:
        hint = f"make `input_schema` and the parameters of `{neuron.entry}` agree"
        failed = failure.give_up(FailureKind.INPUT, str(mismatch), hint)
    except BaseException as error:
        failed = failure.from_exception(error)
    # Its writes are dropped, but its buffered log lines may say why it failed.
    with suppress(BaseException):
        shutdown.flush_logs()
    raise failed


def test(packed: bytes, name: str) -> str:
    """Runs one function of `test_birth.py`."""
    neuron = importer.begin(packed)
    entry = neuron.entry or ""
    try:
        body = _load("body", neuron.code)
        body[entry] = birth.under_manifest(body[entry], neuron.takes_context)
        tests = _load("test_birth", program.tests(neuron))
        birth.run_test(tests[name], _context)
        return _finish(None, tests)
    except BaseException as error:
        failed = failure.from_exception(error)
    raise failed


def _load(name: str, code: CodeType) -> dict[str, Any]:
    namespace = importer.new_module(name, code)
    exec(code, namespace)
    return namespace


def _fields(neuron: program.Program, input: str, body: dict[str, Any]) -> Any:
    fields = values.loads(input)
    if not neuron.conversions:
        return fields
    try:
        return arguments.convert(neuron.conversions, fields, body)
    except (TypeError, ValueError) as error:
        raise _InputMismatch(f"the input does not fit: {error}") from None


def _call(entry: Callable[..., Any], neuron: program.Program, fields: Any) -> Any:
    try:
        return entry(_context, **fields) if neuron.takes_context else entry(**fields)
    except TypeError as error:
        # With no deeper frame, none of the function ran, so the arguments were at fault.
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
        raise _InputMismatch(f"the input does not fit: {error}") from None


def _finish(value: object, namespace: dict[str, Any]) -> str:
    result = values.dumps(value, "result")
    shutdown.finish(namespace)
    return result

"""Runs a script as `python FILE` would."""

import inspect
import io
import sys
from collections.abc import Callable
from contextlib import suppress
from os.path import abspath, dirname
from types import CodeType, TracebackType
from typing import Any

from wit_world.imports.types import FailureKind

from . import failure, importer, loop, program, shutdown, step, values
from .context import NeuronContext
from .threads.calls import is_the_programs

_LONGEST_REPR = 10_000
_MOST_CHAINED = 64

_main: dict[str, Any] | None = None

# Each sees the last value of a script that succeeded, and returns what is left of it.
finishers: list[Callable[[object], object]] = []
# Each runs at the end of a kept step, however that ended.
step_cleaners: list[Callable[[], None]] = []


class _WithheldInput(io.RawIOBase):
    """An empty input would give a wrong answer to a script that was meant to get one."""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: object, /) -> int:
        raise OSError("standard input was not passed to the script; add --stdin")


def run(script: program.Program, input: str, context: NeuronContext) -> str:
    """The JSON of the script's last expression."""
    request, code = values.loads(input), script.code
    sys.argv[:] = [code.co_filename, *request.get("args", ())]
    sys.path[:] = [dirname(abspath(code.co_filename))]
    is_step = request.get("keep") is True
    if "stdin" in request:
        text = request["stdin"]
        source = io.BufferedReader(_WithheldInput() if text is None else io.BytesIO(text.encode()))
        sys.stdin = io.TextIOWrapper(source, "utf-8")
    namespace = _namespace(code)
    namespace.update(ctx=context, __builtins__=sys.modules["builtins"], __cached__=None)
    if program.INPUT in code.co_names:
        namespace[program.INPUT] = request

    failed = None
    try:
        started = eval(code, namespace)
        if code.co_flags & inspect.CO_COROUTINE:
            loop.drive_in_loop(started)
    except SystemExit as exit:
        failed = _from_exit(exit)
    except BaseException as error:
        failed = _from_exception(error)
    last = namespace.pop(program.RESULT, None)
    for finish in () if failed else finishers:
        last = finish(last)
    result = _as_json(last)
    try:
        if is_step:
            sys.stdin = sys.__stdin__
            for clean in step_cleaners:
                clean()
            step.finish()
        else:
            shutdown.finish(namespace, is_script=True)
    except BaseException as error:
        failed = failed or _from_exception(error)
    if failed:
        raise failed
    return result


def _namespace(code: CodeType) -> dict[str, Any]:
    """The globals of `__main__`, as an earlier step left them if there was one."""
    global _main
    if _main is None:
        _main = importer.new_module("__main__", code)
    _main.update(__file__=code.co_filename, __loader__=importer.Loader(code))
    return _main


def _from_exit(exit: SystemExit) -> Exception | None:
    if exit.code is None or isinstance(exit.code, int):
        status = (exit.code or 0) % 256
        said = ""
    else:
        status, said = 1, f": {exit.code}"
        print(exit.code, file=sys.stderr)
    if status == 0:
        return None
    return failure.give_up(FailureKind.NEURON, f"the script exited with status {status}{said}")


def _from_exception(error: BaseException) -> Exception:
    failed = failure.from_script(error)
    _hide_the_runtime(error)
    # The script may have replaced the hook, or closed its error stream.
    with suppress(BaseException):
        sys.excepthook(type(error), error, error.__traceback__)
    return failed


def _hide_the_runtime(error: BaseException) -> None:
    """Leaves in the tracebacks only the frames that CPython itself would show."""
    at = error.__traceback__
    while at is not None and not is_the_programs(at.tb_frame.f_code):
        at = at.tb_next
    error.__traceback__ = at
    link: BaseException | None = error
    for _ in range(_MOST_CHAINED):
        if link is None:
            return
        link.__traceback__ = _without_the_runtime(link.__traceback__)
        link = link.__cause__ or link.__context__


def _without_the_runtime(at: TracebackType | None) -> TracebackType | None:
    kept = []
    while at is not None:
        if not importer.is_runtime(at.tb_frame.f_code):
            kept.append(at)
        at = at.tb_next
    for entry in reversed(kept):
        entry.tb_next, at = at, entry
    return at


def _as_json(value: Any) -> str:
    """A script that worked does not fail because its last value is not JSON."""
    with suppress(Exception):
        return values.dumps(value, "result")
    with suppress(Exception):
        return values.dumps(repr(value)[:_LONGEST_REPR], "result")
    return "null"

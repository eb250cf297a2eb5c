"""Runs a function of `test_birth.py`."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from wit_world.imports import ctx

from . import files, loop, values
from .boundary import ask_host
from .context import NeuronContext

_is_narrowed = ContextVar("is_narrowed", default=False)


def run_test(test: Callable[..., Any], context: NeuronContext) -> None:
    """Calls `test`, with the context if it asks for one."""
    takes_context = any(
        parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
        for parameter in inspect.signature(test).parameters.values()
    )
    outcome = test(context) if takes_context else test()
    if inspect.iscoroutine(outcome):
        outcome = loop.drive_in_loop(outcome)
    if outcome is False:
        raise AssertionError("the test returned False")


def under_manifest(entry: Callable[..., Any], takes_context: bool) -> Callable[..., Any]:
    """A test may touch its whole scratch tree; while `entry` runs, the host narrows that."""

    @contextlib.contextmanager
    def narrowed(args: tuple[object, ...], kwargs: dict[str, object]) -> Iterator[None]:
        # A body that calls itself keeps the grants of the outer call, as it would for real.
        if _is_narrowed.get():
            yield
            return
        ask_host(ctx.call, "birth:enter", _input_of(entry, takes_context, args, kwargs))
        try:
            with _is_narrowed.set(True):
                yield
            files.flush_writers()
        finally:
            ask_host(ctx.call, "birth:leave", "{}")

    async def awaited(*args: object, **kwargs: object) -> Any:
        with narrowed(args, kwargs):
            return await entry(*args, **kwargs)

    def called(*args: object, **kwargs: object) -> Any:
        with narrowed(args, kwargs):
            return entry(*args, **kwargs)

    # A decorator may hide an `async def` behind a plain function.
    is_async = any(map(inspect.iscoroutinefunction, (entry, inspect.unwrap(entry))))
    return functools.wraps(entry)(awaited if is_async else called)


def _input_of(
    entry: Callable[..., Any],
    takes_context: bool,
    args: tuple[object, ...],
    kwargs: dict[str, object],
) -> str:
    """The input of the real call that has these arguments, from which `$FIELD` grants come."""
    names = list(inspect.signature(entry).parameters)
    fields = dict(zip(names, args, strict=False)) | kwargs
    if takes_context:
        fields.pop(names[0], None)
    return values.dumps(fields, "input")

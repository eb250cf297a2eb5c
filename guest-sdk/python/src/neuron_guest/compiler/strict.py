"""What `writing_rules: strict` adds, apart from its rules on imports and globals."""

import ast

from .entry import Function
from .findings import Source

_BECAUSE = "under `writing_rules: strict`"


def check_neuron(body: Source, function: Function | None) -> None:
    """The entry function is async, and files go through `ctx`."""
    if isinstance(function, ast.FunctionDef):
        name = function.name
        message = f"`{name}` is not async, as it must be {_BECAUSE}"
        body.error(function.lineno, message, f"write `async def {name}(ctx, ...)`")
    check_files(body)


def check_files(source: Source) -> None:
    """Refuses the built-in `open`."""
    calls = [call for call in source.all(ast.Call) if getattr(call.func, "id", None) == "open"]
    if calls and not source.binds("open"):
        for call in calls:
            message = f"the built-in `open` is not allowed {_BECAUSE}"
            source.error(call.lineno, message, "write `async with ctx.open(path) as f`")

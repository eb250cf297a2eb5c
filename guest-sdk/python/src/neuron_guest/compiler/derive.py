"""Derives what a manifest omits from the entry function's type hints and docstring."""

import ast
from typing import Any

from ..arguments import Conversion
from ..boundary import printable
from . import docstrings
from .entry import Function
from .findings import Source
from .hints import Field, Reader, Unsupported
from .names import Names


def fields(
    omitted: list[str],
    body: Source,
    function: Function,
    takes_context: bool,
    modules: dict[str, Source],
) -> tuple[dict[str, Any], dict[str, Conversion]]:
    """The omitted fields, and the conversions that the function's parameters then need."""
    names = Names(modules | {"body": body})
    docstring = printable(ast.get_docstring(function) or "")
    derived: dict[str, Any] = {}
    conversions: dict[str, Conversion] = {}
    if "purpose" in omitted:
        of_module = printable(ast.get_docstring(body.tree) or "")
        derived["purpose"] = docstrings.summary(docstring) or docstrings.summary(of_module)
        if not derived["purpose"]:
            message = f"the manifest has no `purpose`, and `{function.name}` has no docstring"
            body.error(function.lineno, message, "say in either what the neuron does")
    if "input_schema" in omitted:
        try:
            parameters = _parameters(function, takes_context, docstring)
            schema, conversions = Reader(names, is_input=True).record(parameters)
            closed = {} if function.args.kwarg else {"additionalProperties": False}
            derived["input_schema"] = schema | closed
        except Unsupported as hint:
            message = printable(f"no input schema can be derived from the type hint `{hint}`")
            repair = "use JSON's types, a `TypedDict` or a dataclass, or write `input_schema`"
            body.error(function.lineno, message, repair)
    if "output_schema" in omitted:
        derived["output_schema"] = Reader(names, is_input=False).shape("body", function.returns)[0]
    return derived, conversions


def _parameters(function: Function, takes_context: bool, docstring: str) -> list[Field]:
    args = function.args
    positional = args.posonlyargs + args.args
    defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults + args.kw_defaults
    pairs = list(zip(positional + args.kwonlyargs, defaults, strict=True))
    return [
        Field(
            "body",
            parameter.arg,
            parameter.annotation,
            is_required=default is None,
            default=default,
            description=docstrings.describe(docstring, parameter.arg),
        )
        for parameter, default in pairs[1 if takes_context else 0 :]
    ]

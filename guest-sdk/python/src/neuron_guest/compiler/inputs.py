"""The inputs of a body that runs as a script: top-level constants that a call may replace."""

import ast
import math
from collections import Counter
from typing import Any

from .. import program
from ..boundary import printable
from . import docstrings
from .findings import Source

# Every script takes these as `sys.argv`, its standard input and the sign of a kept step.
_RESERVED = ("args", "stdin", "keep")
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_PATH_MAKERS = ("Path", "pathlib.Path", "os.path.expanduser")


class _Constant:
    """`NAME = LITERAL`, or `NAME = Path(LITERAL)`."""

    def __init__(self, statement: ast.Assign | ast.AnnAssign, value: ast.expr) -> None:
        self._statement = statement
        is_path = isinstance(value, ast.Call) and ast.unparse(value.func) in _PATH_MAKERS
        self._call = value if isinstance(value, ast.Call) and is_path and value.args else None
        self._literal = self._call.args[0] if self._call else value
        self.line = statement.lineno
        self.schema = _schema_of(self._literal)

    def take_from_input(self, name: str) -> None:
        """Makes the literal the fallback for the input's field."""
        getter = ast.Attribute(ast.Name(program.INPUT, ast.Load()), "get", ast.Load())
        lookup = ast.Call(getter, [ast.Constant(name), self._literal], [])
        ast.fix_missing_locations(ast.copy_location(lookup, self._literal))
        if self._call:
            self._call.args[0] = lookup
        else:
            self._statement.value = lookup


def bind(script: Source, schema: Any, omitted: list[str]) -> dict[str, Any]:
    """Lets the input replace the constants that `schema` lists. Returns the omitted fields."""
    constants = _constants(script)
    derived: dict[str, Any] = {}
    if "purpose" in omitted:
        derived["purpose"] = docstrings.summary(printable(ast.get_docstring(script.tree) or ""))
        if not derived["purpose"]:
            script.error(1, "the manifest has no `purpose`", "say what the neuron does")
    if "input_schema" in omitted:
        properties = {name: constant.schema for name, constant in constants.items()}
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        derived["input_schema"] = schema
    listed = schema.get("properties", {}) if isinstance(schema, dict) else {}
    for name in (name for name in listed if name not in _RESERVED):
        if (constant := constants.get(name)) is None:
            hint = f'set it once, at the top level, as in `{name} = "text"`'
            script.error(1, printable(f"the input `{name}` is not a constant"), printable(hint))
            continue
        own = constant.schema["default"]
        if isinstance(listed[name], dict) and listed[name].get("default", own) != own:
            message = f"`{name}` differs from its `default` in `input_schema`, which would win"
            script.error(constant.line, message, "give both the same value")
        constant.take_from_input(name)
    return derived


def _constants(script: Source) -> dict[str, _Constant]:
    stored = Counter(it.id for it in script.all(ast.Name) if isinstance(it.ctx, ast.Store))
    found = {}
    for statement in script.tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value and stored[name] == 1 and name not in _RESERVED:
                    found[name] = _Constant(statement, value)
    return {name: constant for name, constant in found.items() if constant.schema}


def _schema_of(literal: ast.expr) -> dict[str, Any]:
    """Empty unless it is a scalar of JSON, or a list of scalars of one type."""
    try:
        value = ast.literal_eval(literal)
    except ValueError, TypeError:
        return {}
    items = value if type(value) is list else [value]
    kinds = {_TYPES.get(type(item)) for item in items}
    if len(kinds) != 1 or None in kinds or not all(map(_fits_json, items)):
        return {}
    item = {"type": kinds.pop()}
    return ({"type": "array", "items": item} if type(value) is list else item) | {"default": value}


def _fits_json(value: object) -> bool:
    if isinstance(value, str):
        return not any("\ud800" <= letter <= "\udfff" for letter in value)
    return not isinstance(value, float) or math.isfinite(value)

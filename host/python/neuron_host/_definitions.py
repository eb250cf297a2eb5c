"""Tools and their calls, in the JSON forms that model APIs use."""

from collections.abc import Mapping
from typing import Any, Literal

from ._errors import UsageError
from ._options import field_of

Format = Literal["anthropic", "openai", "openai-responses"]
_FORMATS = ("anthropic", "openai", "openai-responses")


def check_format(format: str) -> None:
    if format not in _FORMATS:
        raise UsageError(f"unknown format `{format}`", f"use one of: {', '.join(_FORMATS)}")


def define(tool: Mapping[str, Any], format: Format) -> dict[str, Any]:
    named, schema = {"name": tool["name"], "description": tool["description"]}, tool["input_schema"]
    if format == "anthropic":
        return {**named, "input_schema": schema}
    if format == "openai":
        return {"type": "function", "function": {**named, "parameters": schema}}
    # Strict mode would make every optional field required.
    return {"type": "function", **named, "parameters": schema, "strict": False}


def name_and_arguments(tool_call: object) -> tuple[str, object]:
    """Reads a tool call as either model API returns it. The arguments may be JSON text."""
    call = field_of(tool_call, "function") or tool_call
    name = field_of(call, "name", "tool", "tool_name")
    if not isinstance(name, str):
        raise UsageError("the tool call names no tool", 'write `{"name": NAME, "args": {...}}`')
    return name, field_of(call, "args", "arguments", "input")

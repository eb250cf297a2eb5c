"""Turns JSON input into the types that the entry function's hints ask for."""

import importlib
from datetime import timedelta
from pathlib import Path
from typing import Any

# One step, such as `("path",)` or `("items", "set", STEP)`. None leaves a value as it is.
type Conversion = tuple[Any, ...] | None


def convert(
    conversions: dict[str, Conversion], fields: dict[str, Any], body: dict[str, Any]
) -> dict[str, Any]:
    """`fields`, converted. `body` is the namespace of `body.py`."""
    return {name: _converted(conversions.get(name), value, body) for name, value in fields.items()}


def _converted(conversion: Conversion, value: Any, body: dict[str, Any]) -> Any:
    def find(module: str, name: str) -> Any:
        return body[name] if module == "body" else getattr(importlib.import_module(module), name)

    if value is None:
        return None
    match conversion:
        case ("path",):
            # The host granted the path with `~` expanded.
            return Path(value).expanduser()
        case ("seconds",):
            return timedelta(seconds=value)
        case ("iso", module, name):
            return find(module, name).fromisoformat(value.upper())
        case ("call", module, name):
            return find(module, name)(value)
        case ("items", container, each):
            return find("builtins", container)(_converted(each, item, body) for item in value)
        case ("tuple", steps):
            return tuple(_converted(*pair, body) for pair in zip(steps, value, strict=True))
        case ("values", each):
            return {key: _converted(each, item, body) for key, item in value.items()}
        case ("fields", module, name, steps):
            return find(module, name)(**convert(steps, value, body))
    return value

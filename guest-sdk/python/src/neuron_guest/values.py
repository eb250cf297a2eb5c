"""JSON in and out."""

import dataclasses
import functools
import json
import math
from collections.abc import Callable, Mapping, Sequence, Set, ValuesView
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import PurePath
from typing import Any, cast
from uuid import UUID

_AS_TEXT = (Decimal, Fraction, UUID, PurePath, IPv4Address, IPv4Network, IPv6Address, IPv6Network)
_BINARY = (bytes, bytearray, memoryview)

# As `_simpler`, for the types of packages. Each raises `TypeError` for a value that is not its own.
simplifiers: list[Callable[[Any], object]] = []


class NotJson(TypeError, ValueError):
    """A value that JSON cannot hold. `json.dumps` raises either base for one."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint


_scan: Callable[[str, int], tuple[Any, int]] = cast(Any, json.JSONDecoder()).scan_once
_standard_loads = json.loads


def _with_fast_path(thorough: Callable[..., Any]) -> Callable[..., Any]:
    """For a short document, the layers of Python in `json.loads` cost as much as the parsing."""

    @functools.wraps(_standard_loads)
    def loads(s: str | bytes | bytearray, **options: Any) -> Any:
        if type(s) is str and not options:
            try:
                value, end = _scan(s, 0)
            except StopIteration:
                pass
            else:
                # The first test is for a line of a file, and is quicker than a slice.
                if (end + 1 == len(s) and s[end] == "\n") or s[end:] in "\r\n":
                    return value
        return thorough(s, **options)

    return loads


def _loads_past_bom(s: str | bytes | bytearray, **options: Any) -> Any:
    return _standard_loads(s.removeprefix("\ufeff") if isinstance(s, str) else s, **options)


loads = _with_fast_path(_standard_loads)
# The first line of a file that was saved with a byte-order mark is JSON too.
lenient_loads = _with_fast_path(_loads_past_bom)


def dumps(value: object, name: str) -> str:
    """`value` as JSON. An error says where in it the trouble is, starting from `name`."""
    try:
        text = "".join(_encoder()(value, 0))
        if not text.isascii():
            text.encode()
    except TypeError, ValueError:
        pass
    else:
        return text
    # Slow, but it converts keys too, and knows its place.
    return "".join(_encoder()(_plain(value, name, set()), 0))


def _encoder() -> Any:
    module = cast(Any, json.encoder)
    quote = module.encode_basestring
    return module.c_make_encoder({}, _simpler, quote, None, ":", ",", False, False, False)


def _simpler(value: Any) -> object:
    """One step from `value` towards JSON."""
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, _AS_TEXT):
        return str(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, (set, frozenset)):
        return _ordered(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (Sequence, Set, ValuesView)) and not isinstance(value, _BINARY):
        return list(value)
    for simplify in simplifiers:
        with suppress(TypeError):
            return simplify(value)
    raise TypeError


def _ordered(items: Set[Any]) -> list[Any]:
    """A set's own order would differ from one build of the interpreter to the next."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)


def _plain(value: Any, place: str, enclosing: set[int]) -> object:
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        if not math.isfinite(value):
            raise _refusal(place, f"is `{value}`", "use `None` or a string in its place")
        return value
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            hint = 'decode its source with `errors="replace"`'
            raise _refusal(place, "has a lone surrogate", hint) from None
        return value
    if id(value) in enclosing:
        raise _refusal(place, "contains itself", "copy the part that repeats")
    enclosing = enclosing | {id(value)}
    if isinstance(value, dict):
        return {
            _key(key, place): _plain(item, f"{place}[{key!r}]", enclosing)
            for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return [_plain(item, f"{place}[{at}]", enclosing) for at, item in enumerate(value)]
    try:
        simpler = _simpler(value)
    except TypeError:
        raise _refusal(place, f"is a `{type(value).__name__}`", _repair(value)) from None
    return _plain(simpler, place, enclosing)


def _key(key: object, place: str) -> object:
    plain = _plain(key, f"a key of {place}", set())
    if isinstance(plain, (list, dict)):
        raise _refusal(place, f"has the key `{key!r}`", "make each key a string")
    return plain


def _repair(value: object) -> str:
    if isinstance(value, _BINARY):
        return "use `.decode()` for text, or `base64.b64encode(data).decode()`"
    if hasattr(value, "__await__"):
        return "`await` it"
    if hasattr(value, "__next__"):
        return "wrap it in `list(...)`"
    return "convert it to a dict, list, string or number"


def _refusal(place: str, trouble: str, hint: str) -> NotJson:
    return NotJson(f"{place} {trouble}, which JSON cannot hold", hint)

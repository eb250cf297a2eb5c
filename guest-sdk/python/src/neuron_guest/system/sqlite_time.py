"""SQLite's date modifiers 'localtime' and 'utc', which it was built without.

Each is replaced, before SQLite reads it, with the number of seconds that it would add.
"""

import functools
import re
import sqlite3
import struct
from sqlite3 import connect as _connect

from ..native import address_of, hook, memory
from . import zone

# The start of SQLite's `Mem`: a number, or a pointer to text and its length; flags; an encoding.
_VALUE = struct.Struct("<8sIiHB")
_VALUE_BYTES = 40
_TEXT, _INTEGER, _REAL, _BLOB, _WHOLE_REAL, _TERMINATED, _STATIC = 2, 4, 8, 16, 32, 0x200, 0x2000
_ENCODINGS = {1: "utf-8", 2: "utf-16-le", 3: "utf-16-be"}

_MODIFIERS = ("localtime", "utc")
# A time that says its zone is known to be in UTC, and 'utc' leaves it alone.
_SAYS_ITS_ZONE = re.compile(r"now|subsec(ond)?|.*:\d\d(\.\d+)?\s*(z|[-+]\d\d:\d\d)\s*", re.I)

type Value = str | int | float | None

# What SQLite reads after the hook has returned.
_lent: list[bytes] = []


@hook("isDate")
def _read_date(context: int, count: int, arguments: int, result: int) -> list[int] | None:
    if count < 2:
        return None
    pointers = list(struct.unpack(f"<{count}I", memory(arguments, 4 * count)))
    values = [_read(pointer) for pointer in pointers]
    if not any(str(value).lower() in _MODIFIERS for value in values[1:]):
        return None

    lent: list[bytes] = []
    known_as = "utc" if _SAYS_ITS_ZONE.fullmatch(str(values[0])) else None
    for index, value in enumerate(values[1:], 1):
        if (wanted := str(value).lower()) in _MODIFIERS:
            seconds = 0 if wanted == known_as else _shift(wanted, values[:index])
            known_as, values[index] = wanted, f"{seconds:+d} seconds"
            text = f"{seconds:+d} seconds".encode()
            head = _VALUE.pack(b"", address_of(text), len(text), _TEXT | _TERMINATED | _STATIC, 1)
            lent += [text, head.ljust(_VALUE_BYTES, b"\0")]
            pointers[index] = address_of(lent[-1])
    _lent[:] = [*lent, struct.pack(f"<{count}I", *pointers)]
    return [context, count, address_of(_lent[-1]), result]


def _read(address: int) -> Value:
    number, text, length, flags, encoding = _VALUE.unpack(memory(address, _VALUE.size))
    if flags & (_INTEGER | _WHOLE_REAL):
        return int.from_bytes(number, "little", signed=True)
    if flags & _REAL:
        return float(struct.unpack("<d", number)[0])
    if flags & (_TEXT | _BLOB):
        return str(memory(text, length), _ENCODINGS.get(encoding, "utf-8"), "replace")
    return None


def _shift(modifier: str, before: list[Value]) -> int:
    query = f"SELECT unixepoch({', '.join('?' * len(before))})"
    (at,) = _calculator().execute(query, before).fetchone()
    if at is None:
        return 0
    return zone.offset_at(at).seconds if modifier == "localtime" else -zone.offset_of_local(at)[0]


@functools.cache
def _calculator() -> sqlite3.Connection:
    return _connect(":memory:")

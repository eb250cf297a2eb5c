"""Local time: the caller's zone, or the one that a program chose with `TZ` and `time.tzset`."""

import functools
import io
import os
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from time import time as _now
from typing import Any, NamedTuple

from wit_world.imports import system

from ..native import address_of, as_signed, hook, write_word
from ..patching import replace, replace_builtins
from . import environment

_HOUR, _DAY = 3600, 86400
_YEAR = 365 * _DAY + 6 * _HOUR
# What `datetime` can hold, less a day at each end.
_EARLIEST, _LATEST = -62135510400, 253402128000
_MOST_CACHED_DAYS = 100_000
# When summer time begins and ends if a POSIX rule does not say, as in glibc.
_USUAL_SUMMER = ",M3.2.0,M11.1.0"
_NAMES = ("timezone", "altzone", "daylight", "tzname")


class Offset(NamedTuple):
    """How local time differs from UTC at some instant."""

    seconds: int
    is_dst: bool
    abbreviation: str


_UTC = Offset(0, False, "UTC")


def _callers_offset(at: int) -> Offset:
    offset = system.utc_offset_at(at)
    return Offset(offset.seconds, offset.is_dst, offset.abbreviation)


# There is no host to ask while the snapshot is made.
_rules: Callable[[int], Offset] = lambda _: _UTC  # noqa: E731
# The offset on each day that has only one.
_days: dict[int, Offset] = {}


def offset_at(at: int) -> Offset:
    """The offset at a number of seconds since the Unix epoch."""
    day = at // _DAY
    if offset := _days.get(day):
        return offset
    start = min(max(day * _DAY, _EARLIEST), _LATEST)
    offset = _rules(start)
    if offset != _rules(start + _DAY - 1):
        return _rules(at)
    if len(_days) < _MOST_CACHED_DAYS:
        _days[day] = offset
    return offset


def offset_of_local(local: int) -> Offset:
    """The offset of a local time. One that is skipped or repeated takes that before the change."""
    before, after = offset_at(local - _DAY), offset_at(local + _DAY)
    if before == after or offset_at(local - before.seconds) == before:
        return before
    return after if offset_at(local - after.seconds) == after else before


def _opposite(offset: Offset, near: int) -> int:
    """The offset for a time that is said to be in summer when it is not, or the reverse."""
    for days in (1, -1, 90, -90, 180, -180, 365, -365):
        if (other := offset_at(near + days * _DAY)).is_dst != offset.is_dst:
            return other.seconds
    return offset.seconds + (-_HOUR if offset.is_dst else _HOUR)


@hook("__secs_to_zone")
def _find_zone(at: int, is_local: int, is_dst: int, seconds: int, opposite: int, name: int) -> int:
    """libc's `localtime` and `mktime` ask this, and `datetime` asks them."""
    offset = offset_of_local(at) if is_local else offset_at(at)
    write_word(is_dst, offset.is_dst)
    write_word(seconds, offset.seconds)
    if opposite:
        write_word(opposite, _opposite(offset, at))
    write_word(name, _c_name(offset.abbreviation)[0])
    return 0


@functools.cache
def _c_name(abbreviation: str) -> tuple[int, bytes]:
    """A pointer to the name, and what keeps it valid."""
    text = abbreviation.encode()
    return as_signed(address_of(text)), text


def tzset() -> None:
    """As `time.tzset`."""
    global _rules
    name = os.environ.get("TZ")
    if _is_sealed:
        is_callers = name is None or name == environment.received.get("TZ")
        _rules = _callers_offset if is_callers else _rules_named(name or "UTC")
    forget()


def forget() -> None:
    """Drops all that was worked out from the zone's rules."""
    _days.clear()
    for attribute in _NAMES:
        vars(time).pop(attribute, None)


def _rules_named(name: str) -> Callable[[int], Offset]:
    if (zone := _zone_named(name)) is None:
        # As in the C library, a zone that nobody knows is UTC under another name.
        unknown = _UTC._replace(abbreviation=name.partition("/")[0])
        return lambda _: unknown

    def rules(at: int) -> Offset:
        # The class was imported early, since a program may put a fake in its module.
        local: Any = datetime.fromtimestamp(at, zone)
        return Offset(int(local.utcoffset().total_seconds()), bool(local.dst()), local.tzname())

    return rules


def _zone_named(name: str) -> Any:
    zoneinfo = sys.modules["zoneinfo"]
    with suppress(KeyError, ValueError):
        return zoneinfo.ZoneInfo(name.removeprefix(":").removeprefix("/usr/share/zoneinfo/"))
    for rule in (name, name + _USUAL_SUMMER):
        with suppress(ValueError):
            return zoneinfo.ZoneInfo.from_file(io.BytesIO(_zone_file(rule)))
    return None


def _zone_file(rule: str) -> bytes:
    """A TZif file with no transitions, so that its POSIX rule holds at all times."""
    block = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 1, 4) + bytes(6) + b"UTC\0"
    return 2 * block + f"\n{rule}\n".encode()


def _module_attribute(name: str) -> Any:
    """Works out `time.tzname` and its kin when they are first read, as CPython does at start."""
    if name not in _NAMES:
        raise AttributeError(f"module 'time' has no attribute {name!r}", name=name, obj=time)
    # A call in UTC reads no clock for this, so older recordings keep their readings in step.
    year = 0 if offset_at(0) == _UTC else int(_now()) // _YEAR * _YEAR
    january, july = offset_at(year), offset_at(year + _YEAR // 2)
    winter, summer = (july, january) if january.seconds > july.seconds else (january, july)
    replace(
        time,
        timezone=-winter.seconds,
        altzone=-summer.seconds,
        daylight=int(winter.seconds != summer.seconds),
        tzname=(winter.abbreviation, summer.abbreviation),
    )
    return vars(time)[name]


_is_sealed = False


def install() -> None:
    """Adds `time.tzset`."""
    replace_builtins(time, tzset=tzset)
    replace(time, __getattr__=_module_attribute)


def seal() -> None:
    """From here on, the zone is the caller's."""
    global _is_sealed, _rules
    tzset()
    _is_sealed, _rules = True, _callers_offset

"""`time.strftime` with the GNU C library's flags and conversions, which wasi-libc drops."""

import functools
import re
import time
from time import localtime as _localtime
from time import mktime as _mktime
from time import strftime as _strftime
from time import struct_time
from typing import Any

from ..patching import replace_builtins

_DIRECTIVE = re.compile(r"%([-_0^#]*)(\d*)([EO]?)(.?)", re.DOTALL)
# Both C libraries agree on these, for years of four digits.
_COMMON = re.compile(r"(?:[^%]|%[aAbBcdDeFhHIjmMnprRStTuUVwWxXyY%])*")

# The usual width of each number, and what pads it.
_NUMBERS = dict.fromkeys("dgHImMSUVWy", (2, "0")) | dict.fromkeys("ekl", (2, " "))
_NUMBERS |= dict.fromkeys("CGuwY", (1, "0")) | {"j": (3, "0"), "s": (1, " ")}
_WORDS = frozenset("aAbBcDFhnpPrRtTxXZ%")
_COMPOUNDS = {"c": "%a %b %e %H:%M:%S %Y", "F": "%Y-%m-%d"}
# The conversions that do not take each modifier.
_NOT_MODIFIED = {"": "", "E": "aAbBdDeFgGhHIjklmMSUVwW", "O": "aAcDFxXY"}
_SAME_NUMBER = {"k": "H", "l": "I"}

_is_common = functools.lru_cache(256)(_COMMON.fullmatch)


def strftime(format: str, *moment: Any) -> str:
    """As `time.strftime`."""
    if not isinstance(format, str) or len(moment) > 1:
        return _strftime(format, *moment)
    at = moment[0] if moment else _localtime()
    if not _is_common(format):
        # For its checks.
        _strftime("", at)
    elif not isinstance(at, tuple) or len(at) < 9 or 1000 <= at[0] <= 9999:
        return _strftime(format, at)
    return _DIRECTIVE.sub(lambda directive: _convert(directive, at), format)


def _convert(directive: re.Match[str], at: Any) -> str:
    flags, digits, modifier, letter = directive.groups()
    width, pad = int(digits or 0), flags.replace("^", "").replace("#", "")[-1:]
    if not letter or letter in _NOT_MODIFIED[modifier]:
        text = directive[0]
    elif letter in _NUMBERS:
        return _padded(_number(letter, at), width, pad, *_NUMBERS[letter])
    elif letter == "z":
        east = getattr(at, "tm_gmtoff", None) or 0
        hours, minutes = divmod(abs(east) // 60, 60)
        text = "-+"[east >= 0] + _padded(hours * 100 + minutes, 0, pad, 4, "0")
        text = text if at[8] >= 0 else ""
    elif letter in _WORDS:
        text = _word(letter, at)
        if letter == "P" or ("#" in flags and letter in "pZ"):
            text, flags = text.lower(), ""
        elif "#" in flags and letter in "aAbBh":
            text = text.upper()
    else:
        text = directive[0]
    return (text.upper() if "^" in flags else text).rjust(width, "0" if pad == "0" else " ")


def _number(letter: str, at: Any) -> int:
    if letter == "s":
        return int(_mktime(at))
    if letter in "CYy":
        return int({"C": at[0] // 100, "Y": at[0], "y": at[0] % 100}[letter])
    return int(_strftime("%" + _SAME_NUMBER.get(letter, letter), at))


def _padded(number: int, width: int, pad: str, usual_width: int, usual_pad: str) -> str:
    if pad == "-":
        return str(number).rjust(width)
    width = max(width, usual_width)
    return str(number).zfill(width) if (pad or usual_pad) == "0" else str(number).rjust(width)


def _word(letter: str, at: Any) -> str:
    if letter == "Z":
        name = at.tm_zone if isinstance(at, struct_time) else None
        return name or ("" if at[8] < 0 else time.tzname[at[8] > 0])
    if letter in _COMPOUNDS:
        return _DIRECTIVE.sub(lambda directive: _convert(directive, at), _COMPOUNDS[letter])
    return _strftime("%p" if letter == "P" else f"%{letter}", at)


def install() -> None:
    """Replaces the function, which `datetime` looks up for each use."""
    replace_builtins(time, strftime=strftime)

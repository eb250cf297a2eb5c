"""The component model's canonical ABI: how a value lies in memory, or travels as numbers.

The Python values are those that componentize-py gives the small interpreter.
"""

import dataclasses
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import _host

from ..native import address_of, memory

_POINTER_AND_LENGTH = struct.Struct("<II")
# The number -1 asks the glue to free a block (`data_stack/glue.rs` in the toolchain).
_FREE = struct.Struct("<qq")


class Arguments:
    """The numbers that values travel as, and the buffers that those point to."""

    __slots__ = ("kept", "words")

    def __init__(self) -> None:
        self.words: list[int] = []
        self.kept: list[bytes] = []

    def lend(self, data: bytes) -> int:
        """The address of `data`, which stays valid for as long as this object lives."""
        self.kept.append(data)
        return address_of(data)


class Type:
    """A WIT type. `words` is how many numbers one of its values travels as."""

    size: int
    alignment: int
    words: int

    def load(self, buffer: Any, at: int) -> Any:
        """Reads a value, and frees what the host allocated for it."""
        raise NotImplementedError

    def store(self, value: Any, buffer: bytearray, at: int, arguments: Arguments) -> None:
        """Writes a value."""
        raise NotImplementedError

    def lower(self, value: Any, arguments: Arguments) -> None:
        """Adds a value's numbers to `arguments`."""
        raise NotImplementedError

    def lift(self, words: Iterator[int]) -> Any:
        """The inverse of `lower`."""
        raise NotImplementedError


class Number(Type):
    """A number with this `struct` format."""

    def __init__(self, format: str) -> None:
        self.format, self._struct = format, struct.Struct(f"<{format}")
        self.size = self.alignment = self._struct.size
        self.words = 1

    def load(self, buffer: Any, at: int) -> Any:
        return self._struct.unpack_from(buffer, at)[0]

    def store(self, value: Any, buffer: bytearray, at: int, arguments: Arguments) -> None:
        self._struct.pack_into(buffer, at, value)

    def lower(self, value: Any, arguments: Arguments) -> None:
        bits = int.from_bytes(self._struct.pack(value), "little", signed=self.format in "bh")
        arguments.words.append(bits % 2**64)

    def lift(self, words: Iterator[int]) -> Any:
        return self._struct.unpack_from(next(words).to_bytes(8, "little"))[0]


class Converted(Type):
    """A type that lies as another does, but has other Python values: an enum, flags, a handle."""

    def __init__(self, raw: Type, wrap: Callable[[Any], Any], unwrap: Callable[[Any], Any]) -> None:
        self._raw, self._wrap, self._unwrap = raw, wrap, unwrap
        self.size, self.alignment, self.words = raw.size, raw.alignment, raw.words

    def load(self, buffer: Any, at: int) -> Any:
        return self._wrap(self._raw.load(buffer, at))

    def store(self, value: Any, buffer: bytearray, at: int, arguments: Arguments) -> None:
        self._raw.store(self._unwrap(value), buffer, at, arguments)

    def lower(self, value: Any, arguments: Arguments) -> None:
        self._raw.lower(self._unwrap(value), arguments)

    def lift(self, words: Iterator[int]) -> Any:
        return self._wrap(self._raw.lift(words))


class List(Type):
    """A list, which is `bytes` if it has no type for its items."""

    size, alignment, words = 8, 4, 2

    def __init__(self, item: Type | None = None) -> None:
        self._item = item

    def load(self, buffer: Any, at: int) -> Any:
        return self._take(*_POINTER_AND_LENGTH.unpack_from(buffer, at))

    def store(self, value: Any, buffer: bytearray, at: int, arguments: Arguments) -> None:
        _POINTER_AND_LENGTH.pack_into(buffer, at, *self._lend(value, arguments))

    def lower(self, value: Any, arguments: Arguments) -> None:
        arguments.words += self._lend(value, arguments)

    def lift(self, words: Iterator[int]) -> Any:
        return self._take(next(words), next(words))

    def _take(self, address: int, length: int) -> Any:
        if (item := self._item) is None:
            taken: Any = bytes(memory(address, length))
        else:
            items = memory(address, length * item.size)
            taken = [item.load(items, at) for at in range(0, len(items), item.size)]
        if length:
            _host.call(_FREE.pack(-1, address))
        return taken

    def _lend(self, value: Any, arguments: Arguments) -> tuple[int, int]:
        if (item := self._item) is None:
            data = value if type(value) is bytes else bytes(memoryview(value))
            return arguments.lend(data), len(data)
        items = bytearray(len(value) * item.size)
        for nth, each in enumerate(value):
            item.store(each, items, nth * item.size, arguments)
        return arguments.lend(bytes(items)), len(value)


class Record(Type):
    """A dataclass, or without one a tuple."""

    def __init__(self, fields: Sequence[Type], kind: Any = None) -> None:
        self._make = kind or (lambda *values: values)
        self._names = kind and [field.name for field in dataclasses.fields(kind)]
        self._fields: list[tuple[Type, int]] = []
        end, format = 0, "<"
        for field in fields:
            start = _aligned(end, field.alignment)
            self._fields.append((field, start))
            format += "x" * (start - end) + getattr(field, "format", "")
            end = start + field.size
        self.alignment = max(field.alignment for field in fields)
        self.size, self.words = _aligned(end, self.alignment), sum(it.words for it in fields)
        # Every `stat` returns a record of numbers, which is read in one step.
        self._numbers = all(type(it) is Number for it in fields) and struct.Struct(format)

    def load(self, buffer: Any, at: int) -> Any:
        if self._numbers:
            return self._make(*self._numbers.unpack_from(buffer, at))
        return self._make(*[field.load(buffer, at + start) for field, start in self._fields])

    def store(self, value: Any, buffer: bytearray, at: int, arguments: Arguments) -> None:
        for (field, start), part in zip(self._fields, self._parts(value), strict=True):
            field.store(part, buffer, at + start, arguments)

    def lower(self, value: Any, arguments: Arguments) -> None:
        for (field, _), part in zip(self._fields, self._parts(value), strict=True):
            field.lower(part, arguments)

    def lift(self, words: Iterator[int]) -> Any:
        return self._make(*[field.lift(words) for field, _ in self._fields])

    def _parts(self, value: Any) -> Any:
        return [getattr(value, name) for name in self._names] if self._names else value


class Variant(Type):
    """One of up to 256 cases. Its value is the number of the case, and the payload or None."""

    def __init__(self, cases: Sequence[Type | None]) -> None:
        self._cases = cases
        payloads = [case for case in cases if case]
        # The payload follows the one byte that says the case.
        self.alignment = max((it.alignment for it in payloads), default=1)
        largest = max((it.size for it in payloads), default=0)
        self.size = _aligned(self.alignment + largest, self.alignment)
        self.words = 1 + max((it.words for it in payloads), default=0)

    def load(self, buffer: Any, at: int) -> Any:
        case = self._cases[buffer[at]]
        return buffer[at], case and case.load(buffer, at + self.alignment)

    def store(self, value: Any, buffer: bytearray, at: int, arguments: Arguments) -> None:
        buffer[at], payload = value
        if case := self._cases[buffer[at]]:
            case.store(payload, buffer, at + self.alignment, arguments)

    def lower(self, value: Any, arguments: Arguments) -> None:
        number, payload = value
        end = len(arguments.words) + self.words
        arguments.words.append(number)
        if case := self._cases[number]:
            case.lower(payload, arguments)
        arguments.words += [0] * (end - len(arguments.words))

    def lift(self, words: Iterator[int]) -> Any:
        number, *rest = (next(words) for _ in range(self.words))
        case = self._cases[number]
        return number, case and case.lift(iter(rest))


def importer(number: int, parameters: Sequence[Type], result: Type | None) -> Callable[..., Any]:
    """Calls the host function with this number. The host writes its result into the request."""
    words = sum(parameter.words for parameter in parameters)
    pack = struct.Struct(f"<{1 + words}Q{max(result.size, 8) if result else 0}x").pack
    result_at = 8 + 8 * words

    def call(*values: Any) -> Any:
        arguments = Arguments()
        for parameter, value in zip(parameters, values, strict=True):
            parameter.lower(value, arguments)
        request = pack(number, *arguments.words)
        _host.call(request)
        return result and result.load(request, result_at)

    return call


def _aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment

"""Answers in Python for C functions of libc, SQLite and CPython, which come ready-built.

Each `Hook` leaves a record in the heap. The linker finds it in the snapshot, and puts a wrapper in
front of the C function that it names (`link/hooks.rs` in the toolchain, which has the same
offsets). So no hook runs while the snapshot is being made. The data stack's code is compiled
before that, with a wrapper for each name in `data_stack/layout.rs`, and the records move to those.
"""

import posix
import struct
from collections.abc import Callable
from typing import Any, NamedTuple, cast

_NAME, _HANDLER, _OUTCOME, _ERRNO, _ARGUMENTS, _RECORD_BYTES = 16, 64, 68, 72, 88, 160
_GO_ON, _RETURN_RESULT, _CALL_WITH_NEW_ARGUMENTS = range(3)
_WORD = struct.Struct("<I")
_SIGNED_WORD = struct.Struct("<i")
_ANSWER = struct.Struct("<II4xq")

_HALF_BITS, _WITHIN_HALF = 31, 2**31 - 1
_PAGE_BYTES = 65536


class _Halves(dict[int, memoryview]):
    """The two halves of the address space. The linker makes two unused functions return them."""

    def __missing__(self, half: int) -> memoryview:
        view: memoryview = getattr(posix, ("_inputhook", "_is_inputhook_installed")[half])()
        return self.setdefault(half, view)


_halves = _Halves()


def marked_record(kind: bytes, size: int) -> bytearray:
    """Zeroed memory that the linker finds by the marker at its start. `kind` has six bytes."""
    record = bytearray(size)
    # In two parts, so that the whole marker stands nowhere but in a record.
    record[:8] = b"\xf7neuron\xf8"
    record[8:16] = b"\xf9" + kind + b"\xfa"
    return record


class WithErrno(NamedTuple):
    """A handler's answer that also sets C's `errno`."""

    errno: int
    result: int | None = None


type Handler = Callable[..., int | list[int] | WithErrno | None]


class Hook:
    """Calls `handler` with the C function's arguments. Those of 32 bits come unsigned.

    The handler returns the function's result, or None to let the function run, or a list of other
    arguments to run it with.
    """

    def __init__(self, function: str, handler: Handler, enabled: bool) -> None:
        self.function = function
        self._handler = handler
        self._arguments = struct.Struct(f"<{cast(Any, handler).__code__.co_argcount}q")
        self._entry = self._call
        record = marked_record(b" hook ", _RECORD_BYTES)
        self._record: bytearray | memoryview = record
        record[_NAME : _NAME + len(function)] = function.encode()
        self.enable(enabled)
        hooks.append(self)

    def move_to(self, address: int) -> None:
        """Puts the record where a wrapper already looks for it."""
        record = memory(address, _RECORD_BYTES)
        record[:] = self._record
        self._record = record

    def enable(self, enabled: bool = True) -> None:
        """Turns the hook on or off."""
        _WORD.pack_into(self._record, _HANDLER, id(self._entry) if enabled else 0)

    @property
    def errno(self) -> int:
        """C's `errno` when the function was called."""
        return int(_WORD.unpack_from(self._record, _ERRNO)[0])

    def _call(self) -> None:
        record = self._record
        (errno,) = _WORD.unpack_from(record, _ERRNO)
        answer = self._handler(*self._arguments.unpack_from(record, _ARGUMENTS))
        if type(answer) is WithErrno:
            errno, answer = answer
        if answer is None:
            _ANSWER.pack_into(record, _OUTCOME, _GO_ON, errno, 0)
        elif type(answer) is list:
            _ANSWER.pack_into(record, _OUTCOME, _CALL_WITH_NEW_ARGUMENTS, errno, 0)
            self._arguments.pack_into(record, _ARGUMENTS, *answer)
        else:
            _ANSWER.pack_into(record, _OUTCOME, _RETURN_RESULT, errno, answer)


hooks: list[Hook] = []


def hook(function: str, enabled: bool = True) -> Callable[[Handler], Hook]:
    """Makes the decorated function the handler for a C function."""
    return lambda handler: Hook(function, handler, enabled)


def memory(address: int, size: int) -> memoryview:
    """The bytes at a C pointer, to read or write."""
    start = address & _WITHIN_HALF
    return _halves[address >> _HALF_BITS][start : start + size]


def read_word(address: int) -> int:
    """The unsigned 32-bit number or the pointer at `address`."""
    return int.from_bytes(memory(address, 4), "little")


def write_word(address: int, value: int) -> None:
    """Stores a signed 32-bit number, unless `address` is null."""
    if address:
        _SIGNED_WORD.pack_into(_halves[address >> _HALF_BITS], address & _WITHIN_HALF, value)


def read_string(address: int) -> bytes:
    """The C string at `address`."""
    text = b""
    while True:
        # The memory may end where a page does.
        piece = bytes(memory(address, min(256, _PAGE_BYTES - address % _PAGE_BYTES)))
        head, end, _ = piece.partition(b"\0")
        text += head
        if end:
            return text
        address += len(piece)


def address_of(data: bytes) -> int:
    """A C pointer to `data`, which ends with a zero. The caller keeps `data` alive."""
    return id(data) + bytes.__basicsize__ - 1


def as_signed(word: int) -> int:
    """The same 32 bits as a signed number."""
    return word - (word >> 31 << 32)

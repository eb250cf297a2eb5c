"""Takes the bytecode of CPython 3.14 or 3.15 apart into instructions, and puts it together."""

import dis
import itertools
import opcode
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any, NamedTuple, cast

# First and last line, first and last column.
type Position = tuple[int | None, ...]

_CACHES: dict[str, int] = cast(Any, opcode)._inline_cache_entries
_JUMPS = frozenset(opcode.opname[number] for number in opcode.hasjump)
_NO_POSITION, _LONG_POSITION = 15, 14
_MOST_UNITS_PER_POSITION = 8


class Handler(NamedTuple):
    """Where an exception goes."""

    target: Instruction
    # The depth of the stack there, doubled, plus one if the handler takes the offset too.
    depth_and_offset: int


@dataclass(eq=False, slots=True)
class Instruction:
    """An instruction whose jump and handler do not depend on offsets."""

    name: str
    argument: int = 0
    target: Instruction | None = None
    position: Position = (None, None, None, None)
    handler: Handler | None = None


def disassemble(code: CodeType) -> list[Instruction]:
    """The instructions of `code`."""
    units, positions = code.co_code, list(code.co_positions())
    starts: dict[int, Instruction] = {}
    jumps: list[tuple[Instruction, int]] = []
    start = at = argument = 0
    while at < len(positions):
        name, argument = opcode.opname[units[2 * at]], argument << 8 | units[2 * at + 1]
        position = positions[at]
        at += 1 + _CACHES.get(name, 0)
        if name == "EXTENDED_ARG":
            continue
        instruction = starts[start] = Instruction(name, argument, position=position)
        if name in _JUMPS:
            is_backward = "BACKWARD" in name or name == "END_ASYNC_FOR"
            jumps.append((instruction, at - argument if is_backward else at + argument))
        start, argument = at, 0
    for instruction, target in jumps:
        instruction.target = starts[target]
    for entry in cast(Any, dis)._parse_exception_table(code):
        handler = Handler(starts[entry.target // 2], entry.depth << 1 | entry.lasti)
        for at in range(entry.start // 2, entry.end // 2):
            if at in starts:
                starts[at].handler = handler
    return list(starts.values())


def assemble(instructions: list[Instruction], like: CodeType, **changes: Any) -> CodeType:
    """A copy of `like` with these instructions."""
    starts, sizes = _lay_out(instructions)
    units = bytearray()
    for instruction, size in zip(instructions, sizes, strict=True):
        caches = _CACHES.get(instruction.name, 0)
        *high, low = instruction.argument.to_bytes(size - caches)
        for byte in high:
            units += bytes((opcode.EXTENDED_ARG, byte))
        units += bytes((opcode.opmap[instruction.name], low)) + bytes(2 * caches)
    sized = list(zip(instructions, sizes, strict=True))
    return like.replace(
        co_code=bytes(units),
        co_linetable=bytes(_positions(sized, like.co_firstlineno)),
        co_exceptiontable=bytes(_handlers(sized, starts)),
        **changes,
    )


def _lay_out(instructions: list[Instruction]) -> tuple[dict[Instruction, int], list[int]]:
    """Sets each jump's argument. One that outgrows its bytes moves the rest, so this repeats."""
    sizes = [_size(instruction) for instruction in instructions]
    while True:
        starts = dict(zip(instructions, itertools.accumulate(sizes, initial=0), strict=False))
        is_settled = True
        for index, instruction in enumerate(instructions):
            if instruction.target is not None:
                end = starts[instruction] + sizes[index]
                instruction.argument = abs(starts[instruction.target] - end)
                if _size(instruction) > sizes[index]:
                    sizes[index], is_settled = _size(instruction), False
        if is_settled:
            return starts, sizes


def _size(instruction: Instruction) -> int:
    return ((instruction.argument.bit_length() + 7) // 8 or 1) + _CACHES.get(instruction.name, 0)


def _positions(sized: list[tuple[Instruction, int]], previous_line: int) -> Iterator[int]:
    for (line, last_line, *columns), run in itertools.groupby(sized, lambda it: it[0].position):
        total = sum(size for _, size in run)
        for done in range(0, total, _MOST_UNITS_PER_POSITION):
            length = min(total - done, _MOST_UNITS_PER_POSITION)
            yield 0x80 | (_NO_POSITION if line is None else _LONG_POSITION) << 3 | length - 1
            if line is None:
                continue
            step, previous_line = line - previous_line, line
            numbers = [abs(step) << 1 | (step < 0), (last_line or line) - line]
            for number in numbers + [0 if column is None else column + 1 for column in columns]:
                *low, high = _six_bit_digits(number)
                yield from (0x40 | digit for digit in low)
                yield high


def _handlers(
    sized: list[tuple[Instruction, int]], starts: dict[Instruction, int]
) -> Iterator[int]:
    for handler, group in itertools.groupby(sized, lambda it: it[0].handler):
        if handler is None:
            continue
        run = list(group)
        start, length = starts[run[0][0]], sum(size for _, size in run)
        first_byte = 0x80
        for number in (start, length, starts[handler.target], handler.depth_and_offset):
            digits = _six_bit_digits(number)
            while digits:
                yield first_byte | digits.pop() | (0x40 if digits else 0)
                first_byte = 0


def _six_bit_digits(number: int) -> list[int]:
    """Lowest first."""
    return [number >> shift & 63 for shift in range(0, number.bit_length() or 1, 6)]

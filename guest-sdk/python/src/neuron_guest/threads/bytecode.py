"""Rewrites a function as a generator that does the same, and yields where its thread pauses.

Each call `f(x)` becomes `yield from g(x) if (g := pausable(f)) else f(x)`.
"""

import dataclasses
import itertools
import sys
from collections.abc import Callable, Generator
from types import CodeType
from typing import Any, NamedTuple

from .assembly import Handler, Instruction, assemble, disassemble

type Steps[T = Any] = Generator[None, None, T]

_CO_GENERATOR = 0x20
# From CPython 3.15 on, an iterator lies on the stack with an index, or a null, above it.
_ITERATOR_SLOTS = 2 if sys.version_info >= (3, 15) else 1
_EXTRA_STACK = 3 + _ITERATOR_SLOTS
_AFTER_YIELD, _AFTER_YIELD_FROM = 1, 2

# A `while` loop gives way after this many turns, since it may be waiting for another thread.
TURNS_PER_SLICE = 1000
is_slice_over = itertools.cycle([False] * (TURNS_PER_SLICE - 1) + [True]).__next__


class _Stopped(NamedTuple):
    """Carries a `StopIteration` out of a generator, where raising it would mean returning."""

    error: StopIteration


def outcome(returned: Any) -> Any:
    """What the original function would have returned or raised."""
    if type(returned) is _Stopped:
        raise returned.error
    return returned


class Rewriter:
    """Rewrites one function.

    `pausable` maps a callable to one that returns `Steps`, or to None. `prefetch`, if given, is
    called with the iterator of a `for` loop before each turn, and may pause too.
    """

    def __init__(
        self,
        code: CodeType,
        pausable: Callable[[Any], Any],
        prefetch: Callable[[Any], None] | None,
        gives_way: bool,
    ) -> None:
        self._code = code
        self._pausable, self._prefetch, self._gives_way = pausable, prefetch, gives_way
        self._constants = list(code.co_consts)
        self._indices: dict[int, int] = {}

    def rewrite(self) -> CodeType | None:
        """The generator's code, or None if the function has nowhere to pause."""
        old = disassemble(self._code)
        first = next(index for index, it in enumerate(old) if it.name == "RESUME")
        loops = {it for it in old if it.name == "FOR_ITER"}
        expansions = [self._expand(instruction, loops) for instruction in old[first:]]
        if not any(expansions):
            return None

        rescue = self._return_stop_iteration()
        new = [*old[:first], Instruction("RETURN_GENERATOR"), Instruction("POP_TOP")]
        for instruction, expansion in zip(old[first:], expansions, strict=True):
            instruction.handler = instruction.handler or Handler(rescue[0], 1)
            new.append(instruction)
            if expansion:
                # It stays as the place to which jumps lead.
                instruction.name, instruction.argument, instruction.target = "NOP", 0, None
                for part in expansion:
                    part.position, part.handler = instruction.position, instruction.handler
                new += expansion
        return assemble(
            new + rescue,
            self._code,
            co_consts=tuple(self._constants),
            co_flags=self._code.co_flags | _CO_GENERATOR,
            co_stacksize=self._code.co_stacksize + _EXTRA_STACK,
        )

    def _expand(self, old: Instruction, for_loops: set[Instruction]) -> list[Instruction]:
        if old.name in ("CALL", "CALL_KW", "CALL_FUNCTION_EX"):
            return self._call(old)
        if old.name == "JUMP_BACKWARD" and self._gives_way and old.target not in for_loops:
            return self._give_way(dataclasses.replace(old))
        if old.name == "FOR_ITER" and self._prefetch:
            arguments = [self._load(self._prefetch), Instruction("COPY", 1 + _ITERATOR_SLOTS)]
            call = self._call(Instruction("CALL"))
            return [*arguments, *call, Instruction("POP_TOP"), dataclasses.replace(old)]
        return []

    def _call(self, call: Instruction) -> list[Instruction]:
        # How far down the stack the callable lies.
        depth = {"CALL": call.argument + 2, "CALL_KW": call.argument + 3}.get(call.name, 4)
        plain, done, end = Instruction("POP_TOP"), Instruction("END_SEND"), Instruction("NOP")
        send = Instruction("SEND", target=done)
        return [
            self._load(self._pausable),
            Instruction("COPY", depth + 1),
            Instruction("CALL"),
            Instruction("COPY", 1),
            Instruction("POP_JUMP_IF_NONE", target=plain),
            Instruction("NOT_TAKEN"),
            Instruction("SWAP", depth + 1),
            Instruction("POP_TOP"),
            dataclasses.replace(call),
            *(Instruction("PUSH_NULL") for _ in range(1, _ITERATOR_SLOTS)),
            self._load(None),
            send,
            Instruction("YIELD_VALUE", 1),
            Instruction("RESUME", _AFTER_YIELD_FROM),
            Instruction("JUMP_BACKWARD_NO_INTERRUPT", target=send),
            done,
            *self._apply(outcome),
            Instruction("JUMP_FORWARD", target=end),
            plain,
            dataclasses.replace(call),
            end,
        ]

    def _give_way(self, jump: Instruction) -> list[Instruction]:
        return [
            self._load(is_slice_over),
            Instruction("PUSH_NULL"),
            Instruction("CALL"),
            Instruction("POP_JUMP_IF_FALSE", target=jump),
            Instruction("NOT_TAKEN"),
            self._load(None),
            Instruction("YIELD_VALUE"),
            Instruction("RESUME", _AFTER_YIELD),
            Instruction("POP_TOP"),
            jump,
        ]

    def _return_stop_iteration(self) -> list[Instruction]:
        """The handler of last resort. The stack holds the failing offset and the exception."""
        reraise = Instruction("RERAISE", 1)
        return [
            self._load(StopIteration),
            Instruction("CHECK_EXC_MATCH"),
            Instruction("POP_JUMP_IF_FALSE", target=reraise),
            Instruction("NOT_TAKEN"),
            Instruction("SWAP", 2),
            Instruction("POP_TOP"),
            *self._apply(_Stopped),
            Instruction("RETURN_VALUE"),
            reraise,
        ]

    def _apply(self, function: object) -> list[Instruction]:
        """Replaces the top of the stack with `function` of it."""
        return [self._load(function), Instruction("SWAP", 2), Instruction("CALL")]

    def _load(self, constant: object) -> Instruction:
        if id(constant) not in self._indices:
            self._indices[id(constant)] = len(self._constants)
            self._constants.append(constant)
        return Instruction("LOAD_CONST", self._indices[id(constant)])

"""A compiled neuron or script: what `compile` gives the host, and gets back for each call."""

import marshal
from types import CodeType
from typing import Any, NamedTuple

BODY = "body.py"
TESTS = "test_birth.py"
SCRIPT = "__main__.py"
# The global in which a script leaves the value of its last expression.
RESULT = "__result__"
# The global that holds a script's input, from which its constants may take their values.
INPUT = "__input__"


class Program(NamedTuple):
    """What a call may not need stays marshalled, so that it costs nothing to unpack."""

    # The entry function's name, or None for a script.
    entry: str | None
    needs_loop: bool
    code: CodeType
    # By dotted name: whether it is a package, and its marshalled code.
    modules: dict[str, tuple[bool, bytes]]
    takes_context: bool
    # For `arguments.convert`.
    conversions: dict[str, Any]
    extras: bytes
    has_packages: bool = False


def pack(program: Program) -> bytes:
    """The program as the host keeps it."""
    return marshal.dumps(tuple(program))


def unpack(packed: bytes) -> Program:
    """The inverse of `pack`."""
    return tuple.__new__(Program, marshal.loads(packed))


def pack_extras(tests: CodeType | None, sources: dict[str, str]) -> bytes:
    """What only a test or a traceback needs."""
    return marshal.dumps((tests, sources))


def tests(program: Program) -> CodeType:
    """The code of `test_birth.py`."""
    code: CodeType = marshal.loads(program.extras)[0]
    return code


def sources(program: Program) -> dict[str, str]:
    """The text of each file, by the name that its code has."""
    texts: dict[str, str] = marshal.loads(program.extras)[1]
    return texts


def needs_loop(source: str) -> bool:
    """Only asyncio can suspend a coroutine, and no way of importing it avoids its name."""
    return "asyncio" in source

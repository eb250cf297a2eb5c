"""Stands in front of a function that is written in C."""

import functools
from types import MethodType
from typing import Any

from ..native import as_signed, read_word, write_word

# The field of a type that holds its flags, and one of them.
_FLAGS, _IMMUTABLE = 84, 1 << 8


def set_on_builtin_type(kind: type, name: str, value: object) -> None:
    """As `setattr`, which a class that is written in C would refuse."""
    address = id(kind) + _FLAGS
    immutable = read_word(address) & _IMMUTABLE
    write_word(address, as_signed(read_word(address) & ~_IMMUTABLE))
    setattr(kind, name, value)
    write_word(address, as_signed(read_word(address) | immutable))


class Wrapper:
    """Passes for the function in all but a call, which a subclass defines."""

    __wrapped__: Any

    def __init__(self, function: Any) -> None:
        functools.update_wrapper(self, function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __get__(self, instance: object, owner: object = None) -> Any:
        binds = instance is not None and hasattr(self.__wrapped__, "__get__")
        return MethodType(self.__call__, instance) if binds else self

    # An array type of another package looks a function up by the one that numpy passes it.
    def __eq__(self, other: object) -> bool:
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> str:
        return str(self.__wrapped__.__name__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

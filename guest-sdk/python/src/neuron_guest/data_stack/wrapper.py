"""Stands in front of a function that is written in C."""

import functools
from types import MethodType
from typing import Any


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

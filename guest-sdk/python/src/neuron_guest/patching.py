"""Puts the runtime's own functions into the standard library's modules."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class Builtin(staticmethod):  # type: ignore[type-arg]
    """A Python function in the place of a C one. Stored in a class, it does not become a method."""

    def __reduce__(self) -> str:
        return str(vars(self)["__name__"])

    def __repr__(self) -> str:
        return f"<built-in function {self.__reduce__()}>"


def add_module(name: str) -> ModuleType:
    """An empty module in the place of a C module that WASI lacks."""
    module = sys.modules[name] = ModuleType(name)
    module.__spec__ = ModuleSpec(name, None)
    return module


def replace(owner: object, **attributes: object) -> None:
    """Sets attributes that the type checker knows as fixed, or does not know."""
    for name, value in attributes.items():
        setattr(owner, name, value)


def replace_builtins(*modules: Any, **functions: Callable[..., Any]) -> None:
    """Gives each module these functions, as if the first one had them from C."""
    for name, function in functions.items():
        builtin = Builtin(function)
        replace(builtin, __name__=name, __qualname__=name, __module__=modules[0].__name__)
        for module in modules:
            setattr(module, name, builtin)

"""Makes the modules that componentize-py would generate, from a description of the WIT."""

import dataclasses
import enum
import functools
import keyword
import operator
import sys
import weakref
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, Self

from ..patching import add_module, replace
from . import abi

_FORMATS = {"bool": "?", "u8": "B", "u16": "H", "u32": "I", "u64": "Q", "f32": "f", "f64": "d"}
_FORMATS |= {"s8": "b", "s16": "h", "s32": "i", "s64": "q"}
_STRING = abi.Converted(abi.List(), bytes.decode, str.encode)


class Err(Exception):
    """The error of a `result`, which a function raises rather than returns."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Resource:
    """Owns a handle, which it drops when it is closed or collected."""

    _drop: Callable[[int], None]

    def __init__(self, handle: int) -> None:
        self.handle = handle
        self.finalizer = weakref.finalize(self, type(self)._drop, handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.finalizer()


class Bindings:
    """Adds `wit_world.imports` and `componentize_py_types` to `sys.modules`."""

    def __init__(self, description: dict[str, Any]) -> None:
        replace(add_module("componentize_py_types"), Err=Err)
        replace(add_module("wit_world"), __path__=[], imports=add_module("wit_world.imports"))
        replace(sys.modules["wit_world.imports"], __path__=[])
        self._description = description
        # What the host has yet to read of an export's result.
        self._returned = abi.Arguments()
        self._types: list[abi.Type] = []
        self._classes: list[Any] = []
        for each in description["types"]:
            self._define(each)
        for number, each in enumerate(description["imports"]):
            self._import(number, each)

    def call_export(self, call: Callable[..., object], number: int, words: Iterator[int]) -> int:
        """Calls `call` with an export's name and arguments, and returns the result's address."""
        export = self._description["exports"][number]
        values = [self._type(parameter).lift(words) for parameter in export["parameters"]]
        try:
            outcome = 0, call(_name(export["name"]), *values)
        except Err as failed:
            outcome = 1, failed.value
        result, self._returned = self._type(export["result"]), abi.Arguments()
        buffer = bytearray(result.size)
        result.store(outcome, buffer, 0, self._returned)
        return self._returned.lend(bytes(buffer))

    def _type(self, reference: int | str) -> abi.Type:
        if isinstance(reference, int):
            return self._types[reference]
        return _STRING if reference == "string" else abi.Number(_FORMATS[reference])

    def _define(self, described: dict[str, Any]) -> None:
        names = [name for name, _ in described["members"]]
        references = [reference for _, reference in described["members"]]
        types: list[Any] = [None if it is None else self._type(it) for it in references]
        title = _title(described["name"] or "")
        module = _interface(described["interface"] or "world")
        kind: Any = None
        made: abi.Type
        match described["kind"]:
            case "alias":
                made = types[0]
            case "list":
                made = abi.List(None if references == ["u8"] else types[0])
            case "tuple":
                made = abi.Record(types)
            case "record":
                kind = _dataclass(module, title, [_name(name) for name in names])
                made = abi.Record(types, kind)
            case "result":
                made = abi.Variant(types)
            case "option":
                made = abi.Converted(abi.Variant([None, *types]), operator.itemgetter(1), _some)
            case "variant":
                made = _variant(module, title, names, types)
            case "enum" | "flags":
                base: Any = enum.Enum if described["kind"] == "enum" else enum.Flag
                members = [_name(name.upper()) for name in names]
                kind = base(title, members, start=int(base is enum.Flag), module=module.__name__)
                bits = len(names) if base is enum.Flag else len(names).bit_length()
                raw = abi.Number("B" if bits <= 8 else "H" if bits <= 16 else "I")
                made = abi.Converted(raw, kind, operator.attrgetter("_value_"))
            case _:
                kind = type(title, (_Resource,), {"__module__": module.__name__})
                made = abi.Converted(abi.Number("I"), kind, operator.attrgetter("handle"))
        if kind:
            setattr(module, title, kind)
        self._types.append(made)
        self._classes.append(kind)

    def _import(self, number: int, described: dict[str, Any]) -> None:
        result = None if described["result"] is None else self._type(described["result"])
        function = abi.importer(number, [*map(self._type, described["parameters"])], result)
        if type(result) is abi.Variant:
            function = _raising(function)
        resource = described["resource"]
        owner = _interface(described["interface"]) if resource is None else self._classes[resource]
        setattr(owner, _name(described["name"]), function)


def _raising(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*values: Any) -> Any:
        has_failed, value = function(*values)
        if has_failed:
            raise Err(value)
        return value

    return call


def _some(value: object) -> tuple[int, object]:
    return int(value is not None), value


def _variant(module: ModuleType, title: str, names: list[str], types: list[Any]) -> abi.Type:
    """Each case is a class, such as `SeekFrom_Start`."""
    cases = [
        _dataclass(module, f"{title}_{_title(name)}", ["value"] if payload else [])
        for name, payload in zip(names, types, strict=True)
    ]
    replace(module, **{case.__name__: case for case in cases})

    def wrap(value: tuple[int, Any]) -> Any:
        number, payload = value
        return cases[number](payload) if types[number] else cases[number]()

    def unwrap(value: Any) -> tuple[int, Any]:
        return cases.index(type(value)), getattr(value, "value", None)

    return abi.Converted(abi.Variant(types), wrap, unwrap)


def _dataclass(module: ModuleType, title: str, fields: list[str]) -> Any:
    return dataclasses.make_dataclass(title, fields, module=module.__name__)


@functools.cache
def _interface(name: str) -> ModuleType:
    module = add_module(f"wit_world.imports.{_name(name)}")
    setattr(sys.modules["wit_world.imports"], _name(name), module)
    return module


def _name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name.replace("-", "_")


def _title(name: str) -> str:
    return name.title().replace("-", "")

"""The JSON Schema that a type hint stands for."""

import ast
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from ..arguments import Conversion
from .names import Definition, Names, NotConstant

_DEEPEST = 24
_MOST_HINTS = 10_000

_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_TEXT = {"type": "string"}
# For each plain type: its schema, what an input's schema adds, and how an input becomes one.
_PLAIN: dict[str, tuple[dict[str, Any], dict[str, Any], Conversion]] = {
    "str": (_TEXT, {}, None),
    "bool": ({"type": "boolean"}, {}, None),
    "int": ({"type": "integer"}, {}, None),
    "float": ({"type": "number"}, {}, None),
    "object": ({}, {}, None),
    "Any": ({}, {}, None),
    "pathlib.Path": (_TEXT, {}, ("path",)),
    "os.PathLike": (_TEXT, {}, ("path",)),
    "pathlib.PurePath": (_TEXT, {}, ("call", "pathlib", "PurePath")),
    "datetime.date": (_TEXT, {"format": "date"}, ("iso", "datetime", "date")),
    "datetime.datetime": (_TEXT, {"format": "date-time"}, ("iso", "datetime", "datetime")),
    "datetime.time": (_TEXT, {}, ("iso", "datetime", "time")),
    "datetime.timedelta": ({"type": "number"}, {}, ("seconds",)),
    "uuid.UUID": (_TEXT, {"format": "uuid"}, ("call", "uuid", "UUID")),
    "decimal.Decimal": (_TEXT, {"pattern": r"^-?\d+(\.\d+)?$"}, ("call", "decimal", "Decimal")),
}
_SEQUENCES = {
    **dict.fromkeys(("list", "List", "Sequence", "Iterable", "Collection"), "list"),
    **dict.fromkeys(("set", "Set", "AbstractSet"), "set"),
    **dict.fromkeys(("frozenset", "FrozenSet"), "frozenset"),
    **dict.fromkeys(("tuple", "Tuple"), "tuple"),
}
_MAPPINGS = ("dict", "Dict", "Mapping", "MutableMapping")
_WRAPPERS = ("Required", "NotRequired", "ReadOnly", "Final")


class Shape(NamedTuple):
    """A hint's schema, and how a value of that schema becomes one of the hint."""

    schema: dict[str, Any]
    conversion: Conversion = None


class Field(NamedTuple):
    """A parameter, or a field of a class."""

    module: str
    name: str
    hint: ast.expr | None
    is_required: bool
    default: ast.expr | None = None
    description: str | None = None


class Unsupported(Exception):
    """No JSON input stands for this hint."""

    def __init__(self, hint: ast.expr) -> None:
        super().__init__(ast.unparse(hint)[:100])


class Reader:
    """Reads the hints of an input, or of a result. In a result, what it cannot read is anything."""

    def __init__(self, names: Names, *, is_input: bool) -> None:
        self._names, self._is_input = names, is_input
        self._open: list[ast.expr] = []
        self._count = 0

    def shape(self, module: str, hint: ast.expr | None) -> Shape:
        """The shape of a hint that is written in `module`."""
        if hint is None:
            return Shape({})
        self._count += 1
        is_endless = hint in self._open or len(self._open) > _DEEPEST or self._count > _MOST_HINTS
        self._open.append(hint)
        try:
            if is_endless:
                raise Unsupported(hint)
            return self._shape(module, hint)
        except (Unsupported, NotConstant, SyntaxError) as error:
            if not self._is_input:
                return Shape({})
            raise (error if isinstance(error, Unsupported) else Unsupported(hint)) from None
        finally:
            self._open.pop()

    def record(self, fields: Iterable[Field]) -> tuple[dict[str, Any], dict[str, Conversion]]:
        """The schema of an object with these fields, and the conversions that they need."""
        properties, required = {}, []
        conversions: dict[str, Conversion] = {}
        for field in fields:
            schema, conversion = self.shape(field.module, field.hint)
            with suppress(NotConstant):
                if field.default and self._is_input:
                    schema = _with_default(
                        schema, self._names.constant(field.module, field.default)
                    )
            if field.description:
                schema = {"description": field.description} | schema
            properties[field.name] = schema
            if field.is_required:
                required.append(field.name)
            if conversion:
                conversions[field.name] = conversion
        schema = {"type": "object", "properties": properties}
        return schema | ({"required": required} if required else {}), conversions

    def _shape(self, module: str, hint: ast.expr) -> Shape:
        match hint:
            case ast.Constant(None):
                return Shape({"type": "null"})
            case ast.Constant(str() as text):
                return self.shape(module, ast.parse(text, mode="eval").body)
            case ast.BinOp(left, ast.BitOr(), right):
                return self._union(hint, [self.shape(module, left), self.shape(module, right)])
        found = self._names.resolve(module, hint.value if isinstance(hint, ast.Subscript) else hint)
        if isinstance(found, Definition):
            if isinstance(found.node, ast.ClassDef):
                return self._class(hint, found)
            return self.shape(found.module, found.node)
        name, arguments = _short(found), _arguments(hint)
        if name in _PLAIN:
            schema, for_input, conversion = _PLAIN[name]
            return Shape(schema | for_input if self._is_input else schema, conversion)
        if name in _SEQUENCES:
            return self._sequence(module, _SEQUENCES[name], arguments)
        if name in _MAPPINGS:
            return self._mapping(module, hint, arguments)
        if not arguments:
            raise Unsupported(hint)
        if name == "Literal":
            if any(isinstance(each, ast.Attribute) for each in arguments):
                raise Unsupported(hint)
            return _choice(hint, [self._names.constant(module, each) for each in arguments])
        if name in ("Union", "Optional"):
            null = [Shape({"type": "null"})] if name == "Optional" else []
            return self._union(hint, [self.shape(module, each) for each in arguments] + null)
        if name == "Annotated" or name in _WRAPPERS:
            schema, conversion = self.shape(module, arguments[0])
            for note in arguments[1:]:
                if isinstance(note, ast.Constant) and isinstance(note.value, str):
                    schema = schema | {"description": note.value}
            return Shape(schema, conversion)
        raise Unsupported(hint)

    def _sequence(self, module: str, container: str, arguments: list[ast.expr]) -> Shape:
        is_open_ended = not arguments or getattr(arguments[-1], "value", None) is Ellipsis
        if container == "tuple" and not is_open_ended:
            shapes = [self.shape(module, each) for each in arguments]
            size = {"minItems": len(shapes), "maxItems": len(shapes)}
            schema = {"type": "array", "prefixItems": [each.schema for each in shapes], **size}
            return Shape(schema, ("tuple", [each.conversion for each in shapes]))
        items, each = self.shape(module, arguments[0] if arguments else None)
        conversion = ("items", container, each) if each or container != "list" else None
        return Shape({"type": "array", "items": items}, conversion)

    def _mapping(self, module: str, hint: ast.expr, arguments: list[ast.expr]) -> Shape:
        if len(arguments) != 2:
            return Shape({"type": "object"})
        keys, (values, each) = self.shape(module, arguments[0]), self.shape(module, arguments[1])
        if self._is_input and (keys.conversion or keys.schema.get("type", "string") != "string"):
            raise Unsupported(hint)
        schema = {"type": "object"} | ({"additionalProperties": values} if values else {})
        return Shape(schema, each and ("values", each))

    def _union(self, hint: ast.expr, shapes: list[Shape]) -> Shape:
        others = [shape for shape in shapes if shape.schema != {"type": "null"}]
        if self._is_input and len(others) > 1:
            # `str | Path` is satisfied by the string as it comes.
            as_given = [shape.schema.get("type") for shape in others if not shape.conversion]
            if any(each.conversion and each.schema.get("type") not in as_given for each in others):
                raise Unsupported(hint)
        conversion = others[0].conversion if len(others) == 1 else None
        return Shape(_any_of([shape.schema for shape in shapes]), conversion)

    def _class(self, hint: ast.expr, found: Definition) -> Shape:
        assert isinstance(found.node, ast.ClassDef)
        place = (found.module, found.node.name)
        if members := self._names.members(found):
            return Shape(_choice(hint, list(members.values())).schema, ("call", *place))
        is_dataclass, fields = self._fields(hint, found, 0)
        schema, conversions = self.record(fields.values())
        if is_dataclass:
            closed = {"additionalProperties": False} if self._is_input else {}
            return Shape(schema | closed, ("fields", *place, conversions))
        return Shape(schema, ("fields", "builtins", "dict", conversions) if conversions else None)

    def _fields(
        self, hint: ast.expr, found: Definition, depth: int
    ) -> tuple[bool, dict[str, Field]]:
        """Whether it is a dataclass rather than a `TypedDict`, and its fields."""
        module, node = found
        self._count += 1
        if not isinstance(node, ast.ClassDef) or depth > _DEEPEST or self._count > _MOST_HINTS:
            raise Unsupported(hint)
        marks = [self._name(module, getattr(each, "func", each)) for each in node.decorator_list]
        is_dataclass, is_dict = "dataclasses.dataclass" in marks, False
        fields: dict[str, Field] = {}
        for base in self._names.bases(found):
            if isinstance(base, Definition):
                base_is_dataclass, inherited = self._fields(hint, base, depth + 1)
                is_dict, fields = not base_is_dataclass, fields | inherited
            elif not (is_dict := _short(base) == "TypedDict"):
                raise Unsupported(hint)
        if is_dataclass == is_dict:
            raise Unsupported(hint)
        is_total = not any(
            each.arg == "total" and not self._names.constant(module, each.value)
            for each in node.keywords
        )
        for statement in node.body:
            match statement:
                case ast.AnnAssign(ast.Name(name), written, default):
                    outer = self._name(module, getattr(written, "value", written))
                    if outer in ("ClassVar", "dataclasses.KW_ONLY"):
                        continue
                    is_required = outer == "Required" or (is_total and outer != "NotRequired")
                    field = Field(module, name, written, is_required)
                    if default and self._is_input:
                        fields |= self._with_value(field, default)
                    else:
                        fields[name] = field
        return is_dataclass, fields

    def _with_value(self, field: Field, value: ast.expr) -> dict[str, Field]:
        """A dataclass's field that is set to `value`; none if the class does not take it."""
        default: ast.expr | None = value
        is_required = False
        if (
            isinstance(value, ast.Call)
            and self._name(field.module, value.func) == "dataclasses.field"
        ):
            options = {each.arg: each.value for each in value.keywords}
            if "init" in options and not self._names.constant(field.module, options["init"]):
                return {}
            default = options.get("default")
            is_required = not default and "default_factory" not in options
        return {field.name: field._replace(is_required=is_required, default=default)}

    def _name(self, module: str, node: Any) -> str:
        found = self._names.resolve(module, node)
        return _short(found) if isinstance(found, str) else ""


def _short(name: str) -> str:
    """`typing.Sequence` and `collections.abc.Sequence` are both `Sequence`."""
    module, _, last = name.rpartition(".")
    return last if module in ("builtins", "typing", "collections.abc") else name


def _arguments(hint: ast.expr) -> list[ast.expr]:
    if not isinstance(hint, ast.Subscript):
        return []
    return hint.slice.elts if isinstance(hint.slice, ast.Tuple) else [hint.slice]


def _choice(hint: ast.expr, options: list[Any]) -> Shape:
    if not all(type(each) in _JSON_TYPES and _is_exact(each) for each in options):
        raise Unsupported(hint)
    kinds = {_JSON_TYPES[type(each)] for each in options}
    return Shape(({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": options})


def _any_of(schemas: list[dict[str, Any]]) -> dict[str, Any]:
    options: list[dict[str, Any]] = []
    for schema in schemas:
        parts = schema["anyOf"] if schema.keys() == {"anyOf"} else [schema]
        options += [part for part in parts if part not in options]
    if {} in options:
        return {}
    return options[0] if len(options) == 1 else {"anyOf": options}


def _with_default(schema: dict[str, Any], default: Any) -> dict[str, Any]:
    """A default that JSON would change is left to Python, which applies it all the same."""
    if default is None:
        return _any_of([schema, {"type": "null"}])
    return schema | {"default": default} if _is_exact(default) else schema


def _is_exact(value: Any) -> bool:
    """Whether the host would give this very value back."""
    match value:
        case list():
            return all(map(_is_exact, value))
        case dict():
            return all(isinstance(key, str) and _is_exact([key, it]) for key, it in value.items())
        case int() | float():
            return abs(value) < 2**63
        case str():
            return value.encode(errors="replace").decode() == value
    return value is None

"""What a name in a type hint or a default stands for, found without running anything."""

import ast
from typing import Any, NamedTuple

from . import modules
from .findings import Source

_LONGEST_CHAIN = 32


class Definition(NamedTuple):
    """A class, or the expression that a global is set to, in one of the neuron's modules."""

    module: str
    node: ast.ClassDef | ast.expr


class NotConstant(Exception):
    """Only running the code would tell the value."""


class Names:
    """The globals of the body and of its modules."""

    def __init__(self, sources: dict[str, Source]) -> None:
        self._sources = sources
        self._globals: dict[str, dict[str, Definition | str]] = {}

    def resolve(self, module: str, node: ast.expr) -> Definition | str:
        """The neuron's own definition, or else a dotted name such as `typing.Optional`."""
        steps: list[str] = []
        while isinstance(node, ast.Attribute):
            steps.insert(0, node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return ""
        found = self._globals_of(module).get(node.id, f"builtins.{node.id}")
        for _ in range(_LONGEST_CHAIN):
            if isinstance(found, Definition):
                return "" if steps else found
            path = [*found.split("."), *steps]
            cuts = (
                at for at in range(len(path) - 1, 0, -1) if ".".join(path[:at]) in self._sources
            )
            if (cut := next(cuts, None)) is None:
                return ".".join(path)
            found = self._globals_of(".".join(path[:cut])).get(path[cut], "")
            steps = path[cut + 1 :]
        return ""

    def constant(self, module: str, node: ast.expr, depth: int = 0) -> Any:
        """The value of a literal, a path, an enum's member, or a global that is set to one."""
        if depth > _LONGEST_CHAIN:
            raise NotConstant
        match node:
            case ast.Call(kind, [text], []) if self.resolve(module, kind) == "pathlib.Path":
                return self.constant(module, text, depth + 1)
            case ast.Attribute(owner, member) if (
                isinstance(found := self.resolve(module, owner), Definition)
                and isinstance(found.node, ast.ClassDef)
                and member in (members := self.members(found))
            ):
                return members[member]
            case ast.Name() | ast.Attribute():
                found = self.resolve(module, node)
                if isinstance(found, Definition) and isinstance(found.node, ast.expr):
                    return self.constant(found.module, found.node, depth + 1)
        try:
            return ast.literal_eval(node)
        except ValueError, TypeError:
            raise NotConstant from None

    def bases(self, found: Definition) -> list[Definition | str]:
        """What a class derives from."""
        assert isinstance(found.node, ast.ClassDef)
        return [self.resolve(found.module, base) for base in found.node.bases]

    def members(self, found: Definition) -> dict[str, Any]:
        """The values of an enum by their names; none for another class."""
        assert isinstance(found.node, ast.ClassDef)
        bases = self.bases(found)
        if not any(base in ("enum.Enum", "enum.StrEnum", "enum.IntEnum") for base in bases):
            return {}
        members: dict[str, Any] = {}
        for statement in found.node.body:
            match statement:
                case ast.Assign([ast.Name(name)], value) if not name.startswith("_"):
                    is_auto = isinstance(value, ast.Call) and (
                        self.resolve(found.module, value.func) == "enum.auto"
                    )
                    if not is_auto:
                        members[name] = self.constant(found.module, value, _LONGEST_CHAIN - 2)
                    elif "enum.StrEnum" in bases:
                        members[name] = name.lower()
                    else:
                        numbers = [each for each in members.values() if isinstance(each, int)]
                        members[name] = max(numbers, default=0) + 1
        return members

    def _globals_of(self, module: str) -> dict[str, Definition | str]:
        if module not in self._globals:
            source = self._sources[module]
            self._globals[module] = {}
            for statement in source.tree.body:
                self._bind(module, statement)
            # What is assigned in more than one place is not a constant.
            stores = [node.id for node in source.all(ast.Name) if isinstance(node.ctx, ast.Store)]
            seen: set[str] = set()
            for name in stores:
                found = self._globals[module].get(name)
                if name in seen and isinstance(found, Definition):
                    self._globals[module][name] = ""
                seen.add(name)
        return self._globals[module]

    def _bind(self, module: str, statement: ast.stmt) -> None:
        known = self._globals[module]
        match statement:
            case ast.Import(aliases):
                for alias in aliases:
                    top = alias.name.partition(".")[0]
                    known[alias.asname or top] = alias.name if alias.asname else top
            case ast.ImportFrom(names=aliases):
                origin = modules.imported_from(self._sources[module], statement)
                known |= {each.asname or each.name: f"{origin}.{each.name}" for each in aliases}
            case ast.ClassDef(name):
                known[name] = Definition(module, statement)
            case (
                ast.Assign([ast.Name(name)], value)
                | ast.AnnAssign(ast.Name(name), _, ast.expr() as value)
                | ast.TypeAlias(ast.Name(name), _, value)
            ):
                known[name] = Definition(module, value)
            case ast.If(body=inner) | ast.Try(body=inner):
                for each in inner:
                    if isinstance(each, (ast.Import, ast.ImportFrom)):
                        self._bind(module, each)

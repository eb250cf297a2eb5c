"""Habits from ordinary Python that go wrong in a neuron."""

import ast
from collections.abc import Iterator

from .findings import Source

_MUST_BE_AWAITED = frozenset(
    {"ctx.call", "ctx.http", "ctx.mkdir", "ctx.remove", "ctx.rename", "ctx.kv.set", "ctx.kv.delete"}
)
_ANSWERS = frozenset({"ctx.exists"})
_MUTABLE_DISPLAYS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_MUTABLE_TYPES = frozenset(
    {"list", "dict", "set", "bytearray", "deque", "defaultdict", "Counter", "OrderedDict"}
)
_MUTATORS = frozenset(
    {"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}
)
_STATE_HINT = "each call starts afresh: make it a local, or keep it in `ctx.kv`"


def check_awaits(source: Source) -> None:
    """An operation that is never awaited does nothing, and a coroutine is always true."""
    conditions = [
        *(node.test for node in source.all(ast.If)),
        *(node.test for node in source.all(ast.IfExp)),
        *(node.test for node in source.all(ast.While)),
        *(node.test for node in source.all(ast.Assert)),
        *(node.operand for node in source.all(ast.UnaryOp)),
        *(value for node in source.all(ast.BoolOp) for value in node.values),
    ]
    statements = [node.value for node in source.all(ast.Expr)]
    for places, operations in ((statements, _MUST_BE_AWAITED), (conditions, _ANSWERS)):
        for node in places:
            if isinstance(node, ast.Call) and (name := _dotted(node.func)) in operations:
                source.error(
                    node.lineno, f"`{name}` is never awaited", f"write `await {name}(...)`"
                )


def check_body(source: Source, *, is_strict: bool) -> None:
    """Warns of a small `sys.maxsize`, and of global state, which the strict rules refuse."""
    report = source.error if is_strict else source.warning
    for declaration in source.all(ast.Global):
        names = "`, `".join(declaration.names)
        report(declaration.lineno, f"`{names}` is mutable global state", _STATE_HINT)
    changed = _changed_names(source)
    for name, value in _globals(source.tree):
        # An upper-case table with something in it, which nothing changes, is a constant.
        is_table = (name.isupper() or name.startswith("__")) and not _is_empty(value)
        if _is_mutable(value) and (name in changed or not is_table):
            report(value.lineno, f"`{name}` is mutable global state", _STATE_HINT)
    for node in source.all(ast.Attribute):
        if node.attr == "maxsize" and _dotted(node) == "sys.maxsize":
            hint = "for a bound that nothing exceeds, use `math.inf`"
            source.warning(node.lineno, "`sys.maxsize` is only 2**31 - 1 here", hint)


def _globals(tree: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name), *_], value):
                yield name, value
            case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                yield name, value


def _is_mutable(value: ast.expr) -> bool:
    if isinstance(value, ast.Call):
        return _dotted(value.func).rpartition(".")[2] in _MUTABLE_TYPES
    return isinstance(value, _MUTABLE_DISPLAYS)


def _is_empty(value: ast.expr) -> bool:
    match value:
        case ast.List([]) | ast.Dict([]) | ast.Call(_, [], []):
            return True
    return False


def _changed_names(source: Source) -> set[str]:
    stored = (node for node in source.all(ast.Subscript) if not isinstance(node.ctx, ast.Load))
    mutated = (node for node in source.all(ast.Attribute) if node.attr in _MUTATORS)
    return {_dotted(node.value) for node in stored} | {_dotted(node.value) for node in mutated}


def _dotted(node: ast.expr) -> str:
    """`a.b.c` for such an expression."""
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""

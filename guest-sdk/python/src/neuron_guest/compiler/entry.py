"""The rule on the entry function: every valid input fits its parameters."""

import ast
import keyword
from typing import Any

from .findings import Source

type Function = ast.FunctionDef | ast.AsyncFunctionDef

_DEEPEST_SCHEMA = 16


def find(source: Source, name: str) -> Function | None:
    """The last definition of the function `name`."""
    for node in reversed(source.tree.body):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and node.name == name:
            return node
    return None


def takes_context(function: Function, schema: Any) -> bool:
    """Whether the first parameter is the context. `schema` is None if it is to be derived."""
    args = function.args
    if not (positional := args.posonlyargs + args.args):
        return False
    first = positional[0]
    if first.arg in _fields(schema, schema, 0)[0] and not args.posonlyargs:
        return False
    if schema is not None and isinstance(function, ast.AsyncFunctionDef):
        return True
    if first.annotation and "NeuronContext" in ast.unparse(first.annotation):
        return True
    # `context: str` is an input field.
    return first.arg.lstrip("_") in ("ctx", "") or (first.arg == "context" and not first.annotation)


def check(source: Source, name: str, schema: Any) -> None:
    """Reports how the function `name` is missing or differs from `schema`, if there is one."""
    function = find(source, name)
    if function is None:
        source.error(1, f"there is no function `{name}`", f"add `def {name}(...):`")
        return
    if "yield" in source.text and yields(function):
        source.error(function.lineno, f"`{name}` yields", "collect the items and return them")
    _check_parameters(source, function, schema)
    _check_annotations(source, function)


def yields(node: ast.AST) -> bool:
    """Whether the function `node` is a generator."""
    queue = list(ast.iter_child_nodes(node))
    for child in queue:
        if isinstance(child, (ast.Yield, ast.YieldFrom)):
            return True
        if not isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
            queue += ast.iter_child_nodes(child)
    return False


def _check_parameters(source: Source, function: Function, schema: Any) -> None:
    name, line, args = function.name, function.lineno, function.args
    declared, required = _fields(schema, schema, 0)
    positional = args.posonlyargs + args.args
    start = 1 if takes_context(function, schema) else 0
    if not start and positional and positional[0].arg == "ctx":
        source.error(line, "the input field `ctx` hides the context", "write `(ctx, /, ...)`")
        return
    for parameter in args.posonlyargs[start:]:
        source.error(
            line, f"`{parameter.arg}` is positional-only, but input comes by name", "remove the `/`"
        )
    if schema is None:
        return

    accepted = [parameter.arg for parameter in positional[start:] + args.kwonlyargs]
    unaccepted = [] if args.kwarg else [field for field in declared if field not in accepted]
    for field in unaccepted:
        if field.isidentifier() and not keyword.iskeyword(field):
            hint = f"add the parameter `{field}{'' if field in required else '=None'}`"
        else:
            hint = f"add `**input` and read `input[{field!r}]`"
        source.error(line, f"`input_schema` has `{field}`, which `{name}` does not take", hint)

    without_default = positional[start : len(positional) - len(args.defaults)] + [
        parameter
        for parameter, default in zip(args.kwonlyargs, args.kw_defaults, strict=True)
        if default is None
    ]
    for parameter in without_default:
        field = parameter.arg
        if field not in declared:
            message = f"`{name}` needs `{field}`, which `input_schema` does not have"
            hint = f"add `{field}` to `properties` and `required`, or rename the parameter"
            source.error(parameter.lineno, message, hint)
        elif field not in required:
            message = f"`{name}` needs `{field}`, which `input_schema` lets a caller leave out"
            source.error(
                parameter.lineno, message, f"give `{field}` a default, or list it in `required`"
            )


def _fields(schema: Any, root: Any, depth: int) -> tuple[dict[str, None], set[str]]:
    """The top-level fields that a schema names, in order, and those that it always requires."""
    if not isinstance(schema, dict) or depth > _DEEPEST_SCHEMA:
        return {}, set()
    properties = schema.get("properties", {})
    declared = dict.fromkeys([*properties, *schema.get("required", ())])
    # The host fills in a default, so such a field is always there too.
    required = set(schema.get("required", ())) | {
        field
        for field, rule in properties.items()
        if depth == 0 and isinstance(rule, dict) and rule.get("default") is not None
    }
    for part in [*schema.get("allOf", ()), _referent(schema.get("$ref"), root)]:
        more, also_required = _fields(part, root, depth + 1)
        declared |= more
        required |= also_required
    for choice in ("anyOf", "oneOf"):
        if options := [_fields(part, root, depth + 1) for part in schema.get(choice, ())]:
            for more, _ in options:
                declared |= more
            required |= set.intersection(*(needed for _, needed in options))
    return declared, required


def _referent(reference: str | None, root: Any) -> Any:
    if reference is None or not reference.startswith("#/"):
        return None
    for step in reference[2:].split("/"):
        key = step.replace("~1", "/").replace("~0", "~")
        root = root.get(key) if isinstance(root, dict) else None
    return root


def _check_annotations(source: Source, function: Function) -> None:
    args = function.args
    parameters = [*args.posonlyargs, *args.args, *args.kwonlyargs, args.vararg, args.kwarg]
    missing = [f"`{each.arg}`" for each in parameters if each and each.annotation is None]
    if function.returns is None:
        missing.append("its result")
    if missing:
        source.warning(
            function.lineno,
            f"`{function.name}` has no annotation for {', '.join(missing)}",
            f"for example, `{function.name}(path: str) -> dict`; `ctx` is a `NeuronContext`",
        )

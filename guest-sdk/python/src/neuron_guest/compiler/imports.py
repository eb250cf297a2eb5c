"""The rule on imports: the standard library that is here, the runtime, packages, own modules."""

import ast
import difflib
import sys
from collections.abc import Collection
from importlib.util import find_spec

from ..packages import LIBRARY_DIRECTORY, advice
from ..program import BODY
from ..stdlib import is_available
from . import modules
from .findings import Source

RUNTIME_MODULES = ("neuron", "myclaw", "myclaw.runtime")

_USE_HTTP = "use `urllib.request`, or `await ctx.http(method, url)`"
_USE_CALL = "do the work in Python, or use `await ctx.call(name)`"
_USE_FILES = "use `ctx.open`, `ctx.listdir`, `ctx.walk` or `ctx.stat`, and `pathlib.PurePath`"
_USE_IMPORT = "write an `import` statement"

_FORBIDDEN_IF_STRICT = {
    **dict.fromkeys(("os", "posix"), _USE_FILES),
    **dict.fromkeys(("socket", "_socket"), "use `await ctx.http(method, url)`"),
    **dict.fromkeys(("subprocess", "asyncio.subprocess"), _USE_CALL),
}
_IN_THE_STANDARD_LIBRARY = {
    **dict.fromkeys(("requests", "httpx", "urllib3"), _USE_HTTP),
    **dict.fromkeys(("bz2", "lzma", "compression"), "use `gzip`, `zlib` or `zipfile`"),
    **dict.fromkeys(("pytz", "dateutil"), "use `datetime` and `zoneinfo`"),
    **dict.fromkeys(("numpy", "pandas"), "use `csv`, `statistics` and `math`"),
    **dict.fromkeys(("bs4", "lxml"), "use `html.parser` or `xml.etree.ElementTree`"),
    **advice.ALTERNATIVES,
    "aiofiles": "use `open` or `ctx.open`",
    "yaml": "use `json` or `tomllib`",
}


def check(source: Source, own: Collection[str], *, is_strict: bool) -> None:
    """Reports each import that is forbidden or would fail. `own` names the neuron's modules."""
    rule = _Rule(source, own, is_strict)
    optional = _optional_imports(source)
    for plain in source.all(ast.Import):
        for alias in plain.names:
            rule.check_module(plain.lineno, alias.name, plain in optional)
    for node in source.all(ast.ImportFrom):
        module = modules.imported_from(source, node)
        if module is None:
            message = "a relative import cannot reach beyond its package"
            source.error(node.lineno, message, "import the module by its name, as `import util`")
        elif rule.check_module(node.lineno, module, node in optional):
            for alias in node.names:
                rule.check_name(node.lineno, module, alias.name, node in optional)
    if is_strict:
        for call in source.all(ast.Call):
            called = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
            if called in ("__import__", "import_module"):
                message = f"`{called}` is not allowed under `writing_rules: strict`"
                source.error(call.lineno, message, _USE_IMPORT)


class _Rule:
    def __init__(self, source: Source, own: Collection[str], is_strict: bool) -> None:
        self.source, self.own, self.is_strict = source, own, is_strict

    def check_module(self, line: int, name: str, optional: bool) -> bool:
        """Whether the module is already loaded, so that its names can be checked too."""
        package = name.partition(".")[0]
        forbidden = _FORBIDDEN_IF_STRICT.get(name) or _FORBIDDEN_IF_STRICT.get(package)
        if name in self.own or (name == "body" and self.source.name != BODY):
            return False
        if self.is_strict and forbidden:
            message = f"`{name}` may not be imported under `writing_rules: strict`"
            self.source.error(line, message, forbidden)
        elif package in sys.stdlib_module_names or package in RUNTIME_MODULES:
            if is_available(name):
                return name in sys.modules
            if not optional:
                hint = self._hint(name) or "do without it"
                self.source.error(line, f"`{name}` does not exist in the sandbox", hint)
        elif self.is_strict:
            message = f"`{name}` is neither in the standard library nor the runtime"
            hint = self._hint(name) or "`writing_rules: strict` allows no other module"
            self.source.error(line, message, hint)
        elif not optional and (package in self.own or not _is_installed(package)):
            message = f"`{name}` is not in the standard library, this neuron or its `dependencies`"
            beside = f"put `{name.replace('.', '/')}.py` beside `{BODY}`"
            known = advice.for_known(name) or self._misspelling(name)
            self.source.error(line, message, known or f"{beside}; or {advice.for_unknown(name)}")
        return False

    def check_name(self, line: int, module: str, name: str, optional: bool) -> None:
        qualified = f"{module}.{name}"
        if is_available(qualified):
            self.check_module(line, qualified, optional)
        elif name != "*" and not optional and not _has(module, name):
            hint = _nearest(name, dir(sys.modules[module])) or "check the name against Python 3.14"
            self.source.error(line, f"`{module}` has no `{name}` in the sandbox", hint)

    def _hint(self, name: str) -> str | None:
        return _IN_THE_STANDARD_LIBRARY.get(name.partition(".")[0]) or self._misspelling(name)

    def _misspelling(self, name: str) -> str | None:
        return _nearest(name, [*_public_modules(), *self.own])


def _is_installed(package: str) -> bool:
    """Whether the lock or the data stack has it. Finding a top-level module runs none of it."""
    if package in sys.modules:
        found = vars(sys.modules[package])
        places = [found.get("__file__") or "", *found.get("__path__", ())]
        return any(place.startswith(LIBRARY_DIRECTORY) for place in places)
    return find_spec(package) is not None


def _has(module: str, name: str) -> bool:
    try:
        return hasattr(sys.modules[module], name)
    except ImportError:
        # The module would fetch the name from another, which is not here.
        return False


def _optional_imports(source: Source) -> set[ast.AST]:
    """Those whose `ImportError` is handled, their fallbacks, and those for a type checker."""
    guarded: list[ast.AST] = []
    for attempt in source.all(ast.Try):
        if handlers := [each for each in attempt.handlers if _catches_import_error(each)]:
            guarded += attempt.body
            # A fallback never runs if the first choice is here.
            if all(_is_here(statement) for statement in attempt.body):
                guarded += handlers
    for branch in source.all(ast.If):
        if "TYPE_CHECKING" in (getattr(branch.test, "id", ""), getattr(branch.test, "attr", "")):
            guarded += branch.body
    return {node for part in guarded for node in ast.walk(part)}


def _is_here(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Import):
        return all(is_available(alias.name) for alias in statement.names)
    return not isinstance(statement, ast.ImportFrom) or is_available(statement.module or "")


def _catches_import_error(handler: ast.ExceptHandler) -> bool:
    if handler.type is None:
        return True
    caught = {node.id for node in ast.walk(handler.type) if isinstance(node, ast.Name)}
    return not caught.isdisjoint({"ImportError", "ModuleNotFoundError", "Exception"})


def _public_modules() -> list[str]:
    public = (name for name in sys.modules if name.partition(".")[0] in sys.stdlib_module_names)
    return [
        *(name for name in public if not name.startswith(("_", "encodings."))),
        *RUNTIME_MODULES,
    ]


def _nearest(name: str, known: list[str]) -> str | None:
    close = difflib.get_close_matches(name, set(known) - {name}, n=1, cutoff=0.75)
    return f"did you mean `{close[0]}`?" if close else None

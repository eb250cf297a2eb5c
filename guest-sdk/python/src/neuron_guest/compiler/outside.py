"""What a program imports from packages. The host picks its interpreter and snapshot by that."""

import ast
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from itertools import accumulate

from .findings import Preload, Report, Source
from .imports import RUNTIME_MODULES

_NOT_PACKAGES = frozenset({*sys.stdlib_module_names, *RUNTIME_MODULES, "body", "__main__"})
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_IMPORT_CALLS = ("import_module", "__import__")
_SETS_VARIABLE = re.compile(
    r"""(?:environ(?:\[|\.setdefault\(|\.update\(\{?)|putenv\()\s*["']?(\w+)"""
)
# pandas imports these only once it is asked for their format.
_ENGINES = {
    "openpyxl": re.compile(r"_excel\b|\bExcel(?:File|Writer)\b"),
    "xlsxwriter": re.compile(r"\bto_excel\b|\bExcelWriter\b"),
}


def report_imports(sources: Iterable[Source], own: Collection[str], report: Report) -> None:
    """Fills in `imports` and `preload`."""
    sources = [source for source in sources if "import" in source.text]
    names = {name for source in sources for name in _imported(source)}
    names = {it for it in names if (top := _top(it)) not in _NOT_PACKAGES and top not in own}
    if not names:
        return
    report.imports = sorted(set(map(_top, names)))
    text = "\n".join(source.text for source in sources)
    if "pandas" in report.imports:
        names.update(engine for engine, use in _ENGINES.items() if use.search(text))
    if modules := sorted({module for name in names if (module := _missing_module(name))}):
        report.preload = Preload(modules, sorted(set(_SETS_VARIABLE.findall(text))))


def _top(name: str) -> str:
    return name.partition(".")[0]


def _imported(source: Source) -> Iterator[str]:
    """`from a import b` gives `a.b`, whether or not that is a module."""
    for node in _statements(source.tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
    if any(function in source.text for function in _IMPORT_CALLS):
        for call in source.all(ast.Call):
            called = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
            name = getattr(call.args[0], "value", None) if call.args else None
            if called in _IMPORT_CALLS and isinstance(name, str) and _top(name).isidentifier():
                yield name


def _statements(tree: ast.AST) -> list[ast.AST]:
    """Every statement that can run. Skipping the expressions makes this quick."""
    found = [tree]
    for node in found:
        test = node.test if isinstance(node, ast.If) else None
        if "TYPE_CHECKING" in (getattr(test, "id", ""), getattr(test, "attr", "")):
            found += vars(node)["orelse"]
        else:
            for block in _BLOCKS:
                found += getattr(node, block, ())
    return found


def _missing_module(name: str) -> str | None:
    """The longest start of `name` that is a module, unless it is imported already. No code runs."""
    missing, directories = None, None
    for module in accumulate(name.split("."), "{}.{}".format):
        if module in sys.modules:
            directories = vars(sys.modules[module]).get("__path__")
            continue
        package, _, child = module.rpartition(".")
        if package and (
            not directories or child in getattr(sys.modules.get(package), "__dict__", ())
        ):
            break
        # By its last part alone, since a namespace package would look for its parent.
        spec = PathFinder.find_spec(child, directories) if package else find_spec(module)
        if spec is None:
            break
        missing, directories = module, list(spec.submodule_search_locations or ())
    return missing

"""The modules and packages that lie beside a body or a script."""

import ast
import sys
from collections.abc import Iterable, Iterator

from .. import program
from . import parsing
from .findings import Finding, Report, Source

_PACKAGE_FILE = "/__init__.py"


def parse(
    files: dict[str, bytes], report: Report, *, is_text: bool = False, any_encoding: bool = False
) -> dict[str, Source]:
    """Each module by its dotted name. A directory without `__init__.py` is an empty package."""
    found: dict[str, Source] = {}
    # In this order a package replaces a module of the same name, as in Python.
    for file in sorted(files.keys() - {program.BODY, program.TESTS, program.SCRIPT}):
        name = file.removesuffix(_PACKAGE_FILE).removesuffix(".py").replace("/", ".")
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names or top in sys.modules or top == "body":
            message = f"it cannot be imported, because `{top}` is a module of the interpreter"
            report.warnings.append(Finding(file, 1, message, "rename it"))
            continue
        found[name] = parsing.parse(file, files[file], is_text=is_text, any_encoding=any_encoding)
    for name in list(found):
        for package in _with_parents(name):
            found.setdefault(package, Source(package.replace(".", "/") + _PACKAGE_FILE))
    return found


def is_package(source: Source) -> bool:
    """Whether other modules lie beneath it."""
    return source.name.endswith(_PACKAGE_FILE)


def imported_from(source: Source, node: ast.ImportFrom) -> str | None:
    """The absolute name of the module in a `from` import; None if it climbs out of the neuron."""
    if not node.level:
        return node.module
    packages = source.name.split("/")[: -node.level]
    return ".".join([*packages, *filter(None, [node.module])]) if packages else None


def reached(roots: Iterable[Source], modules: dict[str, Source]) -> list[Source]:
    """The modules that `roots` import, directly or not. The rules leave the others alone."""
    queue, seen = list(roots) if modules else [], {}
    for source in queue:
        for name in _imported(source):
            if name in modules and name not in seen:
                seen[name] = modules[name]
                queue.append(modules[name])
    return list(seen.values())


def _imported(source: Source) -> Iterator[str]:
    for plain in source.all(ast.Import):
        for alias in plain.names:
            yield from _with_parents(alias.name)
    for node in source.all(ast.ImportFrom):
        if module := imported_from(source, node):
            for alias in node.names:
                yield from _with_parents(f"{module}.{alias.name}")


def _with_parents(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition(".")[0]

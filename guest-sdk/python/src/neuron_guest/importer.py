"""Serves the program's modules and their text, which are in memory rather than in files."""

import functools
import linecache
import marshal
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from linecache import updatecache as _read_lines
from types import CodeType, ModuleType
from typing import Any

from . import packages, program, stdlib
from .patching import replace

_RUNTIME_DIRECTORY = __file__.rpartition("/")[0]

current: program.Program | None = None
_uses_packages = False


class Loader:
    """Loads a module from its code."""

    def __init__(self, code: CodeType) -> None:
        self._code = code

    def create_module(self, spec: ModuleSpec) -> None:
        """The usual kind of module will do."""

    def exec_module(self, module: ModuleType) -> None:
        """Runs the module's code."""
        exec(self._code, vars(module))

    def get_code(self, name: str) -> CodeType:
        """For `runpy`."""
        return self._code

    def get_source(self, name: str) -> str | None:
        """For `inspect` and `doctest`."""
        return sources().get(self._code.co_filename)


class Finder:
    """Finds the standard library's modules, and then the program's."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        found = stdlib.find(name) or (current and current.modules.get(name))
        if not found:
            return None
        is_package, code = found[0], marshal.loads(found[1])
        loader: Any = Loader(code)
        spec = ModuleSpec(name, loader, origin=code.co_filename, is_package=is_package)
        spec.has_location = True
        return spec


class _PackageFinder:
    """Finds the locked packages, whatever a program does to `sys.path`."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return packages.find_spec(name) if path is None and _uses_packages else None

    @staticmethod
    def find_distributions(context: Any = None) -> Iterable[Any]:
        # A caller that names its own directories wants no others.
        if not _uses_packages or (context and context.path is not sys.path):
            return ()
        return packages.find_distributions(context and context.name)


def use_packages() -> None:
    """Makes the locked packages importable."""
    global _uses_packages
    _uses_packages = True
    packages.forget_listings()


def begin(packed: bytes) -> program.Program:
    """Makes a compiled program the one whose modules and packages are served."""
    global current
    current = program.unpack(packed)
    if current.has_packages:
        use_packages()
    return current


def new_module(name: str, code: CodeType) -> dict[str, Any]:
    """Registers a module for `code`, and returns its namespace."""
    module = sys.modules[name] = ModuleType(name)
    namespace = module.__dict__
    namespace["__file__"], namespace["__loader__"] = code.co_filename, Loader(code)
    return namespace


def is_runtime(code: CodeType) -> bool:
    """Whether `code` is this package's."""
    return code.co_filename.startswith(_RUNTIME_DIRECTORY)


@functools.lru_cache(1)
def _sources_in(extras: bytes) -> dict[str, str]:
    return program.sources(current) if current else {}


def sources() -> dict[str, str]:
    """The text of each of the program's files, by the name that its code has."""
    return _sources_in(current.extras) if current else {}


def _source_lines(file: str, module_globals: Any = None) -> list[str]:
    if file.startswith((stdlib.DIRECTORY, _RUNTIME_DIRECTORY, "<frozen ")):
        return []
    if (text := sources().get(file)) is None:
        return _read_lines(file, module_globals)
    lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []
    linecache.cache[file] = (len(text), None, lines, file)
    return lines


def install() -> None:
    """Puts the finders before the one that searches `sys.path`."""
    finders: list[Any] = [Finder, _PackageFinder]
    for finder in finders:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    replace(linecache, updatecache=_source_lines)

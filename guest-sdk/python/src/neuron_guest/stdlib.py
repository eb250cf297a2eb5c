"""Imports the standard library. A call has no files to import it from, and no time to."""

import importlib
import importlib.util
import marshal
import pkgutil
import sys
import warnings
import zlib
from collections.abc import Iterator
from types import CodeType
from typing import Any, cast

from .patching import replace

# Where its files lie while the snapshot is made. The data stack's packages are there too.
DIRECTORY = pkgutil.__file__.rpartition("/")[0] + "/"
# One interpreter has the sources, and the other only their bytecode.
_Loader: Any = type(pkgutil.__loader__)

# These need a screen, a terminal, a second interpreter or an installation of Python.
_LEFT_OUT = frozenset(
    {
        "__main__",
        "_pyrepl",
        "antigravity",
        "concurrent.futures.interpreter",
        "ensurepip",
        "idlelib",
        "profiling.sampling",
        "pydoc_data",
        "tkinter",
        "turtle",
        "turtledemo",
    }
)
# These act when imported or repeat a C module, so they are loaded only for those who ask.
_ON_DEMAND = ("_pydatetime", "_pyio", "this")

# Whether each module is a package, and its compressed code, for `importlib.reload` and its kin.
_code: dict[str, tuple[bool, bytes]] = {}
_get_code = _Loader.get_code


class _Listing:
    """Stands for a package's directory, so that `pkgutil` can list its modules."""

    def __init__(self, package: str) -> None:
        self._package = package

    def find_spec(self, name: str, target: object = None) -> None:
        """What the package has was found before its directory is searched."""

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        for name in sorted(_code):
            parent, _, child = name.rpartition(".")
            if parent == self._package:
                yield prefix + child, _code[name][0]


def _keep_code(loader: Any, name: str) -> CodeType:
    code = cast(CodeType, _get_code(loader, name))
    if loader.path.startswith(DIRECTORY):
        _code[name] = loader.is_package(name), zlib.compress(marshal.dumps(code), 1)
    return code


def install() -> None:
    """From now on, keeps the code of each module that is imported."""
    replace(_Loader, get_code=_keep_code)


def import_all() -> None:
    """Imports every module that can be, with the parts that others import on first use."""
    with warnings.catch_warnings(action="ignore"):
        for name in sorted(sys.stdlib_module_names):
            _import_tree(name)
        importlib.import_module("sysconfig").get_config_vars()


def seal() -> None:
    """Keeps what code is still missing, and forgets the directories of the build."""
    for name in [*_ON_DEMAND, *sys.modules]:
        module = sys.modules.get(name)
        spec = getattr(module, "__spec__", None) if module else importlib.util.find_spec(name)
        loader: Any = spec and spec.loader
        is_standard = type(loader) is _Loader and loader.path.startswith(DIRECTORY)
        if is_standard and loader.name not in _code:
            _keep_code(loader, loader.name)
    replace(_Loader, get_code=_get_code)
    sys.path.clear()
    sys.path_importer_cache.clear()
    for name in filter(lambda name: _code[name][0], _code):
        listing: Any = _Listing(name)
        sys.path_importer_cache[DIRECTORY + name.replace(".", "/")] = listing


def is_available(name: str) -> bool:
    """Whether a module of the standard library can be imported here."""
    return name in sys.modules or name in sys.builtin_module_names or name in _code


def find(name: str) -> tuple[bool, bytes] | None:
    """Whether a module is a package, and its marshalled code."""
    if name not in _code:
        return None
    is_package, compressed = _code[name]
    return is_package, zlib.decompress(compressed)


def _import_tree(name: str) -> None:
    if name in _LEFT_OUT or name in _ON_DEMAND or name.endswith(".__main__"):
        return
    try:
        module = importlib.import_module(name)
    except ImportError:
        # It needs a part of CPython that WASI lacks. `compile` tells those who import it.
        _code.pop(name, None)
        return
    for child in pkgutil.iter_modules(getattr(module, "__path__", ()), f"{name}."):
        _import_tree(child.name)

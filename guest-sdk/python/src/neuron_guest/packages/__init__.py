"""Imports the packages of the program's lock, which the host mounts read-only."""

import importlib.metadata
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from . import httpx_transport, urllib3_connections

LIBRARY_DIRECTORY = "/dev/lib/"
DIRECTORY = LIBRARY_DIRECTORY + "site-packages"

# Each of these surrounds the import of a package that needs fitting to the sandbox.
adapters: dict[str, Callable[[ModuleType], AbstractContextManager[None]]] = {
    "httpx": httpx_transport.adapted,
    "urllib3": urllib3_connections.adapted,
}


class _AdaptingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        with adapters[self.name](module):
            super().exec_module(module)


def find_spec(name: str) -> ModuleSpec | None:
    """Finds a top-level module. Python itself finds those beneath it."""
    # The mount takes no bytecode, so making it would be wasted.
    sys.dont_write_bytecode = True
    spec = PathFinder.find_spec(name, [DIRECTORY])
    if spec and spec.origin and name in adapters:
        spec.loader = _AdaptingLoader(name, spec.origin)
    return spec


def find_distributions(name: str | None) -> Iterable[Any]:
    """For `importlib.metadata`."""
    context = importlib.metadata.DistributionFinder.Context(name=name, path=[DIRECTORY])
    return importlib.metadata.MetadataPathFinder.find_distributions(context)


def forget_listings() -> None:
    """A kept step may add packages, though the directory's time never changes."""
    sys.path_importer_cache.pop(DIRECTORY, None)
    importlib.metadata.MetadataPathFinder.invalidate_caches()


def owns(code: CodeType) -> bool:
    """Whether `code` is a package's."""
    return code.co_filename.startswith(DIRECTORY)

"""Notices an import that does something which a snapshot cannot keep for other calls.

Such an import reads the clock, the time zone, the working directory or a variable that differs
between calls. Or it draws random numbers, prints, starts a thread or leaves a file open.
"""

import gc
import importlib._bootstrap
import os
import random
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from typing import Any
from unittest.mock import patch

from wit_world.imports import snapshots

from ..system import paths, zone
from ..threads import primitives

_CALLS_VARIABLES = ("HOME", "PWD", "TZ")
# An import that opens more files than this at once, and closes only the first ones, is missed.
_DESCRIPTORS = range(3, 32)


class Watch:
    """Lists the modules whose own code depended on the call."""

    def __init__(self, variables: Collection[str]) -> None:
        self.dependent: set[str] = set()
        # Generators that asked for the system's randomness, and their state before any draw.
        self.unseeded: dict[random.Random, object] = {}
        self._variables = {*_CALLS_VARIABLES, *variables}
        self._importing = [""]
        self._observations = snapshots.observations()

    def seeds(self) -> AbstractContextManager[object]:
        """Notes the generators that are seeded meanwhile."""
        return _wrapped(random.Random, "seed", self._seed)

    @contextmanager
    def imports(self) -> Iterator[None]:
        """Also blames what happens meanwhile on the module that is being run."""
        with (
            self.seeds(),
            _wrapped(importlib._bootstrap, "_load_unlocked", self._load),
            _wrapped(os._Environ, "__getitem__", self._read_variable),
            ExitStack() as restoring,
        ):
            # The collector reads the clock to time itself, and a module would get the blame.
            restoring.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(0)
            paths.forget_working_directory(is_needed_for_paths=False)
            yield

    def has_drawn(self) -> bool:
        """Whether a module may hold a number that should differ in each call."""
        return any(it.getstate() != state for it, state in self.unseeded.items())

    def _load(self, load: Callable[..., object], spec: ModuleSpec) -> object:
        self._settle()
        self._importing.append(spec.name)
        try:
            return load(spec)
        finally:
            self._settle()
            self._importing.pop()

    def _settle(self) -> None:
        observations = snapshots.observations()
        if observations != self._observations or paths.are_in_use or paths.has_moved:
            self.dependent.add(self._importing[-1])
            # Otherwise the next module would get these from a cache, unseen.
            paths.forget_working_directory(is_needed_for_paths=False)
            zone.forget()
        self._observations = observations

    def _read_variable(self, read: Callable[..., object], environ: object, name: Any) -> object:
        if isinstance(name, (str, bytes)) and os.fsdecode(name) in self._variables:
            self.dependent.add(self._importing[-1])
        return read(environ, name)

    def _seed(
        self, seed: Callable[..., None], it: random.Random, a: Any = None, version: int = 2
    ) -> None:
        seed(it, 0 if a is None else a, version)
        if a is None:
            self.unseeded[it] = it.getstate()
        else:
            self.unseeded.pop(it, None)


def _wrapped(
    owner: object, name: str, wrapper: Callable[..., object]
) -> AbstractContextManager[object]:
    original = getattr(owner, name)
    return patch.object(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))


def process_state() -> tuple[object, ...]:
    """What an import must leave as it found it."""
    return random.getstate(), primitives.were_started, _open_files()


def _open_files() -> list[int]:
    # A file that is only waiting for the collector is not left open.
    gc.collect()
    numbers = []
    for number in _DESCRIPTORS:
        with suppress(OSError):
            if os.fstat(number).st_mode & 0o170000 == 0o100000:
                numbers.append(number)
    return numbers

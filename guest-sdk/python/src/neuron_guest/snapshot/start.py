"""The little that runs as each call starts."""

import os.path
import random
import sys
from collections.abc import Callable
from os import urandom
from pathlib import Path
from typing import Any, cast

from wit_world.imports import snapshots

from ..patching import replace
from ..program import BODY
from ..system import environment

_generator = cast(Any, random)._inst

# What else must be made anew for each call, because of what a snapshot has imported.
refreshers: list[Callable[[], object]] = []
# The bindings start a call only in the memory that the build left. Later snapshots do it here.
_is_paused = False


def resume() -> None:
    """Starts the call, unless the bindings have."""
    global _is_paused
    if _is_paused:
        _is_paused = False
        environment.receive(snapshots.environment())
        _start_call()
        for refresh in refreshers:
            refresh()


def pause() -> None:
    """Has the next instance start its call with `resume`."""
    global _is_paused
    _is_paused = True


def _start_call() -> None:
    """The bindings call this as `random.seed`, after they have copied the environment."""
    random.seed = _generator.seed
    # Left to itself, it would draw 2,496 bytes.
    random.seed(int.from_bytes(urandom(32)))
    sys.argv[:] = [BODY]
    environment.start_call()
    if not environment.received:
        _leave_paths_as_written()


def _leave_paths_as_written() -> None:
    """A recording from before guests had an environment knows its paths only as written."""
    replace(
        Path,
        home=classmethod(lambda cls: cls("~")),
        expanduser=lambda self: self,
        resolve=lambda self, strict=False: self.with_segments(os.path.normpath(self)),
    )


def install() -> None:
    """Takes the place of `random.seed` until the call starts."""
    replace(random, seed=_start_call)

"""Imports a program's packages ahead of its calls, which start from the memory that this leaves."""

import functools
import importlib
import itertools
import os
import random
import sys
import tempfile
import warnings
from typing import NotRequired, TypedDict

from .. import importer, values
from ..system import paths, zone
from . import heap, refresh, stack, start
from .watch import Watch, process_state


class Request(TypedDict):
    """What the host asks for."""

    # Whether to import the data stack, and go through its common work.
    stack: NotRequired[bool]
    modules: NotRequired[list[str]]
    # Environment variables that the program sets.
    variables: NotRequired[list[str]]


def warm(request: str) -> str | None:
    """Returns another request if a module must be left for each call to import."""
    wanted: Request = values.loads(request)
    modules = wanted.get("modules", [])
    if "modules" in wanted:
        importer.use_packages()
    watch = Watch(wanted.get("variables", []))
    # An installer would have compiled the sources, so no program would see these.
    warnings.simplefilter("ignore", SyntaxWarning)
    ignoring = warnings.filters[0]
    if wanted.get("stack"):
        with watch.seeds():
            stack.load()
    with watch.imports():
        unfit = _first_unfit(modules, watch)
    if unfit:
        others = {name for name in modules if not f"{name}.".startswith(f"{unfit}.")}
        kept = sorted({*others, unfit.rpartition(".")[0]} - {""})
        return values.dumps({**wanted, "modules": kept}, "request")
    warnings.filters[:] = [it for it in warnings.filters if it is not ignoring]  # type: ignore[index]

    start.refreshers += [functools.partial(_reseed, it) for it in watch.unseeded]
    start.refreshers += [it for it in refresh.needed() if it not in start.refreshers]
    _forget_this_instance()
    heap.settle()
    return None


def _first_unfit(modules: list[str], watch: Watch) -> str | None:
    """Imports until a module fails or depends on the call, and names that one."""
    before = None
    for module in modules:
        for name in itertools.accumulate(module.split("."), "{}.{}".format):
            if name in sys.modules:
                continue
            before = before or process_state()
            try:
                importlib.import_module(name)
            except BaseException as error:
                # If it is not there at all, no code has run.
                if not isinstance(error, ModuleNotFoundError) or error.name != name:
                    return name
            dependent = watch.dependent - {""}
            if not all(map(refresh.is_handled, dependent)):
                return name
            if watch.has_drawn() or process_state() != before:
                return name
    return None


def _reseed(generator: random.Random) -> None:
    generator.seed(int.from_bytes(os.urandom(32)))


def _forget_this_instance() -> None:
    vars(tempfile).update(tempdir=None, _name_sequence=None)
    zone.forget()
    paths.forget_working_directory()
    start.pause()

"""Runs once, when the component is built. Every call starts from the memory that this leaves."""

import sys
from types import ModuleType

from .. import api, http_socket, importer, shutdown, stdlib
from ..system import (
    absent,
    clocks,
    descriptors,
    environment,
    errors,
    locales,
    lookups,
    sqlite_files,
    sqlite_time,  # noqa: F401 (importing it declares its hook)
    zone,
)
from . import (
    heap,
    library,
    seeds,
    start,
    timezones,
    utf8,  # noqa: F401 (importing it leaves its record)
    warm_up,
)


def prepare() -> None:
    """Loads all that a neuron may need, then makes it cheap to start from."""
    stdlib.import_all()
    absent.add_the_rest()
    descriptors.add_fcntl()
    # Some modules needed those.
    stdlib.import_all()

    timezones.embed()
    for part in (clocks, locales, lookups, sqlite_files, http_socket, importer, seeds, start):
        part.install()
    library.adapt()
    _publish_runtime()
    shutdown.forget_the_build()
    warm_up.exercise()

    # After these, nothing more can be read from the build's files.
    for part in (stdlib, zone, environment, errors):
        part.seal()
    heap.settle()


def _publish_runtime() -> None:
    package = ModuleType("myclaw")
    package.__dict__.update(__path__=[], runtime=api)
    sys.modules.update({"neuron": api, "myclaw": package, "myclaw.runtime": api})

"""Importing this fits CPython's C modules to the sandbox.

It must be the first import: the standard library copies from those modules as it is loaded.
"""

import sys

from . import stdlib
from .system import (
    absent,
    descriptors,
    environment,
    errors,
    metadata,
    opening,
    paths,
    sockets,
    strftime,
    tls,
    zone,
)
from .threads import primitives

if too_early := {"shutil", "socket", "tempfile", "threading"} & sys.modules.keys():
    raise ImportError(f"imported before the C modules were fitted: {too_early}")

sys.dont_write_bytecode = True
for part in (stdlib, errors, environment, paths, metadata, opening, descriptors):
    part.install()
for part in (zone, strftime, sockets, tls, absent, primitives):
    part.install()

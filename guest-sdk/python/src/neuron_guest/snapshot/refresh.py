"""Known packages that look at the call as they are imported, and how each call puts that right."""

import os
import sys
import time
from collections.abc import Callable


def _reseed_numpy() -> None:
    numpy = sys.modules["numpy"]
    numpy.random.seed(numpy.frombuffer(os.urandom(32), "u4"))


def _reset_dateutils_year() -> None:
    """It reads a year of two digits as the one that is nearest to this."""
    year = time.localtime().tm_year
    parser = sys.modules["dateutil.parser._parser"].DEFAULTPARSER
    vars(parser.info).update(_year=year, _century=year // 100 * 100)


_REFRESHERS: dict[str, Callable[[], None]] = {
    "numpy.random.mtrand": _reseed_numpy,
    "dateutil.parser._parser": _reset_dateutils_year,
}
# These search the environment for their own settings, or the `PATH` for a program.
_HARMLESS = frozenset({"networkx", "pypdf.filters", "tqdm.std"})


def is_handled(module: str) -> bool:
    """Whether a snapshot may hold this module, although its import depends on the call."""
    return module in _REFRESHERS or module in _HARMLESS


def needed() -> list[Callable[[], None]]:
    """What each call must do for the modules that are imported now."""
    return [refresh for module, refresh in _REFRESHERS.items() if module in sys.modules]

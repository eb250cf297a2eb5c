"""One module for each comparison."""

from collections.abc import Callable

from ..report import Report
from ..world import World
from . import act, bubblewrap, cpython, data_stack, eryx, extism, interfaces, package, scripts

SUBJECTS: dict[str, Callable[[World, Report], None]] = {
    "package": package.measure,
    "extism": extism.measure,
    "eryx": eryx.measure,
    "cpython": cpython.measure,
    "bubblewrap": bubblewrap.measure,
    "scripts": scripts.measure,
    "data-stack": data_stack.measure,
    "act": act.measure,
    "interfaces": interfaces.measure,
}

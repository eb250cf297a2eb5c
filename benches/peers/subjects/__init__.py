"""One module for each comparison, with the work that agents do first."""

from collections.abc import Callable

from ..report import Report
from ..world import World
from . import (
    act,
    back_to_back,
    files,
    interfaces,
    javascript,
    one_shot,
    package,
    pandas,
    python,
    rust_work,
    spaced,
)

SUBJECTS: dict[str, Callable[[World, Report], None]] = {
    "spaced": spaced.measure,
    "python-scripts": python.measure,
    "pandas": pandas.measure,
    "files": files.measure,
    "javascript-scripts": javascript.measure,
    "one-shot": one_shot.measure,
    "interfaces": interfaces.measure,
    "rust-work": rust_work.measure,
    "back-to-back": back_to_back.measure,
    "package": package.measure,
    "act": act.measure,
}

"""Gives the program indices and counts of 64 bits, which it can multiply as any other number.

Libraries get them at 32 bits, since their compiled code expects the type of an index.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..threads.calls import is_the_programs
from .wrapper import Wrapper, set_on_builtin_type

_ARRAY_METHODS = "argmax argmin argpartition argsort nonzero searchsorted"
_FUNCTIONS = (
    f"{_ARRAY_METHODS} argwhere bincount count_nonzero digitize flatnonzero histogram intersect1d "
    "lexsort nanargmax nanargmin ravel_multi_index unique unravel_index where"
)
_SEARCHES = ("argmax", "argmin", "argsort", "factorize", "searchsorted")

# By module, the functions and methods that return indices.
IN_OTHER_PACKAGES = {
    "pandas.core.algorithms": ["factorize"],
    "pandas.core.indexes.base": [f"Index.{it}" for it in (*_SEARCHES, "get_indexer")],
    "pandas.core.reshape.tile": ["cut", "qcut"],
    "pandas.core.series": [f"Series.{it}" for it in _SEARCHES],
    "scipy.signal._peak_finding": ["argrelextrema", "argrelmax", "argrelmin", "find_peaks"],
    "scipy.spatial._kdtree": ["KDTree.query"],
    "sklearn.cluster._agglomerative": ["AgglomerativeClustering.fit_predict"],
    "sklearn.cluster._dbscan": ["DBSCAN.fit_predict"],
    "sklearn.neighbors._base": ["KNeighborsMixin.kneighbors"],
    "sklearn.preprocessing._label": ["LabelEncoder.fit_transform", "LabelEncoder.transform"],
}
# The part of a function's result that holds the program's own values, which keep their type.
_VALUES = {"cut": 1, "factorize": 1, "histogram": 1, "intersect1d": 0, "qcut": 1, "unique": 0}
# Unless these return a tuple, they return only values.
_CHOOSING = ("intersect1d", "unique", "where")


def widened(value: Any) -> Any:
    """A number, an array or a series of the type of an index, at 64 bits."""
    numpy = sys.modules["numpy"]
    kind = getattr(value, "dtype", None)
    is_narrow = isinstance(kind, numpy.dtype) and kind == numpy.intp
    return value.astype(numpy.int64) if is_narrow else value


def _widened_result(name: str, result: Any) -> Any:
    if type(result) is not tuple:
        return result if name in _CHOOSING else widened(result)
    return tuple(it if nth == _VALUES.get(name) else widened(it) for nth, it in enumerate(result))


class _Widening(Wrapper):
    """A function of numpy, which other array types must still recognise."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        result = self.__wrapped__(*args, **kwargs)
        if not is_the_programs(sys._getframe(1).f_code) or kwargs.get("out") is not None:
            return result
        return _widened_result(self.__wrapped__.__name__, result)


def _widening(function: Callable[..., Any], name: str, is_method: bool) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        result, caller = function(*args, **kwargs), sys._getframe(1).f_code
        # Compiled code has no frame, so the nearest one may not be the method's caller.
        if is_the_programs(caller) and (not is_method or name in caller.co_names):
            return _widened_result(name, result) if kwargs.get("out") is None else result
        return result

    return call


@contextmanager
def fit_numpy(numpy: Any) -> Iterator[None]:
    """For its functions, and the methods of an array."""
    yield
    for name in _FUNCTIONS.split():
        setattr(numpy, name, _Widening(getattr(numpy, name)))
    for name in _ARRAY_METHODS.split():
        method = _widening(getattr(numpy.ndarray, name), name, is_method=True)
        method.__module__ = "numpy"
        set_on_builtin_type(numpy.ndarray, name, method)


@contextmanager
def fit_package(module: Any) -> Iterator[None]:
    """For a module in `IN_OTHER_PACKAGES`."""
    yield
    for path in IN_OTHER_PACKAGES[module.__name__]:
        kind, _, name = path.rpartition(".")
        owner = getattr(module, kind) if kind else module
        function = _widening(getattr(owner, name), name, is_method=bool(kind))
        if kind:
            # `pickle` must find it here, and not in the class that it was inherited from.
            function.__module__, function.__qualname__ = module.__name__, path
        setattr(owner, name, function)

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
    "lexsort mask_indices nanargmax nanargmin ravel_multi_index unique unique_all unique_inverse "
    "unravel_index where"
)
_SEARCHES = ("argmax", "argmin", "argsort", "factorize", "searchsorted")
_INDEXERS = ("get_indexer", "get_indexer_for", "get_indexer_non_unique")

# By module, the functions and methods that return indices.
IN_OTHER_PACKAGES = {
    "numpy._core.strings": ["count", "find", "index", "rfind", "rindex"],
    "numpy.ma.core": [f"MaskedArray.{it}" for it in ("argmax", "argmin", "argsort", "count")],
    "pandas.core.algorithms": ["factorize"],
    "pandas.core.indexes.base": [f"Index.{it}" for it in (*_SEARCHES, *_INDEXERS)],
    "pandas.core.indexes.multi": ["MultiIndex.argsort"],
    "pandas.core.indexes.range": ["RangeIndex.argsort"],
    "pandas.core.reshape.tile": ["cut", "qcut"],
    "pandas.core.series": [f"Series.{it}" for it in _SEARCHES],
    "scipy.signal._peak_finding": ["argrelextrema", "argrelmax", "argrelmin", "find_peaks"],
    "scipy.spatial._kdtree": ["KDTree.query"],
    "sklearn.cluster._agglomerative": ["AgglomerativeClustering.fit_predict"],
    "sklearn.cluster._dbscan": ["DBSCAN.fit_predict"],
    "sklearn.datasets._samples_generator": ["make_circles", "make_moons"],
    "sklearn.metrics._classification": ["precision_recall_fscore_support"],
    "sklearn.metrics.pairwise": ["pairwise_distances_argmin", "pairwise_distances_argmin_min"],
    "sklearn.mixture._base": ["BaseMixture.fit_predict", "BaseMixture.predict"],
    "sklearn.neighbors._base": ["KNeighborsMixin.kneighbors"],
    "sklearn.preprocessing._label": ["LabelEncoder.fit_transform", "LabelEncoder.transform"],
}
# The part of a function's result that holds the program's own values, which keep their type.
_VALUES = {
    **dict.fromkeys(("intersect1d", "unique", "unique_all", "unique_inverse"), 0),
    **dict.fromkeys(("cut", "factorize", "histogram", "qcut"), 1),
}
# Unless these return a tuple, they return only values.
_CHOOSING = ("intersect1d", "unique", "where")


def widened(value: Any) -> Any:
    """A number, an array or a series of the type of an index, at 64 bits."""
    numpy = sys.modules["numpy"]
    kind = getattr(value, "dtype", None)
    is_narrow = isinstance(kind, numpy.dtype) and kind == numpy.intp
    return value.astype(numpy.int64) if is_narrow else value


def _widened_result(name: str, result: Any) -> Any:
    if not isinstance(result, tuple):
        return result if name in _CHOOSING else widened(result)
    parts = (it if nth == _VALUES.get(name) else widened(it) for nth, it in enumerate(result))
    return getattr(result, "_make", tuple)(parts)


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


@contextmanager
def fit_groups(groupby: Any) -> Iterator[None]:
    """For the property `indices` of pandas' groups."""
    yield
    narrow = groupby.BaseGroupBy.indices.fget

    @functools.wraps(narrow)
    def indices(self: Any) -> Any:
        if not is_the_programs(sys._getframe(1).f_code):
            return narrow(self)
        # Programs read the property in loops over the groups.
        if "_wide_indices" not in vars(self):
            vars(self)["_wide_indices"] = {key: widened(it) for key, it in narrow(self).items()}
        return vars(self)["_wide_indices"]

    groupby.BaseGroupBy.indices = property(indices)

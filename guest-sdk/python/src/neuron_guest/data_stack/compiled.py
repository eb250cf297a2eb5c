"""Fits the packages' Cython modules to a numpy whose default integer is wider than an index.

They were built for one type that serves as both. Now `np.append(indices, 0)` or `dtype=int` gives
an array that they refuse, so they get the numpy that they know, and their arguments are converted.
"""

import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import BuiltinImporter
from types import ModuleType
from typing import Any

from ..patching import replace
from .integers import fits_an_index
from .wrapper import Wrapper

# Their functions work on arrays. pandas' other modules have many that are called for each value.
_ARRAY_MODULES = (
    *("scipy.", "sklearn.", "statsmodels.", "pandas._libs.window."),
    *(f"pandas._libs.{it}" for it in ("algos", "groupby", "internals", "join", "reshape")),
)
_ARRAY_FUNCTIONS_OF_PANDAS_LIB = (
    *("count_level_2d", "generate_slices", "get_level_sorter", "get_reverse_indexer"),
    *("indices_fast", "maybe_indices_to_slice"),
)
_CYTHON_FUNCTIONS = ("cython_function_or_method", "fused_cython_function")

_exec_module = BuiltinImporter.exec_module


class _Narrowing(Wrapper):
    """If the function refuses 64-bit arrays, gives it as few of them as it needs at 32 bits."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.__wrapped__(*args, **kwargs)
        except ValueError as error:
            if not _is_mismatch(error):
                raise
            refusal = error

        numpy, given = sys.modules["numpy"], [*args, *kwargs.values()]
        arrays = [at for at, it in enumerate(given) if isinstance(it, numpy.ndarray)]
        wide = [at for at in arrays if given[at].dtype == numpy.int64 and fits_an_index(given[at])]
        for count in range(1, len(wide) + 1):
            for chosen in itertools.combinations(wide, count):
                tried = [
                    it.astype(numpy.intp) if at in chosen else it for at, it in enumerate(given)
                ]
                named = dict(zip(kwargs, tried[len(args) :], strict=True))
                try:
                    result = self.__wrapped__(*tried[: len(args)], **named)
                except ValueError as error:
                    if not _is_mismatch(error):
                        raise
                    continue
                for at in chosen:
                    # The function has written its output there.
                    if not numpy.array_equal(given[at], tried[at]):
                        given[at][...] = tried[at]
                return result
        raise refusal

    def __getitem__(self, types: Any) -> Any:
        return self.__wrapped__[types]


def _is_mismatch(error: ValueError) -> bool:
    return str(error).startswith("Buffer dtype mismatch")


@functools.cache
def _numpy_as_built(has_narrow_default: bool) -> ModuleType:
    """Its indices are never widened, although the nearest Python frame may be the program's."""
    numpy, stand_in = sys.modules["numpy"], ModuleType("numpy")
    for name, value in vars(numpy).items():
        vars(stand_in)[name] = value.__wrapped__ if isinstance(value, Wrapper) else value
    if has_narrow_default:
        makers = ("arange", "empty", "full", "ones", "zeros")
        replace(stand_in, **{name: _making_indices(getattr(numpy, name)) for name in makers})
    return stand_in


def _making_indices(make: Callable[..., Any]) -> Callable[..., Any]:
    numpy = sys.modules["numpy"]

    def call(*args: Any, **kwargs: Any) -> Any:
        made, options = make(*args, **kwargs), (*args[1:], *kwargs.values())
        is_chosen = any(
            it is not int and isinstance(it, (type, str, numpy.dtype)) for it in options
        )
        if made.dtype != numpy.int64 or is_chosen:
            return made
        return made.astype(numpy.intp) if make is numpy.empty or fits_an_index(made) else made

    return call


def _exec_and_fit(module: ModuleType) -> None:
    _exec_module(module)
    name, members = module.__name__, vars(module)
    # pandas names the types of the arrays that it makes.
    if "np" in members and not name.startswith("numpy."):
        members["np"] = _numpy_as_built(not name.startswith("pandas."))
    if name.startswith(_ARRAY_MODULES):
        names = [key for key, it in members.items() if type(it).__name__ in _CYTHON_FUNCTIONS]
    else:
        names = [*_ARRAY_FUNCTIONS_OF_PANDAS_LIB] if name == "pandas._libs.lib" else []
    members.update({key: _Narrowing(members[key]) for key in names})


@contextmanager
def fit_pandas_columns(managers: Any) -> Iterator[None]:
    """A table keeps the places of its columns as indices, and `np.append` would widen them."""
    yield
    numpy, insert = sys.modules["numpy"], managers.BlockManager._insert_update_blklocs_and_blknos

    def insert_as_indices(self: Any, place: int) -> None:
        insert(self, place)
        self._blknos = self._blknos.astype(numpy.intp, copy=False)
        self._blklocs = self._blklocs.astype(numpy.intp, copy=False)

    managers.BlockManager._insert_update_blklocs_and_blknos = insert_as_indices


def install() -> None:
    """Fits each such module as it is imported."""
    replace(BuiltinImporter, exec_module=staticmethod(_exec_and_fit))

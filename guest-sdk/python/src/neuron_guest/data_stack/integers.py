"""numpy's default integer at 64 bits, as on Linux. `data_stack/integers.rs` changes its C code.

Indices keep the size of a pointer, 32 bits. So numpy now meets 64-bit arrays where it wants
indices, and its legacy random generator still counts in C's `long`.
"""

import functools
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..native import as_signed, hook, read_word, write_word
from ..threads.calls import is_the_programs
from .wrapper import Wrapper

_SAFE_CASTING = 2
# The field of a list that points to its items.
_ITEMS = 12
_NARROW = range(-(2**31), 2**31)

# What these return are indices or counts. `unique` returns values first, and so does `where` when
# it has something to choose from.
_INDEX_FUNCTIONS = (
    "argmax argmin argpartition argsort argwhere bincount count_nonzero digitize flatnonzero "
    "histogram lexsort nanargmax nanargmin nonzero ravel_multi_index searchsorted unique "
    "unravel_index where"
)
_COUNTING_METHODS = (
    "binomial geometric hypergeometric logseries multinomial negative_binomial poisson "
    "random_integers zipf"
)


@hook("may_narrow")
def _may_narrow(array_address: int, type_address: int, casting: int) -> int:
    """Lets numpy convert 64-bit integers to the type of its indices, if none would change."""
    numpy = sys.modules["numpy"]
    array, wanted = _object_at(array_address), _object_at(type_address)
    is_to_index = wanted == numpy.intp and numpy.can_cast(array.dtype, numpy.int64)
    return casting == _SAFE_CASTING and is_to_index and fits_an_index(numpy.asarray(array))


def fits_an_index(array: Any) -> bool:
    """Whether 32 bits hold every integer in the array."""
    return not array.size or (int(array.min()) in _NARROW and int(array.max()) in _NARROW)


def _object_at(address: int) -> Any:
    holder = [None]
    first = read_word(id(holder) + _ITEMS)
    write_word(first, as_signed(address))
    found = holder[0]
    write_word(first, as_signed(id(None)))
    return found


@contextmanager
def fit_names(aliases: Any) -> Iterator[None]:
    """Makes `np.int_` and `dtype="int"` name the new default."""
    yield
    for names in (aliases.allTypes, aliases.sctypeDict):
        wide = {"int": names["int64"], "int_": names["int64"], "uint": names["uint64"]}
        names.update({name: kind for name, kind in wide.items() if name in names})


class _Widening(Wrapper):
    """A function of numpy whose indices and counts reach the program at 64 bits.

    Libraries get them as they are, since their compiled code expects the type of an index.
    """

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        result = self.__wrapped__(*args, **kwargs)
        if not is_the_programs(sys._getframe(1).f_code) or kwargs.get("out") is not None:
            return result
        name = self.__wrapped__.__name__
        if type(result) is not tuple:
            return result if name in ("unique", "where") else _widened(result)
        return tuple(
            part if (name, nth) in (("unique", 0), ("histogram", 1)) else _widened(part)
            for nth, part in enumerate(result)
        )


def _widened(value: Any) -> Any:
    numpy = sys.modules["numpy"]
    is_narrow = isinstance(value, (numpy.ndarray, numpy.generic)) and value.dtype == numpy.intp
    return value.astype(numpy.int64) if is_narrow else value


@contextmanager
def fit_indices(numpy: Any) -> Iterator[None]:
    """A program multiplies counts and ranks as it does any number, so they must not overflow."""
    yield
    for name in _INDEX_FUNCTIONS.split():
        setattr(numpy, name, _Widening(getattr(numpy, name)))


@contextmanager
def fit_random(random: Any) -> Iterator[None]:
    """Widens what `RandomState` returns. The numbers that a seed gives are those of Linux."""
    yield
    numpy, state = sys.modules["numpy"], random.RandomState

    def counting(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *args, **kwargs: _widened(method(self, *args, **kwargs))

    def over_a_range(method: Callable[..., Any], first: str) -> Callable[..., Any]:
        def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            result = method(self, *args, **kwargs)
            is_range = isinstance(args[0] if args else kwargs[first], (int, numpy.integer))
            return _widened(result) if is_range else result

        return call

    def randint(self: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        drawn = standard_randint(self, low, high, size, numpy.int64 if dtype is int else dtype)
        return int(drawn) if dtype is int and size is None and not drawn.ndim else drawn

    standard_randint = state.randint
    methods = {name: counting(getattr(state, name)) for name in _COUNTING_METHODS.split()}
    methods["choice"] = over_a_range(state.choice, "a")
    methods["permutation"] = over_a_range(state.permutation, "x")
    methods["randint"] = randint
    # The class is written in C, so its attributes cannot be set in the usual way.
    (attributes,) = gc.get_referents(vars(state))
    for name, method in methods.items():
        attributes[name] = functools.wraps(attributes[name])(method)
    sys._clear_internal_caches()
    for name in methods:
        for module in (random, random.mtrand):
            setattr(module, name, getattr(random.mtrand._rand, name))

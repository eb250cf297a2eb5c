"""numpy's default integer at 64 bits, as on Linux. `data_stack/integers.rs` changes its C code.

Indices keep the size of a pointer, 32 bits. So numpy now meets 64-bit arrays where it wants
indices, and its legacy random generator still counts in C's `long`.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..native import as_signed, hook, read_word, write_word
from .indices import widened
from .wrapper import set_on_builtin_type

_SAFE_CASTING = 2
# The field of a list that points to its items.
_ITEMS = 12
_NARROW = range(-(2**31), 2**31)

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


@contextmanager
def fit_random(random: Any) -> Iterator[None]:
    """Widens what `RandomState` returns. The numbers that a seed gives are those of Linux."""
    yield
    numpy, state = sys.modules["numpy"], random.RandomState

    def counting(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *args, **kwargs: widened(method(self, *args, **kwargs))

    def over_a_range(method: Callable[..., Any], first: str) -> Callable[..., Any]:
        def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            result = method(self, *args, **kwargs)
            is_range = isinstance(args[0] if args else kwargs[first], (int, numpy.integer))
            return widened(result) if is_range else result

        return call

    def randint(self: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        drawn = standard_randint(self, low, high, size, numpy.int64 if dtype is int else dtype)
        return int(drawn) if dtype is int and size is None and not drawn.ndim else drawn

    standard_randint = state.randint
    methods = {name: counting(getattr(state, name)) for name in _COUNTING_METHODS.split()}
    methods["choice"] = over_a_range(state.choice, "a")
    methods["permutation"] = over_a_range(state.permutation, "x")
    methods["randint"] = randint
    for name, method in methods.items():
        set_on_builtin_type(state, name, functools.wraps(getattr(state, name))(method))
        for module in (random, random.mtrand):
            setattr(module, name, getattr(random.mtrand._rand, name))

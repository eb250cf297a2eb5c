"""Reports numpy's floating-point errors, for which WebAssembly has no flags.

An error is told from an operation's result. That slows every operation, so it starts only when the
program asks to hear of errors: through `np.errstate`, `np.seterr` or a filter for warnings.
"""

import functools
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from ..patching import replace
from ..threads.calls import is_the_programs
from .wrapper import set_on_builtin_type

# An infinite result of these is a division by zero.
_WITH_POLES = "arctanh log log10 log1p log2"
# For these it is one if the operand at this place is zero. Any other is an overflow.
_DIVISORS = {"divide": 1, "floor_divide": 1, "float_power": 0, "power": 0, "reciprocal": 0}
_OTHERS = (
    "add arccos arccosh arcsin cos cosh exp exp2 expm1 fmod multiply remainder sin sinh sqrt "
    "square subtract tan"
)
_SCALAR_OPERATORS = {"truediv": "divide", "mul": "multiply", "pow": "power"}
# By numpy's name for an error, its words and its flag.
_ERRORS = {
    "divide": ("divide by zero", 1),
    "over": ("overflow", 2),
    "invalid": ("invalid value", 8),
}
# These set filters on the program's behalf.
_TESTING_MODULES = ("unittest.case", "numpy.testing", "pandas._testing")


@contextmanager
def fit_error_state(config: Any) -> Iterator[None]:
    """Watches for the program's first sign of interest."""
    yield
    make_state, add_filter = config._make_extobj, cast(Any, warnings)._add_filter

    def make_watched_state(**modes: Any) -> Any:
        state = make_state(**modes)
        is_wanted = any(modes.get(it) not in (None, "ignore") for it in ("all", *_ERRORS))
        if is_wanted and _is_asked_by_the_program():
            _start_checking()
        return state

    def add_watched_filter(action: str, text: Any, kind: Any, *rest: Any, **options: Any) -> None:
        add_filter(action, text, kind, *rest, **options)
        is_wanted = action in ("error", "always", "all") and issubclass(RuntimeWarning, kind)
        if is_wanted and _is_asked_by_the_program():
            _start_checking()

    config._make_extobj = make_watched_state
    replace(warnings, _add_filter=add_watched_filter)


def _is_asked_by_the_program() -> bool:
    frame: Any = sys._getframe(3)
    while frame.f_globals.get("__name__") == "_py_warnings":
        frame = frame.f_back
    module = str(frame.f_globals.get("__name__"))
    return is_the_programs(frame.f_code) or module.startswith(_TESTING_MODULES)


@functools.cache
def _start_checking() -> None:
    numpy = sys.modules["numpy"]
    checked = {getattr(numpy, it) for it in (*_DIVISORS, *_WITH_POLES.split(), *_OTHERS.split())}
    plain = {numpy.ndarray, bool, int, float, list, tuple, *numpy.sctypeDict.values()}
    call = numpy.ufunc.__call__

    def call_and_check(ufunc: Any, /, *args: Any, **kwargs: Any) -> Any:
        operands = args[: ufunc.nin]
        # Another type of array calls the function again, with plain ones.
        if ufunc not in checked or "where" in kwargs or not plain.issuperset(map(type, operands)):
            return call(ufunc, *args, **kwargs)
        if len(args) > ufunc.nin or "out" in kwargs:
            operands = tuple(it.copy() if type(it) is numpy.ndarray else it for it in operands)
        result = call(ufunc, *args, **kwargs)
        if type(result) in plain and getattr(result, "dtype", numpy.dtype("O")).kind == "f":
            _check(ufunc.__name__, operands, result)
        return result

    set_on_builtin_type(numpy.ufunc, "__call__", call_and_check)
    for kind in (numpy.float64, numpy.float32, numpy.int64):
        for operator, name in _SCALAR_OPERATORS.items():
            for method, order in ((f"__{operator}__", 1), (f"__r{operator}__", -1)):
                set_on_builtin_type(kind, method, _checking(getattr(kind, method), name, order))


def _checking(operate: Callable[..., Any], name: str, order: int) -> Callable[..., Any]:
    numpy = sys.modules["numpy"]

    def call(*operands: Any) -> Any:
        result = operate(*operands)
        if isinstance(result, numpy.floating) and numpy.isscalar(operands[1]):
            _check(name, operands[:2][::order], result, "scalar ")
        return result

    return call


def _check(name: str, operands: Sequence[Any], result: Any, prefix: str = "") -> None:
    numpy = sys.modules["numpy"]
    if numpy.isfinite(result).all():
        return
    operands = [numpy.asarray(it, numpy.longdouble) for it in operands]
    infinite, invalid = numpy.isinf(result), numpy.isnan(result)
    for operand in operands:
        infinite, invalid = infinite & numpy.isfinite(operand), invalid & ~numpy.isnan(operand)
    has_poles = numpy.bool(name in _WITH_POLES.split())
    at_pole = operands[_DIVISORS[name]] == 0 if name in _DIVISORS else has_poles
    found = {"divide": infinite & at_pole, "over": infinite & ~at_pole, "invalid": invalid}
    for error, (words, flag) in _ERRORS.items():
        mode = numpy.geterr()[error] if found[error].any() else "ignore"
        message = f"{words} encountered in {prefix}{name}"
        match mode:
            case "warn":
                warnings.warn(message, RuntimeWarning, stacklevel=3)
            case "raise":
                raise FloatingPointError(message)
            case "call":
                numpy.geterrcall()(words, flag)
            case "log":
                numpy.geterrcall().write(f"Warning: {message}\n")
            case "print":
                print(f"Warning: {message}", file=sys.stderr)

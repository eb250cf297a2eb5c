"""Chooses the calls inside which a thread can pause.

It can pause in the program's own functions, and in the parts of the standard library that wait.
It cannot pause beneath C code or a generator; there the scheduler runs the others on top of it.
"""

import functools
from collections.abc import Callable, Iterator
from contextvars import Context
from types import BuiltinFunctionType, CodeType, FunctionType, MethodDescriptorType, MethodType
from typing import Any

from .. import stdlib
from ..patching import Builtin
from .bytecode import Rewriter, Steps, outcome

type Pausable = Callable[..., Steps]

# The standard library, the generated bindings, and this runtime.
_LIBRARY_PREFIXES = (stdlib.DIRECTORY, "/world/", "<frozen ", __file__.rpartition("threads/")[0])
_GENERATOR_FLAGS = 0x20 | 0x80 | 0x200

# A pausable call costs several plain ones. So a function that is called this often in a row,
# while nothing that can wait is called, runs as it is until something is.
_QUIET_CALLS = 200
_WAITING_NAMES = frozenset({"acquire", "put", "result", "sleep", "wait"})


class _Function:
    """What is known of one function's code."""

    __slots__ = ("code", "may_run_plain", "quiet_calls", "rewritten", "seen_library_calls")

    def __init__(self, code: CodeType, rewritten: CodeType | None) -> None:
        # Holding the code keeps its `id`, which is the key, from being used again.
        self.code, self.rewritten = code, rewritten
        self.may_run_plain = is_the_programs(code) and _WAITING_NAMES.isdisjoint(code.co_names)
        self.quiet_calls = self.seen_library_calls = 0


# Their nested functions can pause too, and so can a module that is loaded again.
_pausable_files: set[str] = set()


_functions: dict[int, _Function] = {}
_library_calls = 0


def is_the_programs(code: CodeType) -> bool:
    """Whether `code` is neither the standard library's nor the runtime's."""
    return not code.co_filename.startswith(_LIBRARY_PREFIXES)


def allow_pauses(*owners: Any) -> None:
    """Lets threads pause in these library functions, and in those of these classes and modules."""
    for owner in owners:
        if isinstance(owner, FunctionType):
            _functions[id(owner.__code__)] = _Function(owner.__code__, _rewrite(owner.__code__))
        elif isinstance(owner, (staticmethod, classmethod)):
            allow_pauses(owner.__func__)
        else:
            _pausable_files.add(getattr(owner, "__file__", "").removesuffix("c"))
            module = owner.__module__ if isinstance(owner, type) else owner.__name__
            kinds = (FunctionType, staticmethod, classmethod, type)
            members = [it for it in vars(owner).values() if isinstance(it, kinds)]
            allow_pauses(*(it for it in members if getattr(it, "__module__", None) == module))


def pauses_as[F: Callable[..., Any]](steps: Pausable) -> Callable[[F], F]:
    """Has threads run `steps`, a generator function, in place of the decorated function."""

    def register(function: F) -> F:
        _functions[id(function.__code__)] = _Function(function.__code__, steps.__code__)
        return function

    return register


def note_wait() -> None:
    """Ends every run of quiet calls: a thread has had to wait where it could not pause."""
    global _library_calls
    _library_calls += 1


def pausable(callee: Any) -> Pausable | None:
    """What takes the arguments of `callee` and gives its steps, if it can pause."""
    kind = type(callee)
    if kind is FunctionType:
        return _of_function(callee)
    if kind is BuiltinFunctionType:
        if type(callee.__self__) is Context and callee.__name__ == "run":
            return functools.partial(_run_in_context, callee.__self__)
        return _iter if callee is iter else None
    find = _BY_KIND.get(kind)
    if find is not None:
        return find(callee)
    if issubclass(kind, type):
        return _of_class(callee)
    call = _defined(kind, "__call__")
    return _bound(call, callee) if type(call) is FunctionType else None


def steps_of(callee: Any, /, *args: Any, **kwargs: Any) -> Steps:
    """Calls `callee`, pausing where it can. Pass the result to `outcome`."""
    if steps := pausable(callee):
        return (yield from steps(*args, **kwargs))
    return (yield from _call_plainly(callee, args, kwargs))


def _of_function(function: FunctionType) -> Pausable | None:
    global _library_calls
    code = function.__code__
    known = _functions.get(id(code))
    if known is None:
        can_pause = is_the_programs(code) or code.co_filename in _pausable_files
        known = _functions[id(code)] = _Function(code, _rewrite(code) if can_pause else None)
    if known.rewritten is None:
        return None
    if not known.may_run_plain:
        _library_calls += 1
    elif known.seen_library_calls != _library_calls:
        known.seen_library_calls, known.quiet_calls = _library_calls, 0
    elif known.quiet_calls == _QUIET_CALLS:
        return None
    else:
        known.quiet_calls += 1
    return FunctionType(
        known.rewritten,
        function.__globals__,
        None,
        function.__defaults__,
        function.__closure__,
        function.__kwdefaults__,
    )


def _rewrite(code: CodeType) -> CodeType | None:
    if code.co_flags & _GENERATOR_FLAGS:
        return None
    prefetch = _prefetch if "iter" in code.co_names else None
    return Rewriter(code, pausable, prefetch, gives_way=is_the_programs(code)).rewrite()


def _bound(function: Any, owner: object) -> Pausable | None:
    steps = pausable(function)
    return steps and MethodType(steps, owner)


def _of_partial(callee: Any) -> Pausable | None:
    steps = pausable(callee.func)
    return steps and functools.partial(steps, *callee.args, **callee.keywords)


def _of_class(callee: Any) -> Pausable | None:
    is_ordinary = type(callee).__call__ is type.__call__ and callee.__new__ is object.__new__
    initialise = pausable(callee.__init__) if is_ordinary else None
    return initialise and functools.partial(_construct, callee, initialise)


def _defined(kind: type, name: str) -> object:
    """The attribute as a class defines it, found without running any descriptor."""
    for base in kind.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    return None


_BY_KIND: dict[type, Callable[[Any], Pausable | None]] = {
    MethodType: lambda method: _bound(method.__func__, method.__self__),
    Builtin: lambda builtin: pausable(builtin.__func__),
    functools.partial: _of_partial,
    MethodDescriptorType: lambda method: _run_in_context if method is Context.run else None,
}


def _construct(kind: type, initialise: Pausable, /, *args: Any, **kwargs: Any) -> Steps:
    instance: object = object.__new__(kind)
    returned = yield from initialise(instance, *args, **kwargs)
    return instance if returned is None else returned


def _run_in_context(context: Context, /, *args: Any, **kwargs: Any) -> Steps:
    steps = steps_of(*args, **kwargs)
    while True:
        try:
            context.run(next, steps)
        except StopIteration as stop:
            return stop.value
        yield


class _CallIterator:
    """`iter(queue.get, None)`, whose call a `for` loop makes beforehand, where it can pause."""

    def __init__(self, fetch: Callable[[], Any], sentinel: object) -> None:
        self.fetch: Callable[[], Any] | None = fetch
        self.fetched: list[Any] = []
        self._sentinel = sentinel

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if self.fetch is not None:
            item = outcome(self.fetched.pop()) if self.fetched else self.fetch()
            if not (item is self._sentinel or item == self._sentinel):
                return item
            self.fetch = None
        raise StopIteration


def _iter(*args: Any) -> Steps:
    return _CallIterator(*args) if len(args) == 2 and callable(args[0]) else iter(*args)
    yield


def _prefetch_steps(iterator: Any) -> Steps:
    if type(iterator) is _CallIterator and iterator.fetch is not None:
        iterator.fetched.append((yield from steps_of(iterator.fetch)))


@pauses_as(_prefetch_steps)
def _prefetch(iterator: Any) -> None:
    """Only rewritten code calls this."""


def _call(callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return callee(*args, **kwargs)


# Rewritten, it carries a `StopIteration` out as any other function does.
_call_plainly: Pausable = FunctionType(_rewrite(_call.__code__) or _call.__code__, globals())

"""What the sandbox does not have. It can be imported and mocked, and says so when it is used."""

import errno
import os
import posix
import signal
import sys
from contextlib import suppress
from posix import stat as _stat
from typing import Any, NoReturn

from ..patching import add_module, replace, replace_builtins
from .errors import error, raising, unsupported

_NO_PROCESSES = "the sandbox has no processes"
_PROCESS_HINT = "do the work in Python, with threads if need be, or use `await ctx.call(name)`"
_PROCESS_FUNCTIONS = (
    "execv execve fork forkpty getpgid getpgrp getpriority kill killpg nice pipe pipe2 posix_spawn "
    "posix_spawnp setpgid setpgrp setsid spawnl spawnlp spawnv spawnvp system wait"
)
_SYSTEM_FUNCTIONS = {
    "getloadavg": "load average",
    "mkfifo": "named pipes",
    "openpty": "terminal",
    "statvfs": "figures for the disk",
}

_no_processes = raising(_NO_PROCESSES, _PROCESS_HINT)


def _unavailable_module(name: str, message: str, **attributes: object) -> None:
    """Any other name in the module is a class that cannot be made, so it also serves as a base."""

    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise unsupported(message)

    def attribute(wanted: str) -> Any:
        if wanted.startswith("__"):
            raise AttributeError(f"module {name!r} has no attribute {wanted!r}")
        members = {"__new__": refuse, "__module__": name}
        return vars(module).setdefault(wanted, type(wanted, (), members))

    module = add_module(name)
    replace(module, __all__=list(attributes), __getattr__=attribute, **attributes)


def _no_terminal(fd: int = 1, /) -> NoReturn:
    raise error(errno.ENOTTY)


def _execute(self: object, args: Any, executable: Any, *options: Any) -> NoReturn:
    """A program that is named by a path and is not there gets the error that Linux gives."""
    cwd, is_shell = options[3], options[7]
    first = args if isinstance(args, (str, bytes, os.PathLike)) else next(iter(args))
    program = os.fsdecode(executable or first)
    if not is_shell and cwd is None and "/" in program:
        with suppress(PermissionError):
            _stat(program)
    _no_processes()


def install() -> None:
    """Adds what the standard library needs in order to import."""
    for name in ("_multiprocessing", "_posixshmem", "_posixsubprocess"):
        _unavailable_module(name, _NO_PROCESSES)
    sys.modules["_multiprocessing"].SemLock.SEM_VALUE_MAX = 2**31 - 1
    lacks = {name: raising(f"the sandbox has no {it}") for name, it in _SYSTEM_FUNCTIONS.items()}
    replace_builtins(posix, os, get_terminal_size=_no_terminal, **lacks)
    replace_builtins(posix, os, waitpid=_no_processes, waitstatus_to_exitcode=_no_processes)
    replace(os, WNOHANG=1, P_WAIT=0, P_NOWAIT=1)


def add_the_rest() -> None:
    """Must come after the standard library is imported, which does better without these."""
    replace_builtins(posix, os, **dict.fromkeys(_PROCESS_FUNCTIONS.split(), _no_processes))
    replace_builtins(posix, os, register_at_fork=lambda **handlers: None)

    subprocess = sys.modules["subprocess"]
    replace(subprocess, _can_fork_exec=True)
    replace(subprocess.Popen, _get_handles=lambda *streams: (-1,) * 6, _execute_child=_execute)

    # A package that sees `os.fork` expects this too.
    forking = type("ForkingMixIn", (), {"process_request": _no_processes})
    replace(sys.modules["socketserver"], ForkingMixIn=forking)

    no_timers = raising("the sandbox sends no signals", "use `asyncio.timeout` or a thread")
    replace_builtins(signal, alarm=no_timers, setitimer=no_timers, pause=no_timers)
    replace(signal, ITIMER_REAL=0)

    no_libraries = "the sandbox cannot load native libraries"
    # The data stack has a `ctypes` of its own, with the types that numpy and scipy need.
    if "ctypes" not in sys.modules:
        _unavailable_module("ctypes.util", no_libraries)
        _unavailable_module("ctypes", no_libraries, __path__=[], util=sys.modules["ctypes.util"])
    modes = {"ACCESS_READ": 1, "ACCESS_WRITE": 2, "ACCESS_COPY": 3, "ALLOCATIONGRANULARITY": 4096}
    _unavailable_module("mmap", "the sandbox cannot map files into memory", error=OSError, **modes)
    _unavailable_module("resource", "the sandbox has quotas, not resource limits", error=OSError)
    _unavailable_module("syslog", "the sandbox has no system log")
    no_terminal = "the sandbox has no terminal"
    calls = dict.fromkeys(("tcgetattr", "tcsetattr"), raising(no_terminal))
    _unavailable_module("termios", no_terminal, error=OSError, TCSAFLUSH=2, **calls)

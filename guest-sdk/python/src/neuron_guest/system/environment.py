"""`os.environ`, which is built only for a call that looks at it, and the user that it names."""

import functools
import os
import posix
from collections import namedtuple
from collections.abc import Callable
from typing import Any, cast

from ..patching import add_module, replace, replace_builtins

USER_ID = 1000
HOST_NAME = "sandbox"

# The bindings copy the host's variables here as each call starts.
received: dict[str, str] = {}
_environ = os.environ

_User = namedtuple("_User", "pw_name pw_passwd pw_uid pw_gid pw_gecos pw_dir pw_shell")
_Group = namedtuple("_Group", "gr_name gr_passwd gr_gid gr_mem")


def _user_name() -> str:
    return received.get("USER", "neuron")


def _users() -> list[_User]:
    own = _User(_user_name(), "x", USER_ID, USER_ID, "", received.get("HOME", "/"), "/bin/sh")
    return [_User("root", "x", 0, 0, "root", "/root", "/bin/sh"), own]


def _groups() -> list[_Group]:
    return [_Group(user.pw_name, "x", user.pw_gid, []) for user in _users()]


def _look_up(entries: Callable[[], list[Any]], field: int, what: str) -> Callable[[object], Any]:
    def look_up(key: object, /) -> Any:
        for entry in entries():
            if entry[field] == key:
                return entry
        raise KeyError(f"{what} not found: {key!r}")

    return look_up


def install() -> None:
    """Gives the process one ordinary user, who owns every file."""
    pwd = add_module("pwd")
    grp = add_module("grp")
    replace(_User, __name__="struct_passwd")
    replace(_Group, __name__="struct_group")
    replace(pwd, struct_passwd=_User)
    replace(grp, struct_group=_Group)
    replace_builtins(
        pwd,
        getpwuid=_look_up(_users, 2, "getpwuid(): uid"),
        getpwnam=_look_up(_users, 0, "getpwnam(): name"),
        getpwall=_users,
    )
    replace_builtins(
        grp,
        getgrgid=_look_up(_groups, 2, "getgrgid(): gid"),
        getgrnam=_look_up(_groups, 0, "getgrnam(): name"),
        getgrall=_groups,
    )
    uname = posix.uname()
    replace_builtins(
        posix,
        os,
        **dict.fromkeys(("getuid", "geteuid", "getgid", "getegid"), lambda: USER_ID),
        getgroups=lambda: [USER_ID],
        getlogin=_user_name,
        getppid=lambda: 1,
        uname=lambda: type(uname)(cast(Any, (uname[0], HOST_NAME, *uname[2:]))),
    )


def seal() -> None:
    """Forgets the variables of the build. The bindings take `os.environ` after this."""
    variables = posix.environ

    def fill(_: object) -> dict[bytes, bytes]:
        if not variables:
            variables.update((name.encode(), value.encode()) for name, value in received.items())
        vars(_environ)["_data"] = vars(os.environb)["_data"] = variables
        return variables

    variables.clear()
    del vars(_environ)["_data"], vars(os.environb)["_data"]
    data = functools.cached_property(fill)
    data.__set_name__(type(_environ), "_data")
    replace(type(_environ), _data=data)
    replace(os, environ=received)


def receive(variables: list[tuple[str, str]]) -> None:
    """Takes a call's variables in place of a snapshot's. What its modules have set stays."""
    if posix.environ:
        for name in received:
            posix.environ.pop(name.encode(), None)
        posix.environ.update((name.encode(), value.encode()) for name, value in variables)
    received.clear()
    received.update(variables)


def start_call() -> None:
    """Puts `os.environ` back, now that the bindings have filled `received`."""
    os.environ = _environ  # noqa: B003

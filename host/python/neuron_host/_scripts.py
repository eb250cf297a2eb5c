"""The arguments of a script that runs once."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ._options import CallOptions

Code = str | os.PathLike[str]


class ExecOptions(CallOptions, total=False):
    """What a script is run with, besides the options of any call."""

    language: str | None
    args: Iterable[str | os.PathLike[str]] | None
    stdin: str | None
    capabilities: str | Iterable[str] | None
    quotas: Mapping[str, float] | None
    modules: Mapping[str, str] | None
    keep: bool
    restart: bool


def split(
    code: Code, options: Mapping[str, Any]
) -> tuple[str | None, dict[str, Any], dict[str, Any]]:
    """The script's path if it is a file, its fields, and the options of the call."""
    path = None if isinstance(code, str) else os.path.expanduser(code)
    rest = dict(options)
    fields = {"code": code if path is None else ""}
    names = ("language", "stdin", "quotas", "modules", "keep", "restart")
    fields |= {name: rest.pop(name, None) for name in names}
    lists = {name: rest.pop(name, None) or () for name in ("args", "capabilities")}
    listed = {name: [it] if isinstance(it, str) else list(it) for name, it in lists.items()}
    return path, fields | listed, rest

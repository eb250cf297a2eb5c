"""The `ctx` that a neuron is given."""

import dataclasses
from collections.abc import AsyncIterator, Buffer, Iterable
from typing import Any

from wit_world.imports import ctx, files, kv, tasks
from wit_world.imports import http as host_http
from wit_world.imports.types import ErrorKind

from . import http, loop, values
from .boundary import (
    PathLike,
    ask_host,
    checked_path,
    checked_text,
    origin,
    printable,
    with_origin,
)
from .files import File
from .http import Pairs, Response
from .result import ToolResult


class Log:
    """Lines that come back with the result. Formatting is that of `logging`."""

    def info(self, message: object, *args: object) -> None:
        """Notes progress."""
        _log(ctx.Level.INFO, message, args)

    def warning(self, message: object, *args: object) -> None:
        """Notes something odd."""
        _log(ctx.Level.WARNING, message, args)

    def error(self, message: object, *args: object) -> None:
        """Notes a failure, without ending the call."""
        _log(ctx.Level.ERROR, message, args)

    __call__ = debug = info


def _log(level: object, message: object, args: tuple[object, ...]) -> None:
    text = str(message)
    if args:
        try:
            text %= args[0] if len(args) == 1 and isinstance(args[0], dict) else args
        except TypeError, ValueError, KeyError:
            # As in `logging`, a slip in a log line does not fail the work.
            text = " ".join(map(str, (text, *args)))
    ctx.log(level, printable(text))


class KeyValueStore:
    """JSON values that last between calls."""

    async def get(self, key: str, default: Any = None) -> Any:
        """The value under `key`, or `default`."""
        text = ask_host(kv.get, checked_text(key, "a key"))
        return default if text is None else values.loads(text)

    async def set(self, key: str, value: object) -> None:
        """Stores `value`, if the call succeeds."""
        ask_host(kv.set, checked_text(key, "a key"), values.dumps(value, "value"))

    async def delete(self, key: str) -> None:
        """Forgets `key`, if the call succeeds."""
        ask_host(kv.delete, checked_text(key, "a key"))


async def _call(name: str, input: str) -> Any:
    if not loop.can_overlap():
        return ask_host(ctx.call, name, input)
    async with loop.started(tasks.start_call, name, input) as task:
        await loop.ready(task)
        return ask_host(tasks.finish_call, task.number)


class NeuronContext:
    """Files, HTTP, other neurons, the key-value store and the log, as the manifest allows."""

    log = Log()
    kv = KeyValueStore()
    json_loads = staticmethod(values.lenient_loads)

    def open(
        self,
        path: PathLike,
        mode: str = "r",
        encoding: str | None = "utf-8",
        errors: str | None = None,
        newline: str | None = None,
    ) -> File:
        """Opens a file as the built-in `open` would."""
        return File(path, mode, encoding, errors, newline)

    async def listdir(self, path: PathLike) -> Any:
        """The names in a directory, sorted."""
        path = checked_path(path)
        return ask_host(files.list_dir, path, path=path)

    async def walk(self, root: PathLike, skip_dirs: Iterable[str] = ()) -> AsyncIterator[Any]:
        """The files beneath `root`, sorted, depth first."""
        root = checked_path(root)
        names = [skip_dirs] if isinstance(skip_dirs, str) else skip_dirs
        skipped = [checked_text(name, "a name in `skip_dirs`") for name in names]
        with ask_host(files.walk, root, skipped, path=root) as walker:
            while entries := ask_host(walker.next):
                for entry in entries:
                    yield entry

    async def stat(self, path: PathLike) -> Any:
        """The name, path, size, mtime and kind of what is at `path`."""
        path = checked_path(path)
        return ask_host(files.stat, path, path=path)

    async def exists(self, path: PathLike) -> bool:
        """Whether anything is at `path`."""
        try:
            await self.stat(path)
        except FileNotFoundError, NotADirectoryError:
            return False
        return True

    async def mkdir(self, path: PathLike, parents: bool = False, exist_ok: bool = False) -> None:
        """Makes a directory."""
        path = checked_path(path)
        ask_host(files.mkdir, path, bool(parents), bool(exist_ok), path=path)

    async def rename(self, source: PathLike, target: PathLike, overwrite: bool = False) -> None:
        """Moves a file or a directory."""
        ask_host(files.rename, checked_path(source), checked_path(target), bool(overwrite))

    async def remove(self, path: PathLike) -> None:
        """Removes a file or an empty directory."""
        path = checked_path(path)
        ask_host(files.remove, path, path=path)

    async def call(self, name: str, /, **input: object) -> ToolResult:
        """Calls something that `may_call` lists. Its failure is a result, not an exception."""
        name, request = checked_text(name, "the name"), values.dumps(input, "input")
        result: ToolResult
        try:
            result = ToolResult(True, values.loads(await _call(name, request)))
        except OSError as raised:
            error = origin(raised)
            if error is None or error.kind is not ErrorKind.CALLEE:
                raise
            hint = f"\nhint: {error.hint}" if error.hint else ""
            told = f"{error.class_}: {error.message}{hint}"
            result = with_origin(ToolResult(False, None, told), error)
        return result

    async def http(
        self,
        method: str,
        url: str,
        headers: Pairs | None = None,
        body: str | Buffer | None = None,
        json: object = None,
        timeout: float | None = None,
    ) -> Response:
        """Sends a request. A 4xx or 5xx is a response, not an exception."""
        return await http.send(method, url, headers, body, json, timeout)

    def secret(self, name: str) -> Any:
        """A placeholder that the host replaces inside a header value."""
        return ask_host(host_http.secret, checked_text(name, "a secret's name"))

    def quota_remaining(self) -> dict[str, Any]:
        """What is left of each quota, keyed as in the manifest."""
        return dataclasses.asdict(ctx.quota_remaining())

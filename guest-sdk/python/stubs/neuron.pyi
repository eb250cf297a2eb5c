"""Types for editors. The module itself exists only inside the sandbox."""

from collections.abc import AsyncIterator, Awaitable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Generic, Literal, Self, TypeAlias, TypedDict, overload

from typing_extensions import TypeVar

_Path: TypeAlias = str | PathLike[str]
_TextMode: TypeAlias = Literal["r", "w", "a", "x", "r+", "w+", "a+", "x+", "rt", "wt", "at", "xt"]
_BinaryMode: TypeAlias = Literal["rb", "wb", "ab", "xb", "r+b", "w+b", "a+b", "x+b"]
_Value = TypeVar("_Value", default=Any)
_Data = TypeVar("_Data", str, bytes)

@dataclass
class ToolResult(Generic[_Value]):
    """A value, or the reason why there is none."""

    ok: bool
    value: _Value | None = None
    error: str | None = None

class Entry:
    """A file or a directory."""

    name: str
    path: str
    """Begins with the path as the neuron spelled it."""
    size: int
    mtime: float
    """Seconds since the Unix epoch."""
    is_dir: bool

class File(Generic[_Data]):
    """A file with the semantics of the built-in `open`, and methods to await."""

    name: str
    mode: str
    @property
    def closed(self) -> bool: ...
    async def read(self, size: int | None = -1) -> _Data: ...
    async def readline(self, size: int = -1) -> _Data: ...
    async def readlines(self, hint: int = -1) -> list[_Data]: ...
    async def tell(self) -> int: ...
    def write(self, data: _Data) -> Awaitable[int]: ...
    def writelines(self, lines: Iterable[_Data]) -> Awaitable[None]: ...
    def seek(self, offset: int, whence: int = 0) -> Awaitable[int]: ...
    def truncate(self, size: int | None = None) -> Awaitable[int]: ...
    def flush(self) -> Awaitable[None]: ...
    def close(self) -> Awaitable[None]: ...
    def __await__(self) -> Generator[None, None, Self]: ...
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, *raised: object) -> None: ...
    def __aiter__(self) -> AsyncIterator[_Data]: ...
    async def __anext__(self) -> _Data: ...
    def __iter__(self) -> Iterator[_Data]: ...

class Response:
    """A server's reply, whatever its status."""

    status: int
    headers: dict[str, str]
    """Names are in lower case."""
    content: bytes
    @property
    def text(self) -> str: ...
    def json(self) -> Any: ...

class _Log:
    def __call__(self, message: object, *args: object) -> None: ...
    def debug(self, message: object, *args: object) -> None: ...
    def info(self, message: object, *args: object) -> None: ...
    def warning(self, message: object, *args: object) -> None: ...
    def error(self, message: object, *args: object) -> None: ...

class _KeyValueStore:
    async def get(self, key: str, default: Any = None) -> Any: ...
    async def set(self, key: str, value: object) -> None: ...
    async def delete(self, key: str) -> None: ...

class _Quotas(TypedDict):
    wall_time_s: float
    cpu_time_s: float
    fuel: int | None
    ram_mb: float
    max_stdout_kb: float
    max_write_mb: float

class NeuronContext:
    """Files, HTTP, other neurons, the key-value store and the log, as the manifest allows."""

    log: _Log
    """Lines that come back with the result."""
    kv: _KeyValueStore
    """JSON values that last between calls. Needs the capability `kv`."""
    @overload
    def open(
        self,
        path: _Path,
        mode: _TextMode = "r",
        encoding: str | None = "utf-8",
        errors: str | None = None,
        newline: str | None = None,
    ) -> File[str]: ...
    @overload
    def open(self, path: _Path, mode: _BinaryMode) -> File[bytes]: ...
    @overload
    def open(
        self,
        path: _Path,
        mode: str,
        encoding: str | None = "utf-8",
        errors: str | None = None,
        newline: str | None = None,
    ) -> File[Any]: ...
    async def listdir(self, path: _Path) -> list[str]:
        """The names in a directory, sorted."""

    def walk(self, root: _Path, skip_dirs: Iterable[str] = ()) -> AsyncIterator[Entry]:
        """The files beneath `root`, sorted, depth first."""

    async def stat(self, path: _Path) -> Entry: ...
    async def exists(self, path: _Path) -> bool: ...
    async def mkdir(self, path: _Path, parents: bool = False, exist_ok: bool = False) -> None: ...
    async def rename(self, source: _Path, target: _Path, overwrite: bool = False) -> None: ...
    async def remove(self, path: _Path) -> None:
        """Removes a file or an empty directory."""

    async def call(self, name: str, /, **input: object) -> ToolResult:
        """Calls something that `may_call` lists. Its failure is a result, not an exception."""

    async def http(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | Iterable[tuple[str, str]] | None = None,
        body: str | bytes | None = None,
        json: object = None,
        timeout: float | None = None,
    ) -> Response:
        """Sends a request. A 4xx or 5xx is a response, not an exception."""

    def secret(self, name: str) -> str:
        """A placeholder that the host replaces inside a header value."""

    def quota_remaining(self) -> _Quotas: ...
    def json_loads(self, s: str | bytes) -> Any: ...

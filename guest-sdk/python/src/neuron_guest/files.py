"""What `ctx.open` returns."""

import codecs
import io
import os
import types
from collections.abc import AsyncIterator, Awaitable, Generator, Iterable, Iterator
from typing import Any, Self

from .boundary import PathLike, checked_path
from .raw_file import CHUNK_BYTES, RawFile

# Each valid mode, by its sorted letters, with the access that it asks for.
_ACCESS = {
    "".join(sorted(letter + update + kind)): letter + update
    for letter in "rwxa"
    for update in ("", "+")
    for kind in ("", "t", "b")
}

# Held here, a stream is never garbage along with its `File`, and so is still open for `__del__`.
_open_streams: dict[int, Any] = {}
_lost_writes: list[Exception] = []


class File:
    """A file with the semantics of the built-in `open`, and methods to await."""

    def __init__(
        self,
        path: PathLike,
        mode: str,
        encoding: str | None,
        errors: str | None,
        newline: str | None,
    ) -> None:
        self.name = checked_path(path)
        self.mode = mode
        access = _ACCESS.get("".join(sorted(mode)))
        if access is None:
            raise ValueError(f"invalid mode: {mode!r}")
        # Bad arguments are found before the file is opened, and so perhaps emptied.
        if "b" not in mode:
            _check_text_options(encoding, newline)
        elif errors is not None or newline is not None:
            raise ValueError("binary mode doesn't take an errors or newline argument")
        self._stream: Any = _buffered(RawFile(self.name, access))
        if "b" not in mode:
            self._stream = io.TextIOWrapper(self._stream, encoding or "utf-8", errors, newline)
            self._stream._CHUNK_SIZE = CHUNK_BYTES
        _open_streams[id(self)] = self._stream

    @property
    def closed(self) -> bool:
        """Whether the file has been closed."""
        return bool(self._stream.closed)

    async def read(self, size: int | None = -1) -> Any:
        """Up to `size` characters or bytes; all that is left by default."""
        return self._stream.read(size)

    async def readline(self, size: int = -1) -> Any:
        """The next line with its ending; empty at the end of the file."""
        return self._stream.readline(size)

    async def readlines(self, hint: int = -1) -> Any:
        """The remaining lines."""
        return self._stream.readlines(hint)

    async def tell(self) -> Any:
        """The current position."""
        return self._stream.tell()

    # What follows acts at once, awaited or not. So `csv.writer(f)` and `json.dump(x, f)` work,
    # and a forgotten `await` loses nothing.

    def write(self, data: Any) -> Awaitable[int]:
        """Writes text or bytes, according to the mode."""
        return _done(self._stream.write(data))

    def writelines(self, lines: Iterable[Any]) -> Awaitable[None]:
        """Writes each item, adding no line endings."""
        return _done(self._stream.writelines(lines))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> Awaitable[int]:
        """Moves to another position."""
        return _done(self._stream.seek(offset, whence))

    def truncate(self, size: int | None = None) -> Awaitable[int]:
        """Cuts the file at `size`, or at the current position."""
        return _done(self._stream.truncate(size))

    def flush(self) -> Awaitable[None]:
        """Lets the rest of this call see what was written."""
        return _done(self._stream.flush())

    def close(self) -> Awaitable[None]:
        """Flushes and closes the file."""
        return _done(self._stream.close())

    def __await__(self) -> Generator[None, None, Self]:
        return self
        yield

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *raised: object) -> None:
        self._stream.close()

    def __iter__(self) -> Iterator[Any]:
        # A generator keeps this object, and so the file, alive.
        yield from iter(self._stream.readline, "" if "b" not in self.mode else b"")

    def __aiter__(self) -> AsyncIterator[Any]:
        return _Lines(self)

    async def __anext__(self) -> Any:
        return await anext(_Lines(self))

    def __del__(self) -> None:
        # An exception here would only be printed, and the call would commit half a file.
        if stream := _open_streams.pop(id(self), None):
            try:
                stream.close()
            except Exception as error:
                _lost_writes.append(error)


class _Lines:
    """What `async for` steps through. It looks `readline` up once, not for every line."""

    __slots__ = ("_file", "_readline")

    def __init__(self, file: File) -> None:
        # A file that is dropped closes its stream.
        self._file = file
        self._readline = file._stream.readline

    def __aiter__(self) -> AsyncIterator[Any]:
        return self

    async def __anext__(self) -> Any:
        if line := self._readline():
            return line
        raise StopAsyncIteration


def flush_writers() -> None:
    """Flushes the files that the neuron left open, and raises if any write was lost."""
    if _open_streams:
        for stream in list(_open_streams.values()):
            if not stream.closed:
                stream.flush()
    if _lost_writes:
        raise _lost_writes[0]


def close_all() -> None:
    """As `flush_writers`, for an interpreter that goes on. It forgets what was lost."""
    while _open_streams:
        try:
            _open_streams.popitem()[1].close()
        except Exception as error:
            _lost_writes.append(error)
    lost, _lost_writes[:] = _lost_writes[:1], []
    if lost:
        raise lost[0]


def _check_text_options(encoding: str | None, newline: str | None) -> None:
    if encoding is not None:
        codecs.lookup(encoding)
    if newline not in (None, "", "\n", "\r", "\r\n"):
        raise ValueError(f"illegal newline value: {newline!r}")


def _buffered(raw: RawFile) -> io.BufferedIOBase:
    if not raw.writable():
        return io.BufferedReader(raw, CHUNK_BYTES)
    if not raw.readable():
        return io.BufferedWriter(raw, CHUNK_BYTES)
    return io.BufferedRandom(raw, CHUNK_BYTES)


@types.coroutine
def _done[T](value: T) -> Generator[None, None, T]:
    return value
    yield

"""A host file as a raw stream, on which `io` builds buffering, decoding and newlines."""

import errno
import io
import os
from collections.abc import Buffer
from typing import Any

from wit_world.imports import files

from .boundary import ask_host

CHUNK_BYTES = 128 * 1024
_LARGEST_TRANSFER_BYTES = 1024 * 1024

_Mode = files.OpenMode
_FLAGS = {
    "r": _Mode.READ,
    "w": _Mode.WRITE | _Mode.CREATE | _Mode.TRUNCATE,
    "x": _Mode.WRITE | _Mode.CREATE | _Mode.EXCLUSIVE,
    "a": _Mode.WRITE | _Mode.CREATE | _Mode.APPEND,
}
_FLAGS |= {f"{access}+": flags | _Mode.READ | _Mode.WRITE for access, flags in _FLAGS.items()}
_ORIGINS = {
    os.SEEK_SET: files.SeekFrom_Start,
    os.SEEK_CUR: files.SeekFrom_Current,
    os.SEEK_END: files.SeekFrom_End,
}


class RawFile(io.RawIOBase):
    """An open host file. `access` is `r`, `w`, `x` or `a`, with or without `+`."""

    # The layers above read this for each line, and a plain attribute is quicker than a property.
    closed = True

    def __init__(self, path: str, access: str) -> None:
        self.name = path
        self._access = access
        self._handle: Any = ask_host(files.open, path, _FLAGS[access], path=path)
        # The bindings would drop the handle at exit, before the last buffers are flushed.
        self._handle.finalizer.atexit = False
        self._position = 0
        self.closed = False
        if access[0] == "a":
            self.seek(0, os.SEEK_END)

    def readable(self) -> bool:
        return self._access == "r" or "+" in self._access

    def writable(self) -> bool:
        return self._access != "r"

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        data = self._read(min(len(buffer), _LARGEST_TRANSFER_BYTES))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        # `BytesIO` hands over its buffer; joining chunks would need the memory twice.
        whole = io.BytesIO()
        while data := self._read(CHUNK_BYTES):
            whole.write(data)
        return whole.getvalue()

    def _read(self, most: int) -> bytes:
        data: bytes = ask_host(self._handle.read, most, path=self.name)
        self._position += len(data)
        return data

    def write(self, buffer: Buffer, /) -> int:
        data = bytes(memoryview(buffer)[:_LARGEST_TRANSFER_BYTES])
        ask_host(self._handle.write, data, path=self.name)
        if self._access[0] == "a":
            self.seek(0, os.SEEK_END)
        else:
            self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if whence not in _ORIGINS or abs(offset) >= 2**63 or (whence == os.SEEK_SET and offset < 0):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        target = _ORIGINS[whence](offset)
        self._position = int(ask_host(self._handle.seek, target, path=self.name))
        return self._position

    def truncate(self, size: int | None = None, /) -> int:
        size = self._position if size is None else size
        if not 0 <= size < 2**63:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        ask_host(self._handle.set_size, size, path=self.name)
        return size

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._handle.__exit__(None, None, None)

"""A response of the host, as the bytes that `http.client` expects from a server."""

import http.client
import io
import sys
from typing import Any

from wit_world.imports import tasks as host

from .boundary import ask_host, origin, with_origin
from .tasks import Task
from .threads.calls import allow_pauses

_PIECE_BYTES = 64 * 1024
_IRREGULAR_WORDS = {"etag": "ETag", "md5": "MD5", "www": "WWW"}


def _usual_spelling(name: str) -> str:
    """The host gives a header's name in lower case, but a plain `dict` of headers minds case."""
    return "-".join(_IRREGULAR_WORDS.get(word) or word.capitalize() for word in name.split("-"))


def as_sent(line: str) -> bytes:
    """The host gives one character for each byte. Only a canned reply can have others."""
    try:
        return line.encode("latin-1")
    except UnicodeEncodeError:
        return line.encode()


def wait_for(task: Task, timeout: float | None) -> None:
    """Waits as a socket with this timeout does."""
    if not task.wait(timeout):
        raise TimeoutError("timed out")


class ResponseReader:
    """A buffered reader in Python, because a thread could not pause beneath the one in C."""

    def __init__(self, task: Task, timeout: float | None) -> None:
        self._task, self._timeout = task, timeout
        self._piece, self._position = b"", 0
        self._has_head = self._has_length = False
        self._break: ConnectionError | None = None
        self.closed = False

    def read1(self, size: int = -1) -> bytes:
        """At most `size` bytes, waiting at most once."""
        data = self.peek()[: None if size < 0 else size] if size else b""
        self._position += len(data)
        return data

    def read(self, size: int | None = -1) -> bytes:
        """`size` bytes, or all that are left."""
        wanted = sys.maxsize if size is None or size < 0 else size
        # `BytesIO` hands over its buffer; joining pieces would need the memory twice.
        whole = io.BytesIO()
        try:
            while data := self.read1(wanted - whole.tell()):
                whole.write(data)
        except http.client.IncompleteRead as cut:
            # With a length, `http.client` counts what is missing. A further read raises again.
            if not (self._has_length and whole.tell()):
                cut.partial = whole.getvalue()
                cut.args = (cut.partial,)
                raise
        return whole.getvalue()

    def readinto(self, buffer: Any) -> int:
        """Fills `buffer`, unless the response ends first."""
        view, filled = memoryview(buffer).cast("B"), 0
        while data := self.read1(len(view) - filled):
            view[filled : filled + len(data)] = data
            filled += len(data)
        return filled

    def readline(self, size: int | None = -1) -> bytes:
        """The next line, or its first `size` bytes."""
        wanted = sys.maxsize if size is None or size < 0 else size
        line = bytearray()
        while len(line) < wanted and not line.endswith(b"\n") and self._fill():
            end = self._piece.find(b"\n", self._position) + 1 or len(self._piece)
            end = min(end, self._position + wanted - len(line))
            line += self._piece[self._position : end]
            self._position = end
        return bytes(line)

    def peek(self, size: int = 0) -> bytes:
        """Some of the next bytes, which stay to be read."""
        self._fill()
        return self._piece[self._position :]

    def flush(self) -> None:
        """There is nothing to write."""

    def fileno(self) -> int:
        """A response has no descriptor."""
        raise io.UnsupportedOperation("fileno")

    def close(self) -> None:
        """Gives up the rest of the response."""
        self.closed = True
        self._task.close()

    def _fill(self) -> bool:
        """Whether there are bytes to read."""
        if self._position == len(self._piece) and self._task.number is not None:
            self._piece = self._read_body() if self._has_head else self._read_head()
            self._position = 0
        return self._position < len(self._piece)

    def _read_head(self) -> bytes:
        ask_host(host.end_body, self._task.number)
        wait_for(self._task, self._timeout)
        head = ask_host(host.response, self._task.number)
        self._has_head = True
        lines = [f"HTTP/1.1 {head.status} {http.client.responses.get(head.status, '')}"]
        # The body comes without its framing.
        fields = [field for field in head.headers if field[0] != "transfer-encoding"]
        lines += [f"{_usual_spelling(name)}: {text}" for name, text in fields]
        self._has_length = "content-length" in dict(fields)
        return b"\r\n".join(map(as_sent, [*lines, "", ""]))

    def _read_body(self) -> bytes:
        if self._break is None:
            wait_for(self._task, self._timeout)
            try:
                piece: bytes = ask_host(host.read, self._task.number, _PIECE_BYTES)
            except ConnectionError as raised:
                self._break = raised
            else:
                if not piece:
                    self._task.close()
                return piece
        raise with_origin(http.client.IncompleteRead(b""), origin(self._break)) from self._break


allow_pauses(wait_for, ResponseReader)

"""`ctx.http` and its response."""

import errno
import io
import math
from collections.abc import Buffer, Iterable, Mapping
from dataclasses import dataclass
from email.message import Message
from typing import Any

from wit_world.imports import http, tasks

from . import loop, values
from .boundary import ask_host, checked_text
from .patching import replace

type Pairs = Mapping[str, str] | Iterable[tuple[str, str]]

_LONGEST_TIMEOUT_MS = 2**32 - 1
_LARGEST_BODY_BYTES = 64 << 20


class Headers(dict[str, str]):
    """Lower-case names, which any spelling finds."""

    def __missing__(self, name: str) -> str:
        if name == name.lower():
            raise KeyError(name)
        return self[name.lower()]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and super().__contains__(name.lower())

    def get(self, name: str, default: Any = None, /) -> Any:
        return super().get(name.lower(), default)


@dataclass
class Response:
    """A server's reply, whatever its status."""

    status: int
    headers: Headers
    content: bytes

    @property
    def text(self) -> str:
        """The body in its declared character set, or else as UTF-8."""
        described = Message()
        described["content-type"] = self.headers.get("content-type", "")
        try:
            text = self.content.decode(described.get_content_charset("utf-8"), "replace")
        except LookupError:
            text = self.content.decode("utf-8", "replace")
        return text.removeprefix("\ufeff")

    def json(self) -> Any:
        """The body as JSON."""
        declares_charset = "charset" in self.headers.get("content-type", "").lower()
        return values.loads(self.text if declares_charset else self.content)


async def send(
    method: str,
    url: str,
    headers: Pairs | None,
    body: str | Buffer | None,
    json: object,
    timeout: float | None,
) -> Response:
    """Sends one request and waits for the whole reply."""
    fields = [
        (checked_text(name, "a header's name"), checked_text(value, f"the header `{name}`"))
        for name, value in (headers.items() if isinstance(headers, Mapping) else headers or ())
    ]
    if json is not None:
        if body is not None:
            raise ValueError("give `body` or `json`, not both")
        body = values.dumps(json, "json")
        if all(name.lower() != "content-type" for name, _ in fields):
            fields.append(("content-type", "application/json"))
    request = http.Request(
        checked_text(method, "the method").upper(),
        checked_text(url, "the URL"),
        fields,
        _as_bytes(body),
        _timeout_ms(timeout),
    )
    reply = await _send_as_task(request) if loop.can_overlap() else ask_host(http.send, request)
    received = Headers()
    for name, value in reply.headers:
        received[name] = f"{received[name]}, {value}" if name in received else value
    return Response(reply.status, received, reply.body)


async def _send_as_task(whole: Any) -> Any:
    """Does what the host's `send` does, while other coroutines and threads go on."""
    body = tasks.RequestBody_Whole(whole.body)
    request = tasks.Request(
        whole.method, whole.url, whole.headers, body, whole.timeout_ms, True, True
    )
    async with loop.started(tasks.start_request, request) as task:
        await loop.ready(task)
        head, content = ask_host(tasks.response, task.number), io.BytesIO()
        while content.tell() <= _LARGEST_BODY_BYTES:
            await loop.ready(task)
            if not content.write(ask_host(tasks.read, task.number, _LARGEST_BODY_BYTES)):
                return http.Response(head.status, head.headers, content.getvalue())
    error = OSError(errno.EFBIG, f"the response is larger than {_LARGEST_BODY_BYTES >> 20} MiB")
    replace(error, hint="read it in pieces, with `urllib.request.urlopen`")
    raise error


def _as_bytes(body: str | Buffer | None) -> bytes:
    if body is None:
        return b""
    if isinstance(body, str):
        return body.encode()
    if isinstance(body, Buffer):
        return bytes(body)
    raise TypeError(f"`body` must be str or bytes, not {type(body).__name__}; use `json=` for data")


def _timeout_ms(timeout: float | None) -> int | None:
    if timeout is None:
        return None
    if not timeout > 0:
        raise ValueError("`timeout` must be a positive number of seconds")
    return math.ceil(min(timeout * 1000, _LONGEST_TIMEOUT_MS))

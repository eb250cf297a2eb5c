"""Makes httpx's own transports send their requests through the host."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, contextmanager, nullcontext
from typing import Any

from wit_world.imports import tasks as host

from .. import loop
from ..boundary import ask_host
from ..http_reader import as_sent, wait_for
from ..http_socket import refuse_own_certificates, refuse_own_proxy
from ..patching import replace
from ..tasks import Task
from ..threads.calls import allow_pauses

_PIECE_BYTES = 64 * 1024

# The module, once it is imported.
httpx: Any = None


class _NoPool(nullcontext[None]):
    """Stands for a transport's connections, which are the host's."""

    def close(self) -> None:
        """There is nothing to close."""

    async def aclose(self) -> None:
        """There is nothing to close."""


def _initialise(
    self: Any,
    verify: Any = True,
    cert: Any = None,
    trust_env: bool = True,
    *settings: Any,
    proxy: Any = None,
    uds: Any = None,
    **options: Any,
) -> None:
    if proxy or uds:
        refuse_own_proxy()
    if cert or not isinstance(verify, bool):
        refuse_own_certificates(httpx.create_ssl_context(verify=verify, cert=cert))
    self._pool = _NoPool()


def _describe(request: Any) -> Any:
    url, length = request.url, request.headers.get("content-length")
    if isinstance(request.stream, httpx.ByteStream):
        body = host.RequestBody_Whole(b"".join(request.stream))
    else:
        body = host.RequestBody_Streamed(int(length) if length else None)
    address = f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode()}"
    if url.scheme not in ("http", "https"):
        raise httpx.UnsupportedProtocol("the URL must start with `http://` or `https://`")
    return host.Request(
        request.method, address, request.headers.multi_items(), body, None, False, False
    )


def _timeout(request: Any) -> float | None:
    seconds: float | None = request.extensions.get("timeout", {}).get("read")
    return seconds


def _pieces(data: bytes) -> Iterator[bytes]:
    return (bytes(data[at : at + _PIECE_BYTES]) for at in range(0, len(data), _PIECE_BYTES))


@contextmanager
def _errors_as(kind: Any) -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise httpx.ReadTimeout(str(error) or "timed out") from error
    except OSError as error:
        raise kind(str(error)) from error


def _response(task: Task, base: type, **methods: Any) -> Any:
    head = ask_host(host.response, task.number)
    fields = [field for field in head.headers if field[0] != "transfer-encoding"]
    headers = [(name.encode(), as_sent(text)) for name, text in fields]
    stream = type("ResponseStream", (base,), methods)()
    return httpx.Response(head.status, headers=headers, stream=stream)


def _send(self: Any, request: Any) -> Any:
    task, timeout = Task(host.start_request, _describe(request)), _timeout(request)

    def read(stream: object) -> Iterator[bytes]:
        with _errors_as(httpx.ReadError):
            while task.number is not None:
                wait_for(task, timeout)
                if not (piece := ask_host(host.read, task.number, _PIECE_BYTES)):
                    return
                yield piece

    try:
        with _errors_as(httpx.ConnectError):
            if not isinstance(request.stream, httpx.ByteStream):
                for data in request.stream:
                    for piece in _pieces(data):
                        wait_for(task, timeout)
                        ask_host(host.write, task.number, piece)
                ask_host(host.end_body, task.number)
            wait_for(task, timeout)
            return _response(
                task, httpx.SyncByteStream, __iter__=read, close=lambda stream: task.close()
            )
    except BaseException:
        task.close()
        raise


async def _send_async(self: Any, request: Any) -> Any:
    held, timeout = AsyncExitStack(), _timeout(request)
    task = await held.enter_async_context(loop.started(host.start_request, _describe(request)))

    async def ready() -> None:
        async with asyncio.timeout(timeout):
            await loop.ready(task)

    async def read(stream: object) -> AsyncIterator[bytes]:
        with _errors_as(httpx.ReadError):
            while task.number is not None:
                await ready()
                if not (piece := ask_host(host.read, task.number, _PIECE_BYTES)):
                    return
                yield piece

    try:
        with _errors_as(httpx.ConnectError):
            if not isinstance(request.stream, httpx.ByteStream):
                async for data in request.stream:
                    for piece in _pieces(data):
                        await ready()
                        ask_host(host.write, task.number, piece)
                ask_host(host.end_body, task.number)
            await ready()
            return _response(
                task, httpx.AsyncByteStream, __aiter__=read, aclose=lambda stream: held.aclose()
            )
    except BaseException:
        await held.aclose()
        raise


@contextmanager
def adapted(module: Any) -> Iterator[None]:
    """Surrounds the import."""
    global httpx
    yield
    httpx = module
    replace(httpx.HTTPTransport, __init__=_initialise, handle_request=_send)
    replace(httpx.AsyncHTTPTransport, __init__=_initialise, handle_async_request=_send_async)


allow_pauses(_send)

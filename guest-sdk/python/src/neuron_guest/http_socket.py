"""What `http.client` takes for a socket. It turns each request written to it into one of the host.

So `http.client`, and `urllib.request` and other libraries above it, stay as they are.
"""

import http.client
import socket
import ssl
import sys
import urllib.error
import urllib.parse
import urllib.request
from typing import Any, NoReturn

from wit_world.imports import tasks as host

from .boundary import ask_host, origin
from .http_reader import ResponseReader, wait_for
from .patching import replace
from .system.errors import unsupported
from .system.sockets import no_sockets
from .tasks import Task
from .threads.calls import allow_pauses

# A body up to this size goes with its request, in one crossing to the host.
_LARGEST_WHOLE_BODY_BYTES = 1024 * 1024
_PIECE_BYTES = 64 * 1024
_END_OF_LINE, _END_OF_HEAD = b"\r\n", b"\r\n\r\n"
_PROXY_HINT = "leave the proxy out; the host uses the one in its own `HTTPS_PROXY`"


def refuse_own_proxy() -> NoReturn:
    """Only the host's proxy can be used."""
    raise unsupported("a request cannot name its own proxy", _PROXY_HINT)


def refuse_own_certificates(context: Any) -> None:
    """Raises if the program gave this `SSLContext` certificates."""
    if context.own_certificates:
        raise unsupported("the host makes TLS connections, and takes no certificates from a guest")


class HttpSocket:
    """A connection to one origin, which carries one request at a time."""

    def __init__(self, host_name: str, port: int, timeout: float | None) -> None:
        self.scheme = "http"
        self._host = f"[{host_name}]" if ":" in host_name else host_name
        self._port, self._timeout = port, timeout
        self._reset()

    def _reset(self) -> None:
        self._unread = bytearray()
        self._head: tuple[str, str, list[tuple[str, str]]] | None = None
        self._task: Task | None = None
        self._is_chunked = False
        # What is still to come of the body, or of its current chunk.
        self._expected = 0

    def sendall(self, data: Any) -> None:
        """Takes the next bytes of a request."""
        view = memoryview(data).cast("B")
        for start in range(0, len(view), _PIECE_BYTES):
            self._unread += view[start : start + _PIECE_BYTES]
            if self._head is None and _END_OF_HEAD in self._unread:
                self._read_head()
            if self._head is not None:
                self._forward_body()

    def makefile(self, mode: str = "rb", *args: object, **kwargs: object) -> ResponseReader:
        """The response to the request that was just sent."""
        task = self._task or self._start(host.RequestBody_Whole(bytes(self._unread)))
        self._reset()
        return ResponseReader(task, self._timeout)

    def settimeout(self, timeout: float | None) -> None:
        self._timeout = timeout

    def gettimeout(self) -> float | None:
        return self._timeout

    def setsockopt(self, *option: object) -> None:
        """The host sets its own."""

    def close(self) -> None:
        """Gives up a request whose response nobody has asked for."""
        if self._task:
            self._task.close()
        self._reset()

    def _read_head(self) -> None:
        head, _, self._unread = self._unread.partition(_END_OF_HEAD)
        request_line, *lines = head.decode("latin-1").replace("\r\n\t", " ").split("\r\n")
        method, target, _ = request_line.split(" ", 2)
        fields = [(name, text.strip()) for name, _, text in (it.partition(":") for it in lines)]
        named = {name.lower(): text for name, text in fields}
        self._head = method, self._url(target), fields
        self._is_chunked = "chunked" in named.get("transfer-encoding", "").lower()
        self._expected = 0 if self._is_chunked else int(named.get("content-length", 0))
        if self._is_chunked or self._expected > _LARGEST_WHOLE_BODY_BYTES:
            self._start(host.RequestBody_Streamed(self._expected or None))

    def _url(self, target: str) -> str:
        if target.startswith("/"):
            return f"{self.scheme}://{self._host}:{self._port}{target}"
        if urllib.parse.urlsplit(target).hostname != self._host.strip("[]").lower():
            refuse_own_proxy()
        return target

    def _start(self, body: Any) -> Task:
        if self._head is None:
            raise http.client.ResponseNotReady("no whole request was sent")
        request = host.Request(*self._head, body, None, False, False)
        self._task = Task(host.start_request, request)
        return self._task

    def _forward_body(self) -> None:
        if self._task is None:
            if len(self._unread) >= self._expected:
                self._start(host.RequestBody_Whole(bytes(self._unread[: self._expected])))
            return
        while self._unread and (self._expected or self._read_chunk_size()):
            piece = bytes(self._unread[: min(self._expected, _PIECE_BYTES)])
            del self._unread[: len(piece)]
            self._expected -= len(piece)
            wait_for(self._task, self._timeout)
            ask_host(host.write, self._task.number, piece)

    def _read_chunk_size(self) -> bool:
        """The host frames the body itself, and ends it when the response is asked for."""
        size, found, rest = self._unread.lstrip().partition(_END_OF_LINE)
        if not (self._is_chunked and found):
            return False
        self._unread, self._expected = rest, int(size.partition(b";")[0], 16)
        self._is_chunked = self._expected > 0
        return bool(self._unread and self._expected)


def _connect(self: Any) -> None:
    sys.audit("http.client.connect", self, self.host, self.port)
    if self._tunnel_host:
        refuse_own_proxy()
    is_default = self.timeout is vars(socket)["_GLOBAL_DEFAULT_TIMEOUT"]
    timeout = socket.getdefaulttimeout() if is_default else self.timeout
    self.sock = HttpSocket(self.host, self.port, timeout)


def _wrap_socket(self: Any, sock: Any, *args: object, **kwargs: object) -> Any:
    if not isinstance(sock, HttpSocket):
        no_sockets()
    refuse_own_certificates(self)
    sock.scheme = "https"
    return sock


_do_open = urllib.request.AbstractHTTPHandler.do_open
_redirect_request = urllib.request.HTTPRedirectHandler.redirect_request


def _open(self: Any, *args: Any, **kwargs: Any) -> Any:
    """A failure to connect shows only with the response, where `urllib` would not wrap it."""
    try:
        return _do_open(self, *args, **kwargs)
    except OSError as raised:
        if origin(raised) is None:
            raise
        raise urllib.error.URLError(raised) from raised


def _redirect(self: Any, req: urllib.request.Request, *args: Any) -> Any:
    """The host would refuse to send a secret to another origin, so the header stays behind."""
    new = _redirect_request(self, req, *args)
    if new is not None and (new.type, new.host) != (req.type, req.host):
        new.headers = {name: it for name, it in new.headers.items() if "{{secret:" not in str(it)}
    return new


def install() -> None:
    """Leads `http.client` to the host."""
    replace(http.client.HTTPConnection, connect=_connect)
    replace(ssl.SSLContext, wrap_socket=_wrap_socket)
    replace(urllib.request.AbstractHTTPHandler, do_open=_open)
    replace(urllib.request.HTTPRedirectHandler, redirect_request=_redirect)
    allow_pauses(HttpSocket, _open, _do_open)

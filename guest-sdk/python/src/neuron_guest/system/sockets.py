"""Sockets that can be made, configured and mocked, and raise an error when they would be used."""

import _socket
import select
from typing import Any, NoReturn, cast

from ..patching import replace, replace_builtins
from .environment import HOST_NAME
from .errors import raising

_MESSAGE = "the sandbox has no sockets"
_HINT = "use `urllib.request`, `http.client` or `await ctx.http(method, url)`"
_OPERATIONS = (
    "_accept bind connect connect_ex getpeername getsockname getsockopt listen recv recv_into "
    "recvfrom recvfrom_into send sendall sendto shutdown"
)

_LINUX = {"AF_UNIX": 1, "AF_INET": 2, "AF_INET6": 10, "SOCK_STREAM": 1, "SOCK_DGRAM": 2}
_LINUX |= {"SOCK_RAW": 3, "SOL_SOCKET": 1, "SO_BROADCAST": 6, "SO_LINGER": 13, "SO_REUSEPORT": 15}

no_sockets = raising(_MESSAGE, _HINT)


class Socket:
    """The base class of `socket.socket`."""

    __slots__ = ("_kind", "_timeout")

    def __init__(self, family: int = 2, type: int = 1, proto: int = 0, fileno: Any = None) -> None:
        if fileno is not None:
            no_sockets()
        self._kind = family, type, proto
        self._timeout = _socket.getdefaulttimeout()

    family = property(lambda self: self._kind[0])
    type = property(lambda self: self._kind[1])
    proto = property(lambda self: self._kind[2])
    timeout = property(lambda self: self._timeout)

    def settimeout(self, value: float | None, /) -> None:
        self._timeout = value if value is None else float(value)

    def gettimeout(self) -> float | None:
        return self._timeout

    def setblocking(self, flag: bool, /) -> None:
        self._timeout = None if flag else 0.0

    def getblocking(self) -> bool:
        return self._timeout != 0

    def setsockopt(self, *option: object) -> None:
        """No option matters to a socket that never connects."""

    def fileno(self) -> int:
        return -1

    detach = fileno

    def close(self) -> None:
        """There is nothing to free."""


def _address_of(host: str | bytes | None) -> str:
    """The names that need no network."""
    name = host.decode() if isinstance(host, bytes) else host
    if name in (None, "localhost", HOST_NAME):
        return "127.0.0.1"
    try:
        return _socket.inet_ntoa(_socket.inet_aton(str(name)))
    except OSError:
        _cannot_look_up()


def _cannot_look_up(*args: object) -> NoReturn:
    raised = _socket.gaierror(_socket.EAI_FAIL, f"{_MESSAGE}, and cannot look names up")
    replace(raised, hint=_HINT)
    raise raised


def _getaddrinfo(
    host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
) -> list[Any]:
    address = _address_of(host), int(port or 0)
    return [(_socket.AF_INET, type or _socket.SOCK_STREAM, proto, "", address)]


def install() -> None:
    """Must come before `socket` is imported."""
    replace(Socket, __name__="socket", **dict.fromkeys(_OPERATIONS.split(), no_sockets))
    families = {_LINUX[name]: getattr(_socket, name) for name in ("AF_INET", "AF_INET6")}
    to_bytes, to_text = _socket.inet_pton, _socket.inet_ntop
    replace(_socket, socket=Socket, SocketType=Socket, **_LINUX)
    replace_builtins(
        _socket,
        gethostname=lambda: HOST_NAME,
        gethostbyname=_address_of,
        getaddrinfo=_getaddrinfo,
        socketpair=no_sockets,
        inet_pton=lambda family, text, /: to_bytes(families.get(family, 0), text),
        inet_ntop=lambda family, packed, /: to_text(families.get(family, 0), packed),
        **dict.fromkeys(("gethostbyaddr", "gethostbyname_ex", "getnameinfo"), _cannot_look_up),
    )
    standard = cast(Any, select.select)

    def select_files(*arguments: Any) -> Any:
        if any(isinstance(it, Socket) for group in arguments[:3] for it in group):
            no_sockets()
        return standard(*arguments)

    replace_builtins(select, select=select_files)

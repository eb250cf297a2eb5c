"""Leads urllib3, and so requests, to the host. It would open its own sockets."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..http_socket import HttpSocket
from ..patching import replace


def _create_connection(address: tuple[str, int], timeout: Any = None, **options: Any) -> HttpSocket:
    # Anything else stands for the default.
    is_given = timeout is None or isinstance(timeout, (int, float))
    host, port = address
    return HttpSocket(host.strip("[]"), port, timeout if is_given else socket.getdefaulttimeout())


@contextmanager
def adapted(urllib3: Any) -> Iterator[None]:
    """Surrounds the import, during which urllib3 would warn that `ssl` is not a recent OpenSSL."""
    real = {name: getattr(ssl, name) for name in ("OPENSSL_VERSION", "OPENSSL_VERSION_INFO")}
    replace(ssl, OPENSSL_VERSION="OpenSSL 3.0.0", OPENSSL_VERSION_INFO=(3, 0, 0, 0, 0))
    try:
        yield
    finally:
        replace(ssl, **real)
    replace(urllib3.util.connection, create_connection=_create_connection)
    # The host keeps the real connections, so one in the pool is never stale.
    for module in (urllib3.connection, urllib3.util.connection):
        replace(module, wait_for_read=lambda sock, timeout=None: False)

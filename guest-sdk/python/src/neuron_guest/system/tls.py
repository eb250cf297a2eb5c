"""The module `_ssl`, without OpenSSL: the host makes each TLS connection, and verifies it.

With this, the standard `ssl` imports, and its contexts can be configured and given to
`http.client`.
"""

import os
from typing import Any

from ..patching import add_module, replace
from .errors import raising

_CONSTANTS: dict[str, dict[str, int]] = {
    "CERT_": {"NONE": 0, "OPTIONAL": 1, "REQUIRED": 2},
    "PROTOCOL_": {"SSLv23": 2, "TLS": 2, "TLSv1": 3, "TLSv1_1": 4, "TLSv1_2": 5}
    | {"TLS_CLIENT": 16, "TLS_SERVER": 17},
    "PROTO_": {"MINIMUM_SUPPORTED": -2, "MAXIMUM_SUPPORTED": -1, "SSLv3": 768}
    | {"TLSv1": 769, "TLSv1_1": 770, "TLSv1_2": 771, "TLSv1_3": 772},
    "OP_": {"ALL": 0x80000050, "NO_SSLv2": 0, "NO_SSLv3": 1 << 25, "NO_TLSv1": 1 << 26}
    | {"NO_TLSv1_1": 1 << 28, "NO_TLSv1_2": 1 << 27, "NO_TLSv1_3": 1 << 29}
    | {"NO_COMPRESSION": 1 << 17, "NO_TICKET": 1 << 14, "LEGACY_SERVER_CONNECT": 4},
    "VERIFY_": {"DEFAULT": 0, "CRL_CHECK_LEAF": 4, "CRL_CHECK_CHAIN": 12, "X509_STRICT": 32}
    | {"X509_TRUSTED_FIRST": 1 << 15, "X509_PARTIAL_CHAIN": 1 << 19},
    "SSL_ERROR_": {"SSL": 1, "WANT_READ": 2, "WANT_WRITE": 3, "SYSCALL": 5, "ZERO_RETURN": 6}
    | {"EOF": 8},
    "HOSTFLAG_": {"NEVER_CHECK_SUBJECT": 32},
    "ALERT_DESCRIPTION_": {"CLOSE_NOTIFY": 0, "HANDSHAKE_FAILURE": 40},
    "HAS_": dict.fromkeys(("SNI", "ECDH", "ALPN", "TLSv1_2", "TLSv1_3"), True)
    | dict.fromkeys(("NPN", "SSLv2", "SSLv3", "TLSv1", "TLSv1_1", "PSK", "PHA"), False),
}
_CLIENT = _CONSTANTS["PROTOCOL_"]["TLS_CLIENT"]
_PURPOSES = {
    "1.3.6.1.5.5.7.3.1": (129, "serverAuth", "TLS Web Server Authentication"),
    "1.3.6.1.5.5.7.3.2": (130, "clientAuth", "TLS Web Client Authentication"),
}
_ERRORS = ("ZeroReturn", "WantRead", "WantWrite", "Syscall", "EOF")


class Context:
    """The base class of `ssl.SSLContext`, which reaches these slots through `super`."""

    __slots__ = (
        *("protocol", "options", "verify_flags", "verify_mode", "check_hostname"),
        *("minimum_version", "maximum_version", "post_handshake_auth", "own_certificates"),
        "_host_flags",
    )
    own_certificates: list[str]

    def __new__(cls, protocol: int) -> Any:
        self = super().__new__(cls)
        verifies = protocol == _CLIENT
        defaults: Any = (protocol, 0, 0, 2 * verifies, verifies, 771, -1, None, [], 0)
        for name, value in zip(Context.__slots__, defaults, strict=True):
            vars(Context)[name].__set__(self, value)
        return self

    def load_verify_locations(
        self, cafile: Any = None, capath: Any = None, cadata: Any = None
    ) -> None:
        """Notes the certificates, so that a request with this context is refused."""
        self._note(cafile or capath)

    def load_cert_chain(self, certfile: Any, keyfile: Any = None, password: Any = None) -> None:
        """As `load_verify_locations`."""
        self._note(certfile)

    def _note(self, path: Any) -> None:
        name = "" if path is None else os.fsdecode(path)
        # That package holds the same public authorities that the host trusts.
        if not name.endswith("certifi/cacert.pem"):
            if path is not None:
                os.stat(path)
            self.own_certificates.append(name)

    def _leave_to_the_host(self, *settings: object) -> None:
        """The host chooses authorities, ciphers and protocols."""

    set_default_verify_paths = set_ciphers = _set_alpn_protocols = _leave_to_the_host


def install() -> None:
    """Must come before `ssl` is imported."""
    module = add_module("_ssl")
    for prefix, values in _CONSTANTS.items():
        replace(module, **{prefix + name: value for name, value in values.items()})
    base = type("SSLError", (OSError,), {"__module__": "ssl", "library": None, "reason": None})
    bases = {f"SSL{name}Error": (base,) for name in _ERRORS}
    for name, its in (bases | {"SSLCertVerificationError": (base, ValueError)}).items():
        setattr(module, name, type(name, its, {"__module__": "ssl"}))
    no_tls = raising("the sandbox has no TLS of its own", "use `urllib.request` for HTTPS")
    replace(Context, _wrap_socket=no_tls, _wrap_bio=no_tls)
    replace(
        module,
        SSLError=base,
        _SSLContext=Context,
        MemoryBIO=type("MemoryBIO", (), {"__init__": no_tls}),
        SSLSession=type("SSLSession", (), {"__init__": no_tls}),
        OPENSSL_VERSION="none: the host makes TLS connections",
        OPENSSL_VERSION_NUMBER=0,
        OPENSSL_VERSION_INFO=(0, 0, 0, 0, 0),
        _OPENSSL_API_VERSION=(0, 0, 0, 0, 0),
        _DEFAULT_CIPHERS="",
        txt2obj=lambda oid, name=False: (*_PURPOSES[oid], oid),
        nid2obj=no_tls,
        get_sigalgs=no_tls,
        HAS_PSK_TLS13=False,
        RAND_status=lambda: True,
        RAND_add=lambda data, entropy: None,
        RAND_bytes=os.urandom,
        get_default_verify_paths=lambda: ("SSL_CERT_FILE", "", "SSL_CERT_DIR", ""),
    )

"""Stands in for `ssl`. The host does TLS and always checks the server, so this only marks a socket as one for https.

A context's settings are kept and have no effect.
"""

import enum
import errno
from collections.abc import Buffer
from typing import Any, NamedTuple, NoReturn, Self

# urllib3 wants to read this name and a recent version.
OPENSSL_VERSION = "OpenSSL 3.0.0 (a stand-in: the host does TLS)"
OPENSSL_VERSION_INFO = (3, 0, 0, 0, 0)
OPENSSL_VERSION_NUMBER = 0x30000000
HAS_SNI = HAS_ALPN = HAS_ECDH = HAS_TLSv1_2 = HAS_TLSv1_3 = HAS_NEVER_CHECK_COMMON_NAME = True
HAS_NPN = HAS_SSLv2 = HAS_SSLv3 = HAS_TLSv1 = HAS_TLSv1_1 = False

PROTOCOL_TLS = PROTOCOL_SSLv23 = 2
PROTOCOL_TLSv1, PROTOCOL_TLSv1_1, PROTOCOL_TLSv1_2, PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER = 3, 4, 5, 16, 17
SSL_ERROR_SSL, SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE, SSL_ERROR_EOF = 1, 2, 3, 8
OP_ALL = OP_NO_SSLv2 = OP_NO_SSLv3 = OP_NO_TLSv1 = OP_NO_TLSv1_1 = OP_NO_TLSv1_2 = OP_NO_TLSv1_3 = 0
OP_NO_COMPRESSION = OP_NO_TICKET = OP_NO_RENEGOTIATION = OP_LEGACY_SERVER_CONNECT = OP_IGNORE_UNEXPECTED_EOF = 0
VERIFY_DEFAULT = VERIFY_X509_STRICT = VERIFY_X509_PARTIAL_CHAIN = VERIFY_X509_TRUSTED_FIRST = 0


class VerifyMode(enum.IntEnum):
    CERT_NONE = 0
    CERT_OPTIONAL = 1
    CERT_REQUIRED = 2


CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = VerifyMode


class TLSVersion(enum.IntEnum):
    MINIMUM_SUPPORTED = -2
    MAXIMUM_SUPPORTED = -1
    SSLv3 = 768
    TLSv1 = 769
    TLSv1_1 = 770
    TLSv1_2 = 771
    TLSv1_3 = 772


class Purpose(enum.Enum):
    SERVER_AUTH = enum.auto()
    CLIENT_AUTH = enum.auto()


class SSLError(OSError):
    library = reason = None

    def __str__(self) -> str:
        return self.strerror or super().__str__()


class SSLCertVerificationError(SSLError, ValueError):
    pass


class SSLEOFError(SSLError):
    pass


class SSLSyscallError(SSLError):
    pass


class SSLWantReadError(SSLError):
    pass


class SSLWantWriteError(SSLError):
    pass


class SSLZeroReturnError(SSLError):
    pass


CertificateError = SSLCertVerificationError


def _refuse(*_: object, **__: object) -> NoReturn:
    raise SSLError(errno.ENOTSUP, "The host does TLS for the sandbox: no certificate can be read or presented here")


get_server_certificate = _refuse


class MemoryBIO:
    def __init__(self) -> None:
        self._bytes = bytearray()
        self._has_ended = False

    @property
    def pending(self) -> int:
        return len(self._bytes)

    @property
    def eof(self) -> bool:
        return self._has_ended and not self._bytes

    def read(self, size: int = -1) -> bytes:
        data = bytes(self._bytes if size < 0 else self._bytes[:size])
        del self._bytes[: len(data)]
        return data

    def write(self, data: Buffer) -> int:
        self._bytes += data
        return memoryview(data).nbytes

    def write_eof(self) -> None:
        self._has_ended = True


class _Session:
    """What a client asks about its connection, of which nothing is known here."""

    server_side = False

    def getpeercert(self, binary_form: bool = False) -> None:
        return None

    def _unknown(self, *_: object) -> None:
        return None

    selected_alpn_protocol = cipher = shared_ciphers = compression = version = get_channel_binding = _unknown


def _handshake() -> bytes:
    # That module imports this one.
    from toolpen_guest.sockets import HANDSHAKE

    return HANDSHAKE


class SSLObject(_Session):
    """Passes plain text between an asynchronous client and its socket."""

    def __init__(self, incoming: MemoryBIO, outgoing: MemoryBIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    def do_handshake(self) -> None:
        self._outgoing.write(_handshake())

    def read(self, len: int = 1024, buffer: Buffer | None = None) -> bytes | int:
        if not self._incoming.pending and not self._incoming.eof:
            raise SSLWantReadError(SSL_ERROR_WANT_READ, "The operation did not complete (read)")
        data = self._incoming.read(len)
        if buffer is None:
            return data
        size = memoryview(data).nbytes
        memoryview(buffer)[:size] = data
        return size

    def write(self, data: Buffer) -> int:
        return self._outgoing.write(data)

    def pending(self) -> int:
        return self._incoming.pending

    def unwrap(self) -> None:
        pass


class SSLSocket(_Session):
    """Passes plain text to the socket that it wraps."""

    def __init__(self, sock: Any, context: "SSLContext", server_hostname: str | None) -> None:
        sock.sendall(_handshake())
        self._socket, self.context, self.server_hostname = sock, context, server_hostname
        self._sslobj = _Session()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._socket, name)

    def do_handshake(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()


class SSLContext:
    check_hostname = True
    verify_mode = CERT_REQUIRED
    minimum_version, maximum_version = TLSVersion.TLSv1_2, TLSVersion.MAXIMUM_SUPPORTED
    options = verify_flags = 0
    post_handshake_auth = hostname_checks_common_name = False
    keylog_filename = None

    def __init__(self, protocol: int = PROTOCOL_TLS) -> None:
        self.protocol = protocol

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    load_default_certs = load_verify_locations = set_default_verify_paths = _ignore
    set_alpn_protocols = set_ciphers = set_ecdh_curve = _ignore
    load_cert_chain = get_ca_certs = _refuse

    def wrap_socket(self, sock: object, *_: object, server_hostname: str | None = None, **__: object) -> SSLSocket:
        return SSLSocket(sock, self, server_hostname)

    def wrap_bio(self, incoming: MemoryBIO, outgoing: MemoryBIO, *_: object, **__: object) -> SSLObject:
        return SSLObject(incoming, outgoing)


def create_default_context(*_: object, **__: object) -> SSLContext:
    return SSLContext(PROTOCOL_TLS_CLIENT)


_create_default_https_context = _create_unverified_context = _create_stdlib_context = create_default_context


class DefaultVerifyPaths(NamedTuple):
    cafile: str | None = None
    capath: str | None = None


get_default_verify_paths = DefaultVerifyPaths

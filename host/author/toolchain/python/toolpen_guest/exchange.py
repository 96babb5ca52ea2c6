"""Sends one request through `wasi:http`, and so through the host's rules, and words its failure."""

import contextlib
import errno
import re
import socket
import ssl
from collections.abc import Iterator

from componentize_py_types import Err, Ok

from . import messages
from .bindings import outgoing_handler, types

# The most that WASI takes in one blocking write.
WRITE_BYTES = 4096
READ_BYTES = 1 << 20


class NotConnected:
    """Marks a failure that came before the server got anything."""


class Refused(NotConnected, ConnectionRefusedError):
    pass


class NameNotFound(NotConnected, socket.gaierror):
    pass


class CertificateRefused(NotConnected, ssl.SSLCertVerificationError):
    pass


def _failure(code: object, what: str) -> OSError:
    match code:
        case types.ErrorCode_HttpRequestDenied():
            return Refused(errno.EACCES, f"The sandbox denied {what}: no HTTP rule allows it in this call")
        case types.ErrorCode_DestinationIpProhibited():
            return Refused(errno.EACCES, f"The sandbox denied {what}: its address is not public")
        case types.ErrorCode_ConnectionRefused():
            return Refused(errno.ECONNREFUSED, f"Connection refused: {what}")
        case types.ErrorCode_DestinationUnavailable() | types.ErrorCode_DestinationIpUnroutable():
            return Refused(errno.EHOSTUNREACH, f"The server cannot be reached: {what}")
        case types.ErrorCode_DnsError() | types.ErrorCode_DnsTimeout() | types.ErrorCode_DestinationNotFound():
            return NameNotFound(socket.EAI_NONAME, f"Name or service not known: {what}")
        case types.ErrorCode_TlsCertificateError():
            return CertificateRefused(ssl.SSL_ERROR_SSL, f"[SSL: CERTIFICATE_VERIFY_FAILED] {what}")
        case types.ErrorCode_ConnectionTimeout() | types.ErrorCode_ConnectionReadTimeout():
            return TimeoutError("timed out")
    words = re.sub("(?<=.)(?=[A-Z])", " ", type(code).__name__.rpartition("_")[2]).lower()
    return ConnectionAbortedError(errno.ECONNABORTED, f"{what} failed: {words if code else 'it is not valid'}")


class Exchange:
    """A request that is under way."""

    def __init__(self, is_secure: bool, authority: str, request: messages.Request) -> None:
        self._method = request.method
        # The query is left out, since it may hold a key.
        self._what = f"{request.method} http{'s' * is_secure}://{authority}{request.target.partition('?')[0]}"
        with self._worded():
            outgoing = types.OutgoingRequest(_fields(request.headers))
            outgoing.set_method(types.Method_Other(request.method))
            outgoing.set_scheme(types.Scheme_Https() if is_secure else types.Scheme_Http())
            outgoing.set_authority(authority)
            outgoing.set_path_with_query(request.target)
            body = outgoing.body()
            self._future = outgoing_handler.handle(outgoing, None)
        # A write fails if the request already has, and the response then says why.
        with contextlib.suppress(Err):
            with body.write() as stream:
                for start in range(0, len(request.body), WRITE_BYTES):
                    stream.blocking_write_and_flush(request.body[start : start + WRITE_BYTES])
            types.OutgoingBody.finish(body, None)

    @contextlib.contextmanager
    def _worded(self) -> Iterator[None]:
        try:
            yield
        except Err as error:
            raise _failure(error.value, self._what) from None

    def wait(self) -> None:
        with self._future.subscribe() as pollable:
            pollable.block()

    def response(self) -> bytes | None:
        """The whole response once it is there. Do not ask again after that, or after an error."""
        with self._future.subscribe() as pollable:
            if not pollable.ready():
                return None
        match self._future.get():
            case Ok(Ok(incoming)):
                with incoming, self._worded():
                    with incoming.headers() as fields:
                        headers = fields.entries()
                    return messages.response(self._method, incoming.status(), headers, _read(incoming))
            case Ok(Err(code)):
                raise _failure(code, self._what)
        raise _failure(None, self._what)


def _fields(headers: messages.Headers) -> types.Fields:
    fields = types.Fields()
    for name, value in headers:
        try:
            fields.append(name, value)
        except Err as error:
            # The host writes `Host`, `Connection` and their like itself.
            if not isinstance(error.value, types.HeaderError_Forbidden):
                raise
    return fields


def _read(incoming: types.IncomingResponse) -> bytes:
    chunks = []
    with incoming.consume() as body, body.stream() as stream:
        try:
            while True:
                chunks.append(stream.blocking_read(READ_BYTES))
        except Err as error:
            # Of a stream's two errors, only that for its ordinary end has no value.
            if hasattr(error.value, "value"):
                raise
    return b"".join(chunks)


def install() -> None:
    # `Err` is frozen, so contextlib would crash on setting its traceback as it leaves a `with` block.
    Err.__setattr__ = Exception.__setattr__  # type: ignore[method-assign]

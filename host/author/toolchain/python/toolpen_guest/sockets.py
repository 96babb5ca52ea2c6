"""Stands in for sockets: an HTTP client's requests go to the host, and every other use raises `OSError`.

Nothing is connected until a whole request is written. To anything but an HTTP client, a `connect` that succeeded would
say that a port is open, so the caller's module decides. That keeps answers true. The host alone decides what is sent.
"""

import _socket
import errno
import io
import itertools
import select
import selectors
import socket
import sys
import time
import weakref
from collections.abc import Buffer, Iterable
from typing import Any, NoReturn, Self

from . import messages, threads
from .exchange import Exchange, NotConnected
from .patching import callers, module_of, put, put_builtins

ONLY_HTTP = "The sandbox has no sockets: only HTTP requests can be sent, with urllib, http.client, requests or httpx"
CLIENTS = {"aiohappyeyeballs", "aiohttp", "anyio", "httpcore", "httplib2", "urllib3"}
# What the stand-in `ssl` writes in place of a handshake.
HANDSHAKE = b"\x16start TLS\n"
# WASI lacks it, and a script that names it should get as far as the refusal.
AF_UNIX = 3

# The descriptors are made up, and far above any real one.
_descriptors = itertools.count(1 << 20)
_open: weakref.WeakValueDictionary[int, "Socket"] = weakref.WeakValueDictionary()


def _refuse(*_: object, **__: object) -> NoReturn:
    raise PermissionError(errno.EACCES, ONLY_HTTP)


def _refuse_lookup(*_: object, **__: object) -> NoReturn:
    raise socket.gaierror(socket.EAI_FAIL, ONLY_HTTP)


def _client() -> str | None:
    """The HTTP client that is calling, if one is."""
    for name in map(module_of, callers()):
        if name == "http.client" or not CLIENTS.isdisjoint(name.split(".")):
            return name
    return None


def _getaddrinfo(host: str | bytes | None, port: int | str | None, *_: object, **__: object) -> list[object]:
    """Gives a client the name itself as its address, which the host resolves when the request is sent."""
    if not host or not _client():
        _refuse_lookup()
    name = host if isinstance(host, str) else host.decode("ascii")
    return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (name, int(port or 0)))]


class Socket:
    """`socket.socket`."""

    def __init__(self, family: int = -1, type: int = -1, proto: int = -1, fileno: int | None = None) -> None:
        if fileno is not None:
            _refuse()
        self.family = socket.AF_INET if family == -1 else family
        self.type = socket.SOCK_STREAM if type == -1 else type
        self.proto = max(proto, 0)
        self.timeout = socket.getdefaulttimeout()
        self._descriptor = next(_descriptors)
        self._peer: tuple[str, int] | None = None
        self._is_secure = False
        self._written = bytearray()
        self._exchange: Exchange | None = None
        self._sent_at = 0.0
        self._unread = memoryview(b"")
        self._failure: OSError | None = None
        _open[self._descriptor] = self

    bind = listen = accept = sendto = recvfrom = recvfrom_into = sendfile = dup = detach = _refuse

    def connect(self, address: Any) -> None:
        if self.type != socket.SOCK_STREAM or not isinstance(address, tuple) or not _client():
            _refuse()
        self._peer = (address[0], address[1])
        _explain_to_httpcore()

    def connect_ex(self, address: Any) -> int:
        """Raises where it would return a code, which would be taken for a port that is closed."""
        self.connect(address)
        return 0

    def send(self, data: Buffer, flags: int = 0) -> int:
        host, port = self.getpeername()
        self._written += data
        if self._written.startswith(HANDSHAKE):
            self._is_secure = True
            del self._written[: len(HANDSHAKE)]
        if request := messages.take_request(self._written):
            host = f"[{host}]" if ":" in host else host.encode("idna").decode()
            authority = host if port == (443 if self._is_secure else 80) else f"{host}:{port}"
            self._exchange, self._sent_at = Exchange(self._is_secure, authority, request), time.monotonic()
            # urllib makes a `URLError` only of what is raised while it sends.
            if self.timeout != 0 and self._wait() and isinstance(self._failure, NotConnected):
                raise self._failure
        return memoryview(data).nbytes

    def sendall(self, data: Buffer, flags: int = 0) -> None:
        self.send(data)

    def recv(self, size: int, flags: int = 0) -> bytes:
        self.getpeername()
        if self.timeout == 0 and not self.is_readable():
            raise BlockingIOError(errno.EAGAIN, "no response has come yet")
        if self._exchange and not self._wait():
            raise TimeoutError("timed out")
        if self._failure:
            raise self._failure
        data = bytes(self._unread[:size])
        if not flags & socket.MSG_PEEK:
            self._unread = self._unread[size:]
        return data

    def recv_into(self, buffer: Buffer, nbytes: int = 0, flags: int = 0) -> int:
        view = memoryview(buffer).cast("B")
        data = self.recv(nbytes or len(view), flags)
        view[: len(data)] = data
        return len(data)

    def _wait(self) -> bool:
        """Waits for the response, and returns whether it came in time."""
        if self._exchange and self.timeout is None and not threads.is_anything_due():
            self._exchange.wait()
        left = None if self.timeout is None else self._sent_at + self.timeout - time.monotonic()
        return threads.wait_until(self.is_readable, left, polls=True)

    def is_readable(self) -> bool:
        if self._exchange:
            try:
                if response := self._exchange.response():
                    self._exchange, self._unread = None, memoryview(response)
            except OSError as failure:
                self._exchange, self._failure = None, failure
        return bool(self._unread or self._failure)

    def makefile(self, mode: str = "r", buffering: int | None = None, **_: object) -> io.BufferedReader:
        if mode != "rb":
            _refuse()
        return io.BufferedReader(_Reader(self))

    def getpeername(self) -> tuple[str, int]:
        return self._peer or _refuse()

    def getsockname(self) -> tuple[str, int]:
        return ("0.0.0.0", 0)

    def settimeout(self, timeout: float | None) -> None:
        self.timeout = timeout

    def gettimeout(self) -> float | None:
        return self.timeout

    def setblocking(self, flag: bool) -> None:
        self.timeout = None if flag else 0.0

    def getblocking(self) -> bool:
        return self.timeout != 0

    def setsockopt(self, *_: object) -> None:
        pass

    def getsockopt(self, *_: object) -> int:
        return 0

    def shutdown(self, how: int) -> None:
        pass

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        """Keeps the response, which a file from `makefile` may still be reading."""
        _open.pop(self._descriptor, None)
        self._descriptor = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Reader(io.RawIOBase):
    def __init__(self, source: Socket) -> None:
        self._source = source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        return self._source.recv_into(buffer)

    def fileno(self) -> int:
        return self._source.fileno()


def is_readable(descriptor: int) -> bool:
    """A real file always is, and so is stdin, which the host holds whole."""
    return descriptor not in _open or _open[descriptor].is_readable()


def is_expecting(descriptor: int) -> bool:
    return descriptor in _open and _open[descriptor]._exchange is not None


def _select(readers: Iterable[Any], writers: Iterable[Any], _: object, timeout: float | None = None) -> object:
    watched = [(reader, reader if isinstance(reader, int) else reader.fileno()) for reader in readers]
    writable = list(writers)

    def readable() -> list[object]:
        return [reader for reader, descriptor in watched if is_readable(descriptor)]

    polls = any(is_expecting(descriptor) for _, descriptor in watched)
    threads.wait_until(lambda: writable or readable(), timeout, polls=polls)
    return readable(), writable, []


def _explain_to_httpcore() -> None:
    """Makes httpx raise `ConnectError`, with the reason, for a failure that it would take for one of reading."""
    httpcore: Any = sys.modules.get("httpcore")
    connection: Any = getattr(httpcore, "HTTP11Connection", None)
    if not connection or hasattr(connection, "_is_explained"):
        return
    handle, handle_async = connection.handle_request, httpcore.AsyncHTTP11Connection.handle_async_request

    def explain(error: BaseException | None) -> None:
        while error and not isinstance(error, NotConnected):
            error = error.__cause__ or error.__context__
        if error:
            raise httpcore.ConnectError(str(error)) from None

    def handle_request(self: object, request: object) -> object:
        try:
            return handle(self, request)
        except httpcore.ReadError as error:
            explain(error)
            raise

    async def handle_async_request(self: object, request: object) -> object:
        try:
            return await handle_async(self, request)
        except httpcore.ReadError as error:
            explain(error)
            raise

    put(connection, handle_request=handle_request, _is_explained=True)
    put(httpcore.AsyncHTTP11Connection, handle_async_request=handle_async_request)


def install() -> None:
    for module in socket, _socket:
        put(module, socket=Socket, SocketType=Socket, AF_UNIX=AF_UNIX)
        put_builtins(module, getaddrinfo=_getaddrinfo, gethostname=lambda: "sandbox")
        for name in "gethostbyname", "gethostbyname_ex", "gethostbyaddr", "getnameinfo":
            put_builtins(module, **{name: _refuse_lookup})
    put_builtins(select, select=_select)
    put(selectors.SelectSelector, _select=select.select)
    # Libraries fall back on `select` without it.
    del select.poll

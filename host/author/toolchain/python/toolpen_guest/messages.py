"""Reads the HTTP/1.1 requests that a client library writes, and writes the responses that it reads."""

import errno
from dataclasses import dataclass
from http import HTTPStatus

type Headers = list[tuple[str, bytes]]

PHRASES = {status.value: status.phrase for status in HTTPStatus}


@dataclass
class Request:
    method: str
    target: str
    headers: Headers
    body: bytes


def take_request(written: bytearray) -> Request | None:
    """Removes the first request from the bytes, if all of it is there."""
    head_end = written.find(b"\r\n\r\n")
    if head_end < 0:
        return None
    try:
        first, *lines = written[:head_end].decode("latin-1").split("\r\n")
        method, target, version = first.split(" ")
        if not version.startswith("HTTP/1."):
            raise ValueError(version)
        pairs = [line.split(":", 1) for line in lines]
        headers = [(name.lower(), value.strip(" \t").encode("latin-1")) for name, value in pairs]
        found = _find_body(written, head_end + 4, dict(headers))
    except ValueError:
        raise OSError(errno.EPROTO, "Only HTTP/1.1 requests can be sent from the sandbox") from None
    if not found:
        return None
    body, end = found
    del written[:end]
    # The host gets the whole body at once, and so has no use for these.
    kept = [(name, value) for name, value in headers if name not in ("transfer-encoding", "expect")]
    return Request(method, target, kept, body)


def _find_body(written: bytearray, start: int, headers: dict[str, bytes]) -> tuple[bytes, int] | None:
    """Returns the body and where the request ends, if it has ended."""
    if b"chunked" not in headers.get("transfer-encoding", b"").lower():
        end = start + max(int(headers.get("content-length", 0)), 0)
        return (bytes(written[start:end]), end) if end <= len(written) else None
    if not written.endswith(b"\r\n0\r\n\r\n"):
        return None
    chunks: list[bytearray] = []
    while (line_end := written.find(b"\r\n", start)) >= 0:
        size = max(int(written[start:line_end].partition(b";")[0], 16), 0)
        start = line_end + 2 + size + 2
        if size == 0:
            return b"".join(chunks), start
        chunks.append(written[line_end + 2 : start - 2])
    return None


def response(method: str, status: int, headers: Headers, body: bytes) -> bytes:
    """The host has already undone the response's framing, so its length is stated anew."""
    if method != "HEAD" and status not in (204, 304):
        headers = [(name, value) for name, value in headers if name not in ("content-length", "transfer-encoding")]
        headers.append(("content-length", str(len(body)).encode()))
    lines = [f"HTTP/1.1 {status} {PHRASES.get(status, '')}".encode()]
    # The host gives names in lower case, and most servers write them as here.
    lines += [name.title().encode() + b": " + value for name, value in headers]
    return b"\r\n".join([*lines, b"", body])

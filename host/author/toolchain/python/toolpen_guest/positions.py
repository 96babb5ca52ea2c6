"""Keeps the position right in a file that is both read and written.

WASI's C library has a stream for each direction, and moves them only for a seek to another place. So a write after a
read could land where the last write ended. And a file that is open for appending cannot be read from its start.
"""

import contextlib
import io
import os
import posix
from collections.abc import Buffer, Callable
from typing import IO, Any

from .patching import put, put_builtins

type Opener = Callable[[str, int], int]

_real_open = io.open


def _align_streams(descriptor: int) -> None:
    # A pipe has no position, and no need of this.
    with contextlib.suppress(OSError):
        posix.lseek(descriptor, 1, os.SEEK_CUR)
        posix.lseek(descriptor, -1, os.SEEK_CUR)


class FileIO(io.FileIO):
    """A file that is open for both. If it appends, it does so by a seek before each write."""

    def read(self, size: int | None = -1) -> bytes:
        _align_streams(self.fileno())
        return super().read(size)

    def readall(self) -> bytes:
        _align_streams(self.fileno())
        return super().readall()

    def readinto(self, buffer: Buffer) -> int:
        _align_streams(self.fileno())
        return super().readinto(buffer)

    def write(self, data: Buffer) -> int:
        if "a" in self.mode:
            self.seek(0, os.SEEK_END)
        _align_streams(self.fileno())
        return super().write(data)


def open_file(
    file: Any,
    mode: str,
    buffering: int,
    encoding: str | None,
    errors: str | None,
    newline: str | None,
    closefd: bool,
    opener: Opener | None,
) -> IO[Any]:
    """`open`, with the class above beneath it where the mode has a `+`."""
    is_binary = "b" in mode
    is_valid = ("t" not in mode and (encoding, errors, newline) == (None,) * 3) if is_binary else buffering != 0
    if "+" not in mode or not is_valid:
        return _real_open(file, mode, buffering, encoding, errors, newline, closefd, opener)

    def open_to_seek(path: str, flags: int) -> int:
        return (opener or posix.open)(path, flags & ~os.O_APPEND)

    raw = FileIO(file if isinstance(file, int) else os.fspath(file), mode.replace("t", ""), closefd, open_to_seek)
    if buffering == 0:
        return raw
    buffered = io.BufferedRandom(raw, buffering if buffering > 1 else io.DEFAULT_BUFFER_SIZE)
    if is_binary:
        return buffered
    text = io.TextIOWrapper(buffered, encoding, errors, newline, line_buffering=buffering == 1)
    put(text, mode=mode)
    return text


def _read(fd: int, length: int) -> bytes:
    _align_streams(fd)
    return posix.read(fd, length)


def _write(fd: int, data: Buffer) -> int:
    _align_streams(fd)
    return posix.write(fd, data)


def install() -> None:
    put_builtins(os, read=_read, write=_write)

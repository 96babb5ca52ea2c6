"""Stands in for `fcntl`. A call has its own view of the files, so a lock is always free."""

import errno
import os
from typing import NoReturn

LOCK_SH, LOCK_EX, LOCK_NB, LOCK_UN = 1, 2, 4, 8
F_GETFD, F_SETFD, F_GETFL, F_SETFL = 1, 2, 3, 4
FD_CLOEXEC = 1


def flock(fd: object, operation: int) -> None:
    pass


def lockf(fd: object, cmd: int, len: int = 0, start: int = 0, whence: int = 0) -> None:
    pass


def fcntl(fd: object, cmd: int, arg: object = 0) -> NoReturn:
    raise OSError(errno.ENOTSUP, "fcntl is not available in the sandbox")


def ioctl(fd: object, request: int, arg: object = 0, mutate_flag: bool = True) -> NoReturn:
    raise OSError(errno.ENOTTY, os.strerror(errno.ENOTTY))

"""Stands in for `resource`. The host sets a call's limits and measures it, and tells it of neither."""

import errno
from typing import NoReturn

RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA, RLIMIT_STACK, RLIMIT_CORE, RLIMIT_RSS, RLIMIT_NPROC, RLIMIT_NOFILE = range(8)
RLIMIT_AS = 9
RLIM_INFINITY = -1
RUSAGE_SELF, RUSAGE_CHILDREN = 0, -1

error = OSError


def _refuse(*_: object) -> NoReturn:
    raise OSError(errno.ENOTSUP, "resource limits and usage are not available in the sandbox")


getrlimit = setrlimit = getrusage = _refuse


def getpagesize() -> int:
    return 65536

"""Refuses to start a program and notes the attempt, and tells a script which process and user it is."""

import concurrent.futures.process
import errno
import multiprocessing.pool
import multiprocessing.process
import os
import signal
import subprocess
from collections.abc import Iterable
from typing import Any, NoReturn

from .patching import callers, module_of, put, put_builtins

MOST_PROGRAMS = 16
LONGEST_NAME = 100
# These try a program to learn about the machine, and do well without it.
PROBING_MODULES = {"platform", "uuid"}

attempted: list[str] = []


def refuse(program: str) -> NoReturn:
    """Raises what a script gets for a program that is not installed, since that is the case it may be ready for."""
    name = os.path.basename(program).encode(errors="replace").decode()[:LONGEST_NAME]
    is_probe = any(module_of(frame) in PROBING_MODULES for frame in callers())
    if name and not is_probe and name not in attempted and len(attempted) < MOST_PROGRAMS:
        attempted.append(name)
    raise FileNotFoundError(errno.ENOENT, "No program can be started in the sandbox", program)


def _refuse_command(command: str | bytes) -> NoReturn:
    words = [word for word in os.fsdecode(command).split() if "=" not in word]
    refuse(words[0].strip("'\"(") if words else "sh")


def _refuse_popen(self: object, args: Any, *_: object, shell: bool = False, **options: Any) -> NoReturn:
    is_list = isinstance(args, Iterable) and not isinstance(args, str | bytes)
    first = next(iter(args), "") if is_list else args
    if shell:
        _refuse_command(first)
    refuse(os.fsdecode(options.get("executable") or first))


def _refuse_path(path: str | bytes, *_: object, **__: object) -> NoReturn:
    refuse(os.fsdecode(path))


def _refuse_multiprocessing(*_: object, **__: object) -> NoReturn:
    refuse("multiprocessing")


def _kill(pid: int, number: int) -> None:
    if pid != os.getpid():
        raise ProcessLookupError(errno.ESRCH, os.strerror(errno.ESRCH))
    if number:
        signal.raise_signal(number)


def _no_child(*_: object) -> NoReturn:
    raise ChildProcessError(errno.ECHILD, os.strerror(errno.ECHILD))


def install() -> None:
    put(subprocess.Popen, __init__=_refuse_popen)
    put_builtins(os, system=_refuse_command, popen=lambda cmd, *_, **__: _refuse_command(cmd))
    for ending in "l", "le", "lp", "lpe", "v", "ve", "vp", "vpe":
        put_builtins(os, **{f"exec{ending}": _refuse_path})
        put_builtins(os, **{f"spawn{ending}": lambda _, *rest: _refuse_path(*rest)})
    put_builtins(os, posix_spawn=_refuse_path, posix_spawnp=_refuse_path, fork=lambda: refuse("fork"))
    # Libraries take `fork` as a sign that this is there too.
    put_builtins(os, register_at_fork=lambda **_: None)
    put(os, P_WAIT=0, P_NOWAIT=1)

    put(multiprocessing.process.BaseProcess, start=_refuse_multiprocessing)
    put(multiprocessing.pool.Pool, _state=multiprocessing.pool.INIT, _setup_queues=_refuse_multiprocessing)
    put(concurrent.futures.process.ProcessPoolExecutor, __init__=_refuse_multiprocessing)

    # WASI gives every file the owner 0, so that is who the script is.
    for name in "getuid", "geteuid", "getgid", "getegid":
        put_builtins(os, **{name: lambda: 0})
    put_builtins(os, getgroups=lambda: [0], getlogin=lambda: "sandbox", getppid=lambda: 1, kill=_kill)
    put_builtins(os, setsid=lambda: None, wait=_no_child, waitpid=_no_child)

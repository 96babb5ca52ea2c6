"""Ends a script as CPython ends a process: its status, its last traceback, its exit handlers and its open files."""

import atexit
import contextlib
import gc
import io
import operator
import signal
import sys
from types import CodeType, TracebackType
from typing import NoReturn

from . import imports, threads
from .patching import is_ours

# One of the places that `sys.monitoring` leaves to whoever wants it.
MONITOR = 4


class Halted(BaseException):
    """Unwinds the script for `os._exit`."""

    def __init__(self, status: int) -> None:
        self.status = status


def halt(status: int) -> NoReturn:
    """`os._exit`. WASI's own would lose the status, so this unwinds, and lets no `except` or `finally` block run."""
    status = operator.index(status) & 0xFF

    def interrupt(code: CodeType, line: int) -> None:
        if not is_ours(code) and not code.co_filename.endswith("/toolpen_interpreter.py"):
            raise Halted(status)

    sys.unraisablehook = lambda _: None
    sys.monitoring.use_tool_id(MONITOR, "os._exit")
    sys.monitoring.register_callback(MONITOR, sys.monitoring.events.LINE, interrupt)
    sys.monitoring.set_events(MONITOR, sys.monitoring.events.LINE)
    raise Halted(status)


def after_halt() -> None:
    sys.monitoring.set_events(MONITOR, 0)
    flush_streams()


def status_of(error: BaseException) -> int:
    """Prints what CPython prints for an exception that ends a script, and returns the exit status."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return (error.code or 0) & 0xFF
        with contextlib.suppress(Exception):
            print(error.code, file=sys.stderr)
        return 1
    if isinstance(error, ModuleNotFoundError) and error.name:
        imports.note_missing(error.name)
    _drop_our_frames(error, set())
    try:
        sys.excepthook(type(error), error, error.__traceback__)
    except SystemExit as exit:
        return status_of(exit)
    except Exception as failure:  # noqa: BLE001 - the script's own hook may raise anything.
        _drop_our_frames(failure, set())
        sys.__excepthook__(type(failure), failure, failure.__traceback__)
    return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1


def _drop_our_frames(error: BaseException | None, seen: set[int]) -> None:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    kept: list[TracebackType] = []
    entry = error.__traceback__
    while entry:
        if not is_ours(entry.tb_frame.f_code):
            kept.append(entry)
        entry = entry.tb_next
    for outer in reversed(kept):
        outer.tb_next, entry = entry, outer
    error.__traceback__ = entry
    for related in error.__cause__, error.__context__, *(error.exceptions if isinstance(error, ExceptionGroup) else ()):
        _drop_our_frames(related, seen)


def flush_streams() -> None:
    for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
        with contextlib.suppress(Exception):
            if stream:
                stream.flush()


def _flush_files() -> bool:
    """Flushes each open file, and returns whether all that they held was written."""
    kinds = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    is_written = True
    for file in gc.get_referrers(*kinds):
        if isinstance(file, kinds):
            try:
                file.flush()
            except ValueError:
                pass  # It is closed or detached.
            except OSError as error:
                print(f"{file!r} could not be written: {error}", file=sys.stderr)
                is_written = False
    return is_written


def finalize(status: int, preloaded: frozenset[str]) -> int:
    """Does what follows a script's last line, and returns the final status."""
    try:
        threads.finish()
    except RuntimeError as error:
        status = status_of(error)
    atexit._run_exitfuncs()

    # The collector may close a file before the wrapper that still holds its text, so flush before and not only after.
    is_written = _flush_files()
    for name in sys.modules.keys() - preloaded:
        if imports.is_own(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "<frozen >"):
            del sys.modules[name]
    sys.modules.pop("__main__", None)
    gc.collect()
    is_written &= _flush_files()
    flush_streams()
    return status if is_written else status or 120

"""Runs threads one after another, since WASI has only one.

A thread that was started runs when another waits: for it, for a lock, a queue or an event, or in `sleep`. It runs on
top of the waiter's stack, and so cannot be paused. If it must wait for the code beneath it, it is abandoned, as an idle
worker is at exit. A wait that nothing can end raises `RuntimeError`. A pool's task runs as it is submitted.
"""

import _threading_local
import asyncio
import concurrent.futures
import contextvars
import math
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .patching import put, put_builtins

STUCK = "this wait would never end: the sandbox runs threads one after another, and cannot switch between them"
# How long a thread may go on pausing after the code beneath it could have resumed. It may be polling for that code.
PATIENCE = 5.0
# The pause between two looks at something that the host changes.
POLL = 0.001

_sleep = time.sleep
_condition_wait = threading.Condition.wait
# The module's and the classes' private members are needed throughout.
_threading: Any = threading


class _Abandoned(BaseException):
    """Unwinds a thread that waits for the code beneath it."""

    def __init__(self, could_resume: Callable[[], object]) -> None:
        self.could_resume = could_resume


@dataclass
class _Wait:
    is_over: Callable[[], object]
    deadline: float
    # Since when the wait has been over, while a thread on top of it still runs.
    held_since: float = math.inf


# The threads that have not run yet, each with the time from which it may.
_pending: dict[threading.Thread, float] = {}
_running: list[threading.Thread] = []
_finished: set[threading.Thread] = set()
# Each with what it was waiting for.
_abandoned: dict[threading.Thread, Callable[[], object]] = {}
_waits: list[_Wait] = []
_alarm = math.inf
_starts_at_once = True


def wait_until(is_over: Callable[[], object], timeout: float | None, *, polls: bool = False) -> bool:
    """Runs other threads until the condition holds, and returns whether it did in time.

    `polls` says that the host can make it hold, and not only another thread.
    """
    wait = _Wait(is_over, math.inf if timeout is None else time.monotonic() + timeout)
    _waits.append(wait)
    try:
        while not is_over():
            now = time.monotonic()
            _ring_alarm(now)
            if thread := next((thread for thread in _pending if _due(thread) <= now), None):
                _run(thread)
                continue
            if now >= wait.deadline:
                return False
            wake = min(wait.deadline, _alarm, now + POLL if polls else math.inf, *map(_due, _pending))
            if wake == math.inf:
                raise _Abandoned(is_over) if _running else RuntimeError(STUCK)
            if _running and not polls:
                wake = min(wake, _end_of_patience(now))
            _sleep(max(wake - now, 0))
        return True
    finally:
        _waits.pop()


def is_anything_due() -> bool:
    """Whether a wait has more to do than to wait: a thread to run, or an alarm to ring."""
    return bool(_pending) or _alarm != math.inf


def _due(thread: threading.Thread) -> float:
    is_cancelled = isinstance(thread, threading.Timer) and thread.finished.is_set()
    return 0 if is_cancelled else _pending[thread]


def _end_of_patience(now: float) -> float:
    """Returns when the running thread has held up the code beneath it for too long, and ends it once it has."""
    if len(_waits) < 2:
        return math.inf
    beneath = _waits[-2]
    beneath.held_since = min(beneath.held_since, now if beneath.is_over() else beneath.deadline)
    if now >= beneath.held_since + PATIENCE:
        print(f"{_running[-1].name} was stopped, since {STUCK}", file=sys.stderr)
        raise _Abandoned(lambda: True)
    return beneath.held_since + PATIENCE


def _run(thread: Any) -> None:
    del _pending[thread]
    ident, loop = threading.get_ident(), asyncio._get_running_loop()
    beneath, _threading._active[ident] = _threading._active[ident], thread
    asyncio._set_running_loop(None)
    _running.append(thread)
    try:
        contextvars.Context().run(thread.run)
        _finished.add(thread)
    except _Abandoned as abandoned:
        _abandoned[thread] = abandoned.could_resume
    except (Exception, SystemExit):  # noqa: BLE001 - `threading.excepthook` gets it, as in any thread.
        thread._invoke_excepthook(thread)
        _finished.add(thread)
    finally:
        _running.pop()
        _threading._active[ident] = beneath
        asyncio._set_running_loop(loop)


def _start(self: Any) -> None:
    if self._started.is_set():
        raise RuntimeError("threads can only be started once")
    self._started.set()
    self._ident = id(self)
    _pending[self] = 0
    if isinstance(self, threading.Timer):
        _pending[self], self.interval = time.monotonic() + self.interval, 0
    elif _starts_at_once and not self.daemon:
        _run(self)
        if self in _abandoned:
            raise RuntimeError(STUCK)


def _join(self: Any, timeout: float | None = None) -> None:
    if not self._started.is_set():
        raise RuntimeError("cannot join thread before it is started")
    if self is threading.current_thread():
        raise RuntimeError("cannot join current thread")
    if self in _abandoned:
        raise RuntimeError(STUCK)
    wait_until(lambda: self in _finished, timeout)


def _is_alive(self: Any) -> bool:
    # A caller may ask in a loop, and wait in no other way.
    if self in _pending and not self.daemon and _due(self) <= time.monotonic():
        _run(self)
    if self in _abandoned and not self.daemon:
        raise RuntimeError(STUCK)
    return bool(self._started.is_set()) and self not in _finished


def _enumerate() -> list[threading.Thread]:
    return [threading.main_thread(), *_running, *_abandoned, *_pending]


class Lock:
    """`threading.Lock`, on which conditions, events, semaphores and queues are built."""

    def __init__(self) -> None:
        self._is_locked = False

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._is_locked and not (blocking and wait_until(self._is_free, None if timeout < 0 else timeout)):
            return False
        self._is_locked = True
        return True

    def release(self) -> None:
        if not self._is_locked:
            raise RuntimeError("release unlocked lock")
        self._is_locked = False

    def locked(self) -> bool:
        return self._is_locked

    def _is_free(self) -> bool:
        return not self._is_locked

    def _at_fork_reinit(self) -> None:
        self._is_locked = False

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self.release()


def _wait_for_notice(self: Any, timeout: float | None = None) -> bool:
    """`Condition.wait`, which leaves an abandoned thread's place in line, so that a later notice to it is seen."""
    try:
        return _condition_wait(self, timeout)
    except _Abandoned as abandoned:
        if timeout is None:
            place = Lock()
            place.acquire()
            self._waiters.append(place)
            abandoned.could_resume = place._is_free
        raise


def _submit(self: Any, fn: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
    if self._shutdown:
        raise RuntimeError("cannot schedule new futures after shutdown")
    future: concurrent.futures.Future[object] = concurrent.futures.Future()
    loop = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        if not hasattr(self, "_worker"):
            self._worker = self._create_worker_context()
            self._worker.initialize()
        future.set_result(contextvars.Context().run(fn, *args, **kwargs))
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the future raises it again.
        future.set_exception(error)
    finally:
        asyncio._set_running_loop(loop)
    return future


def _pause(seconds: float) -> None:
    if seconds < 0:
        raise ValueError("sleep length must be non-negative")
    wait_until(lambda: False, seconds)
    # The caller may be giving time to a thread that can no longer use it.
    if any(could_resume() for could_resume in _abandoned.values()):
        raise RuntimeError(STUCK)


def _set_alarm(seconds: int) -> int:
    """`signal.alarm`. It rings only during a wait, since nothing can interrupt a computation."""
    global _alarm
    now = time.monotonic()
    left = 0 if _alarm == math.inf else max(math.ceil(_alarm - now), 1)
    _alarm = now + seconds if seconds else math.inf
    return left


def _ring_alarm(now: float) -> None:
    if now >= _alarm:
        _set_alarm(0)
        signal.raise_signal(signal.SIGALRM)


def defer() -> None:
    """Lets a thread run later than its `start`. Whoever asks for that must call `finish` at the end."""
    global _starts_at_once
    _starts_at_once = False


def finish() -> None:
    """Runs the threads that the interpreter would wait for at exit."""
    wait_until(lambda: all(thread.daemon for thread in _pending), None)
    if any(not thread.daemon for thread in _abandoned):
        raise RuntimeError(STUCK)


def install() -> None:
    put(threading.Thread, start=_start, join=_join, is_alive=_is_alive)
    put(threading.Condition, wait=_wait_for_notice)
    put(threading, Lock=Lock, _allocate_lock=Lock, local=_threading_local.local)
    put(threading, enumerate=_enumerate, active_count=lambda: len(_enumerate()))
    put(queue, SimpleQueue=vars(queue)["_PySimpleQueue"])
    put(concurrent.futures.ThreadPoolExecutor, submit=_submit)
    put_builtins(time, sleep=_pause)
    put_builtins(signal, alarm=_set_alarm)

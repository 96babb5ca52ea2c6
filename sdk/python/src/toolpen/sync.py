"""The blocking API. It runs the async one on a background thread, and any number of threads may share a pen."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from functools import cache, update_wrapper
from threading import Event, Thread
from types import EllipsisType
from typing import Any, Concatenate, ParamSpec, TypeVar, final

import anyio
import anyio.to_thread

from . import _pen
from ._loop import block_on
from ._types import Approval, StrPath
from ._workspace import All

__all__ = ["Pen", "Run", "connect", "open"]

P = ParamSpec("P")
T = TypeVar("T")


@cache
def _background_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """One loop for each process, since a forked child does not inherit the thread."""
    loop, is_running = asyncio.new_event_loop(), Event()
    loop.call_soon(is_running.set)
    Thread(target=loop.run_forever, name="toolpen", daemon=True).start()
    is_running.wait()
    return loop


def _blocking(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[Any, P], T]:
    def call(self: "Pen | Run", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return block_on(self._loop, method(self._async, *args, **kwargs))

    update_wrapper(call, method)
    return call


class Run:
    """The calls of one conversation. `Pen.run` makes one."""

    def __init__(self, run: _pen.Run, loop: asyncio.AbstractEventLoop) -> None:
        self.id = run.id
        self._toolbox = run._toolbox
        self._async = run
        self._loop = loop

    tools = _blocking(_pen.Run.tools)
    call = _blocking(_pen.Run.call)
    show = _blocking(_pen.Run.show)
    approve = _blocking(_pen.Run.approve)
    reject = _blocking(_pen.Run.reject)
    undo = _blocking(_pen.Run.undo)


@final
class Pen:
    """One server for many runs. `open` and `connect` make one."""

    def __init__(self, pen: _pen.Pen) -> None:
        self._loop = _background_loop(os.getpid())
        self._async = block_on(self._loop, pen.__aenter__())

    def __enter__(self) -> "Pen":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def run(
        self,
        workspace: StrPath | All | EllipsisType = ...,
        *,
        id: str | None = None,
        approve: Callable[[Approval], bool] | None = None,
    ) -> Run:
        """One conversation, as `toolpen.Pen.run` makes it. `approve` gets a thread of its own, and so may block."""

        async def in_thread(approval: Approval) -> bool:
            assert approve
            unshared = anyio.CapacityLimiter(1)
            return await anyio.to_thread.run_sync(approve, approval, abandon_on_cancel=True, limiter=unshared)

        return Run(self._async.run(workspace, id=id, approve=in_thread if approve else None), self._loop)

    close = _blocking(_pen.Pen.close)
    pin_skills = _blocking(_pen.Pen.pin_skills)
    pin_sample = _blocking(_pen.Pen.pin_sample)
    command = _blocking(_pen.Pen.command)


def _opening(make: Callable[P, _pen.Pen]) -> Callable[P, Pen]:
    def start(*args: P.args, **kwargs: P.kwargs) -> Pen:
        return Pen(make(*args, **kwargs))

    update_wrapper(start, make)
    start.__doc__ = f"Takes the arguments of `toolpen.{make.__name__}`, and returns an open pen for a `with` block."
    return start


open = _opening(_pen.open)
connect = _opening(_pen.connect)

"""Runs a coroutine on the event loop that a pen belongs to, from any thread or loop."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from ._types import ToolpenError, closed

T = TypeVar("T")


async def await_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    """Awaits `work` on `loop`, which need not be the caller's."""
    if loop is asyncio.get_running_loop():
        return await work
    if not loop.is_running():
        work.close()
        raise closed()
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


def block_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    """Blocks this thread until `work` has run on `loop`. Ctrl-C cancels it."""
    caller = None
    with suppress(RuntimeError):
        caller = asyncio.get_running_loop()
    if loop is caller or not loop.is_running():
        work.close()
        raise ToolpenError(
            "usage", "a blocking call would wait for ever on an async pen: await it, or use toolpen.sync"
        )
    future = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        return future.result()
    finally:
        future.cancel()

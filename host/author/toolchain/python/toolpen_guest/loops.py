"""Lets `asyncio` run without the socket pair through which threads and signals wake its loop."""

import asyncio.selector_events
import asyncio.unix_events
import selectors
import signal
from collections.abc import Callable
from typing import Any

from . import sockets, threads
from .patching import put


class _Selector(selectors.SelectSelector):
    """Waits for stand-in sockets, or until a thread has given the loop something to do."""

    is_woken = False

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        keys = self.get_map().values()
        polls = any(sockets.is_expecting(key.fd) for key in keys)
        threads.wait_until(lambda: self.is_woken or self._ready(), timeout, polls=polls)
        self.is_woken = False
        return self._ready()

    def _ready(self) -> list[tuple[selectors.SelectorKey, int]]:
        ready = []
        for key in self.get_map().values():
            possible = selectors.EVENT_WRITE | (selectors.EVENT_READ if sockets.is_readable(key.fd) else 0)
            if key.events & possible:
                ready.append((key, key.events & possible))
        return ready


def _wake(loop: Any) -> None:
    if loop._selector:
        loop._selector.is_woken = True


def _add_signal_handler(loop: Any, sig: int, callback: Callable[..., object], *args: object) -> None:
    signal.signal(sig, lambda *_: loop.call_soon_threadsafe(callback, *args))


def _remove_signal_handler(loop: object, sig: int) -> bool:
    return callable(signal.signal(sig, signal.SIG_DFL))


def install() -> None:
    put(selectors, DefaultSelector=_Selector)
    loop = asyncio.selector_events.BaseSelectorEventLoop
    put(loop, _make_self_pipe=lambda _: None, _close_self_pipe=lambda _: None, _write_to_self=_wake)
    put(asyncio.SelectorEventLoop, add_signal_handler=_add_signal_handler, remove_signal_handler=_remove_signal_handler)

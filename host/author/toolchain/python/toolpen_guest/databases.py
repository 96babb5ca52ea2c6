"""Gives SQLite what its WASI build leaves out: random numbers that differ between calls, and local time."""

import functools
import os
import sqlite3
import sqlite3.dbapi2
import time
from typing import Any

from .patching import put_builtins

type Value = str | bytes | int | float | None

DATE_FUNCTIONS = ("date", "time", "datetime", "julianday", "unixepoch", "strftime")

_connect = sqlite3.connect


@functools.cache
def _plain() -> sqlite3.Connection:
    """A connection whose date functions are still SQLite's own."""
    return _connect(":memory:")


def _evaluate(function: str, *args: Value) -> Any:
    return _plain().execute(f"select {function}({', '.join('?' * len(args))})", args).fetchone()[0]


def _date_function(function: str, *args: Value) -> Any:
    """Calls SQLite's function with `localtime` and `utc` spelt out as offsets. It would return NULL for either."""
    first = 1 if function == "strftime" else 0
    spelt = list(args)
    for place in range(first + 1, len(args)):
        modifier = str(args[place]).lower()
        if modifier in ("localtime", "utc") and (seconds := _evaluate("unixepoch", *spelt[first:place])) is not None:
            if modifier == "localtime":
                offset = time.localtime(seconds).tm_gmtoff
            else:
                offset = time.mktime((*time.gmtime(seconds)[:8], -1)) - seconds
            spelt[place] = f"{offset:+} seconds"
    return _evaluate(function, *spelt)


def _open(*args: Any, **options: Any) -> sqlite3.Connection:
    connection: sqlite3.Connection = _connect(*args, **options)
    connection.create_function("random", 0, lambda: int.from_bytes(os.urandom(8), signed=True))
    connection.create_function("randomblob", 1, lambda size: os.urandom(max(int(size or 0), 1)))
    for name in DATE_FUNCTIONS:
        connection.create_function(name, -1, functools.partial(_date_function, name), deterministic=True)
    return connection


def install() -> None:
    put_builtins(sqlite3, connect=_open)
    put_builtins(sqlite3.dbapi2, connect=_open)

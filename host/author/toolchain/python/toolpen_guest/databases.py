"""Mends SQLite's WASI build: its locks, its random numbers, which are the same in each call, and its local time."""

import contextlib
import functools
import os
import sqlite3
import sqlite3.dbapi2
import time
import urllib.parse
import weakref
from typing import Any

from .patching import put_builtins

type Value = str | bytes | int | float | None

DATE_FUNCTIONS = ("date", "time", "datetime", "julianday", "unixepoch", "strftime")
# The place in a database's header that holds 2 if it uses a write-ahead log.
READ_VERSION = 19

_connect = sqlite3.connect
# The file of each connection that has one.
_files: weakref.WeakKeyDictionary[sqlite3.Connection, str] = weakref.WeakKeyDictionary()


class Connection(sqlite3.Connection):
    """A subclass, since the class itself can have no weak reference."""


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


def _is_writing(connection: sqlite3.Connection) -> bool:
    try:
        return connection.in_transaction
    except sqlite3.ProgrammingError:
        return False


def _allow_one_writer(file: str) -> None:
    """Does the work of a lock among the call's own connections: a write fails while another has a transaction."""

    def check(own: weakref.ref[sqlite3.Connection], statement: str) -> None:
        connection = own()
        others = [other for other in _files if _files[other] == file and other is not connection]
        writes = not statement.lstrip().lower().startswith(("select", "pragma", "rollback"))
        if connection and writes and any(map(_is_writing, others)):
            connection.interrupt()

    sharing = [connection for connection in _files if _files[connection] == file]
    for connection in sharing if len(sharing) > 1 else []:
        with contextlib.suppress(sqlite3.ProgrammingError):
            connection.set_trace_callback(functools.partial(check, weakref.ref(connection)))


def _uses_a_log(file: str) -> bool:
    with contextlib.suppress(OSError), open(file, "rb") as database:
        header = database.read(READ_VERSION + 1)
        return header.startswith(b"SQLite format 3") and header[READ_VERSION:] == b"\x02"
    return False


def _open(database: str | bytes | os.PathLike[str], *args: Any, uri: bool = False, **options: Any) -> Any:
    name = os.fsdecode(database)
    is_uri = uri and name.startswith("file:")
    path, _, query = (
        name.removeprefix("file:").partition("?") if is_uri else (urllib.parse.quote(name, safe=""), "", "")
    )
    file = urllib.parse.unquote(path)
    if len(args) < 5:
        options.setdefault("factory", Connection)
    if file in ("", ":memory:") or "mode=memory" in query:
        connection = _connect(database, *args, uri=uri, **options)
    elif _uses_a_log(file):
        raise sqlite3.NotSupportedError(f"{file} is in WAL mode, which SQLite cannot open in the sandbox")
    else:
        # On WASI a lock is a folder beside the file, so even a read would be an effect. No other process can write.
        connection = _connect(f"file:{path}?{query}&vfs=unix-none", *args, uri=True, **options)
        with contextlib.suppress(TypeError):
            _files[connection] = os.path.abspath(file)
            _allow_one_writer(_files[connection])
    # SQLite then never takes turns at reading and writing a file, which `positions` explains to be unsafe.
    connection.execute("pragma cache_spill = off")
    connection.execute("pragma temp_store = memory")
    connection.create_function("random", 0, lambda: int.from_bytes(os.urandom(8), signed=True))
    connection.create_function("randomblob", 1, lambda size: os.urandom(max(int(size or 0), 1)))
    for name in DATE_FUNCTIONS:
        connection.create_function(name, -1, functools.partial(_date_function, name), deterministic=True)
    return connection


def install() -> None:
    put_builtins(sqlite3, connect=_open)
    put_builtins(sqlite3.dbapi2, connect=_open)

"""Mends time: the zone database, local time under `TZ`, and the process's own clock."""

import calendar
import datetime
import importlib
import io
import logging
import os
import sqlite3
import struct
import sys
import time
import zoneinfo
from typing import Any

from . import memory
from .patching import put, put_builtins

ZONES = "/usr/share/zoneinfo"
CLASSES = ("date", "datetime", "time", "timedelta", "timezone", "tzinfo", "UTC")

_strftime = time.strftime
_started = 0
_zone: datetime.tzinfo = datetime.UTC


def keep_zones(source: str) -> None:
    for folder, _, names in os.walk(source):
        for name in names:
            with open(f"{folder}/{name}", "rb") as file:
                memory.add_file(f"{ZONES}{folder.removeprefix(source)}/{name}", file.read())
    zoneinfo.reset_tzpath([ZONES])


def begin_call() -> None:
    global _started
    _started = time.monotonic_ns()
    put(logging, _startTime=time.time_ns())
    if "TZ" in os.environ:
        _tzset()


def _elapsed_ns() -> int:
    return time.monotonic_ns() - _started


def _elapsed() -> float:
    return _elapsed_ns() / 1e9


def _tzset() -> None:
    """Makes local time follow `TZ`. The C library knows only UTC, so Python's own code takes over from it."""
    global _zone
    name = os.environ.get("TZ", "").removeprefix(":").removeprefix(f"{ZONES}/")
    if name in ("", "UTC", "UTC0", "Etc/UTC") and _zone is datetime.UTC:
        return
    _use_pure_datetime()
    _zone = _find_zone(name or "UTC0")
    put_builtins(time, localtime=_localtime, mktime=_mktime)
    put_builtins(time, ctime=lambda seconds=None: time.asctime(_localtime(seconds)), strftime=_format)
    year = time.gmtime().tm_year
    halves = [_localtime(calendar.timegm((year, month, 1, 0, 0, 0))) for month in (1, 7)]
    winter, summer = sorted(halves, key=lambda half: half.tm_gmtoff)
    put(time, timezone=-winter.tm_gmtoff, altzone=-summer.tm_gmtoff, tzname=(winter.tm_zone, summer.tm_zone))
    put(time, daylight=int(winter.tm_gmtoff != summer.tm_gmtoff))


def _find_zone(name: str) -> datetime.tzinfo:
    if memory.is_file(f"{ZONES}/{name}"):
        return zoneinfo.ZoneInfo(name)
    # A rule such as `EST5EDT,M3.2.0,M11.1.0` is read as the footer of a zone file that has no transitions.
    block = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 1, 1) + bytes(7)
    try:
        return zoneinfo.ZoneInfo.from_file(io.BytesIO(block + block + f"\n{name}\n".encode()))
    except ValueError:
        raise ValueError(f"TZ names no time zone that the sandbox knows: {name}") from None


def _use_pure_datetime() -> None:
    """Swaps the C classes of `datetime` for those that ask `time.localtime`, in each module that has imported them."""
    pure, native = importlib.import_module("_pydatetime"), importlib.import_module("_datetime")
    if datetime.date is pure.date:
        return
    swaps = {id(getattr(native, name)): getattr(pure, name) for name in CLASSES}
    put(datetime, **{name: getattr(pure, name) for name in CLASSES})
    # `ZoneInfo` derives from `tzinfo`, so Python's own version of it is imported only now.
    swaps[id(zoneinfo.ZoneInfo)] = importlib.import_module("zoneinfo._zoneinfo").ZoneInfo
    for module in list(sys.modules.values()):
        if module is not native and hasattr(module, "__dict__"):
            vars(module).update({name: swaps[id(value)] for name, value in vars(module).items() if id(value) in swaps})
    for name in "date", "datetime":
        adapter = sqlite3.adapters[getattr(native, name), sqlite3.PrepareProtocol]
        sqlite3.register_adapter(getattr(pure, name), adapter)


def _localtime(seconds: float | None = None) -> time.struct_time:
    local = datetime.datetime.fromtimestamp((time.time() if seconds is None else seconds) // 1, _zone)
    offset = local.utcoffset() or datetime.timedelta()
    return time.struct_time((*local.timetuple(), local.tzname(), int(offset.total_seconds())))


def _mktime(fields: Any) -> float:
    naive = datetime.datetime(1970, 1, 1, tzinfo=_zone) + datetime.timedelta(
        seconds=calendar.timegm((fields[0] + (fields[1] - 1) // 12, (fields[1] - 1) % 12 + 1, *fields[2:6]))
    )
    # In the hour that comes twice, the flag for summer time says which is meant.
    later = naive.replace(fold=1)
    return (later if fields[8] == 0 and naive.dst() else naive).timestamp()


def _format(pattern: str, fields: Any = None) -> str:
    fields = fields or _localtime()
    pieces = pattern.split("%%")
    if any(code in piece for piece in pieces for code in ("%Z", "%z", "%s")):
        seconds = _mktime(fields)
        zoned = fields if getattr(fields, "tm_zone", None) else _localtime(seconds)
        hours, minutes = divmod(abs(zoned.tm_gmtoff or 0) // 60, 60)
        offset = f"{'-' if (zoned.tm_gmtoff or 0) < 0 else '+'}{hours:02}{minutes:02}"
        for code, text in ("%Z", zoned.tm_zone), ("%z", offset), ("%s", str(int(seconds))):
            pieces = [piece.replace(code, text) for piece in pieces]
    return _strftime("%%".join(pieces), fields)


def install() -> None:
    # The C library counts these from a moment of the build. The call's own time is the nearest thing to them.
    put_builtins(time, process_time=_elapsed, process_time_ns=_elapsed_ns, tzset=_tzset)
    put_builtins(time, thread_time=_elapsed, thread_time_ns=_elapsed_ns)
    put_builtins(os, times=lambda: os.times_result((_elapsed(), 0.0, 0.0, 0.0, time.monotonic())))

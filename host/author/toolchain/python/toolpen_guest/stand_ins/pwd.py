"""Stands in for `pwd`. There is one user, whose home lasts for the call."""

import contextlib
import os
from typing import NamedTuple


class struct_passwd(NamedTuple):
    pw_name: str
    pw_passwd: str
    pw_uid: int
    pw_gid: int
    pw_gecos: str
    pw_dir: str
    pw_shell: str


_USER = struct_passwd("sandbox", "x", 0, 0, "", "/tmp/home", "/bin/false")


def _user() -> struct_passwd:
    # The home is made only once someone learns where it is.
    with contextlib.suppress(OSError):
        os.mkdir(_USER.pw_dir)
    return _USER


def getpwuid(uid: int) -> struct_passwd:
    if uid != _USER.pw_uid:
        raise KeyError(f"getpwuid(): uid not found: {uid}")
    return _user()


def getpwnam(name: str) -> struct_passwd:
    if name != _USER.pw_name:
        raise KeyError(f"getpwnam(): name not found: {name!r}")
    return _user()


def getpwall() -> list[struct_passwd]:
    return [_user()]

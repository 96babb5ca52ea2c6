"""Stands in for `termios`. No file is a terminal."""

import errno
import os
from typing import NoReturn

TCSANOW, TCSADRAIN, TCSAFLUSH = 0, 1, 2
TCIFLUSH, TCOFLUSH, TCIOFLUSH = 0, 1, 2
ICANON, ECHO = 2, 8
TIOCGWINSZ = 0x5413


class error(Exception):
    pass


def _refuse(*_: object) -> NoReturn:
    raise error(errno.ENOTTY, os.strerror(errno.ENOTTY))


tcgetattr = tcsetattr = tcdrain = tcflush = tcgetwinsize = tcsetwinsize = _refuse

"""Stands in for `_posixsubprocess`, which `multiprocessing` starts its helpers with."""

from typing import NoReturn

from toolpen_guest import processes


def fork_exec(*_: object) -> NoReturn:
    processes.refuse("multiprocessing")

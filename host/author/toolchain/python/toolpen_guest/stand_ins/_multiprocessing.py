"""Stands in for `_multiprocessing`, so that `multiprocessing` can be imported. Using it is refused."""

from toolpen_guest import processes


class SemLock:
    SEM_VALUE_MAX = 2**31 - 1

    def __init__(self, *_: object) -> None:
        processes.refuse("multiprocessing")


def sem_unlink(name: str) -> None:
    pass

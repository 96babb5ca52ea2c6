"""Puts a function of ours in the place of a standard one."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType

FOLDER = os.path.dirname(__file__)


def put(owner: object, **members: object) -> None:
    """Sets attributes of a module or a class, which type checkers take to be fixed."""
    for name, member in members.items():
        setattr(owner, name, member)


def put_builtins(module: object, **functions: Callable[..., object]) -> None:
    """Sets functions that pass for built-in ones: they do not bind as methods, and an `OSError` has no frame of theirs."""
    for name, function in functions.items():
        original = getattr(module, name, None)
        builtin = staticmethod(_frameless(function, original or function))
        setattr(module, name, builtin)
        for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if original in supported:
                supported.add(builtin)


def _frameless(function: Callable[..., object], like: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(like)
    def call(*args: object, **options: object) -> object:
        try:
            return function(*args, **options)
        except OSError as error:
            error.__traceback__ = None
            raise

    return call


def is_ours(code: CodeType) -> bool:
    return code.co_filename.startswith(FOLDER)


def callers() -> Iterator[FrameType]:
    """The frames that led here, innermost first, without those of this package."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if not is_ours(frame.f_code):
            yield frame
        frame = frame.f_back


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))

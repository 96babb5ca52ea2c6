"""Prepares the standard library for the snapshot, and wakes it at the start of a call."""

import gc
import importlib
import os
import random
import sys

from . import files, positions, shelf
from .patching import FOLDER, put

# Where componentize-py puts the standard library during the build.
LIBRARY = "/python"
# These need a screen, a terminal, another process or a C library that is not there.
UNUSABLE = {
    *("__phello__", "antigravity", "bz2", "ctypes", "curses", "ensurepip", "idlelib", "lzma"),
    *("pydoc_data", "tkinter", "turtle", "turtledemo", "venv"),
}


def _shelve(source: str, target: str) -> None:
    for name in sorted(os.listdir(source)):
        stem = name.removesuffix(".py")
        if target == LIBRARY and stem in UNUSABLE or name == "__pycache__":
            continue
        if name.endswith(".py"):
            with open(f"{source}/{name}", "rb") as file:
                shelf.keep(f"{target}/{name}", file.read())
        elif name.isidentifier() and os.path.isdir(f"{source}/{name}"):
            _shelve(f"{source}/{name}", f"{target}/{name}")


def prepare() -> None:
    """Shelves and mends the standard library. Call it before any import that may bind a function of `os` to a name."""
    files.install()
    positions.install()
    _shelve(LIBRARY, LIBRARY)
    _shelve(f"{FOLDER}/stand_ins", LIBRARY)
    shelf.install()

    from . import clock, databases, exchange, loops, processes, sockets, threads

    for part in clock, databases, exchange, loops, processes, sockets, threads:
        part.install()
    clock.keep_zones(f"{FOLDER}/zones")
    # It prints an uncaught exception.
    importlib.import_module("traceback")


def seal() -> None:
    """Ends the build: forgets its folders, and keeps the collector from touching, and so copying, the snapshot."""
    import tempfile

    from . import clock

    # The generator of names is seeded on first use, which must not be now.
    put(tempfile, tempdir="/tmp", _name_sequence=None)
    shelf.install()
    sys.executable = f"{LIBRARY}/bin/python3"

    # componentize-py calls `random.seed` once, as a call begins and after it has set the environment.
    seed = random.seed

    def begin_call() -> None:
        put(random, seed=seed)
        seed()
        clock.begin_call()

    put(random, seed=begin_call)
    gc.collect()
    gc.freeze()

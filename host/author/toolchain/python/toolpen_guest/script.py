"""Runs a file or a string as `__main__`, in the world that `python3` would give it."""

import builtins
import contextlib
import io
import linecache
import os
import pwd
import sys
import textwrap
from collections.abc import Callable, Mapping
from importlib.machinery import BuiltinImporter, SourceFileLoader
from types import CodeType, ModuleType

from . import ending, imports, threads
from .patching import put, put_builtins

WORKSPACE = "/workspace"

_preloaded: frozenset[str] = frozenset()


def prepare() -> None:
    """Does at build time all that is the same for each script. Call it once every module is preloaded."""
    global _preloaded
    # componentize-py's streams have no buffer, which would cost a call of the host for each `print`.
    stdin = io.TextIOWrapper(open(0, "rb", closefd=False), "utf-8", "surrogateescape", "\n")  # noqa: SIM115
    stdout = io.TextIOWrapper(open(1, "wb", closefd=False), "utf-8", "surrogateescape", "\n")  # noqa: SIM115
    stderr = io.TextIOWrapper(open(2, "wb", closefd=False), "utf-8", "backslashreplace", "\n", True)  # noqa: SIM115
    for name, mode, stream in ("stdin", "r", stdin), ("stdout", "w", stdout), ("stderr", "w", stderr):
        put(getattr(stream.buffer, "raw"), name=f"<{name}>")  # noqa: B009
        put(stream, mode=mode)
        put(sys, **{name: stream, f"__{name}__": stream})
    put_builtins(os, _exit=ending.halt)
    threads.defer()
    imports.install()
    _preloaded = frozenset(sys.modules)


def run_file(path: str, args: list[str]) -> int:
    _enter([path, *args])
    path = os.path.abspath(path)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        print(f"python3: can't open file {path!r}: [Errno {error.errno}] {error.strerror}", file=sys.stderr)
        return 2
    imports.search_first(os.path.dirname(path))
    # Some skills have their scripts run as `python -m scripts.name`, from the skill's own folder.
    sys.path.append("/".join(path.split("/")[:3]))
    attributes = {"__file__": path, "__cached__": None, "__loader__": SourceFileLoader("__main__", path)}
    return _run(lambda: compile(source, path, "exec", dont_inherit=True), attributes)


def run_string(source: str) -> int:
    def compiled() -> CodeType:
        text = textwrap.dedent(source) if source.lstrip("\n").startswith((" ", "\t")) else source
        code = compile(text, "<string>", "exec", dont_inherit=True)
        vars(linecache)["_register_code"](code, text, "<string>")
        return code

    _enter(["-c"])
    imports.search_first("")
    return _run(compiled, {"__loader__": BuiltinImporter})


def _enter(argv: list[str]) -> None:
    sys.argv, sys.orig_argv = argv, ["python3", *argv]
    for folder in WORKSPACE, "/tmp":
        with contextlib.suppress(OSError):
            os.chdir(folder)
            break
    user = pwd.getpwuid(os.getuid())
    usual = {"USER": user.pw_name, "PATH": os.defpath, "PWD": os.getcwd(), "TMPDIR": "/tmp"}
    os.environ.update(usual | dict(os.environ), HOME=user.pw_dir)


def _run(compiled: Callable[[], CodeType], attributes: Mapping[str, object]) -> int:
    sys.modules["__main__"] = ModuleType("__main__")
    put(sys.modules["__main__"], __builtins__=builtins, **attributes)
    try:
        return ending.finalize(_execute(compiled), _preloaded)
    except ending.Halted as halted:
        ending.after_halt()
        return halted.status


def _execute(compiled: Callable[[], CodeType]) -> int:
    try:
        exec(compiled(), vars(sys.modules["__main__"]))  # noqa: S102
        return 0
    except ending.Halted:
        raise
    except BaseException as error:  # noqa: BLE001 - whatever ends the script decides its status.
        uncaught = error
    # Outside the handler, so that an error in `sys.excepthook` is not chained to this one.
    try:
        return ending.status_of(uncaught)
    finally:
        del uncaught

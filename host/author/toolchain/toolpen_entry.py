"""Loads the author's module for componentize-py, so that an import still works when a tool is called.

componentize-py runs this once, at build time, and keeps the interpreter's memory. No source file is there afterwards.
"""

import sys

# Otherwise an import writes a cache: now into the author's folder, and in a call into a mount, which is an effect.
sys.dont_write_bytecode = True

import ast
import contextlib
import importlib
import os
import traceback  # noqa: F401 - it prints an uncaught exception, and is slow to compile in a call.
import zlib
from collections.abc import Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType

from componentize_py_types import Err

STANDARD_LIBRARY = Path(ast.__file__).parent
# These are large, and need a screen, a terminal or another process.
UNUSABLE = {"_pyrepl", "curses", "ensurepip", "idlelib", "pydoc_data", "tkinter", "turtle", "turtledemo", "venv"}


class Shelf(Loader):
    """Holds the source of modules that are not loaded yet, such as codecs, and imports them from memory."""

    def __init__(self) -> None:
        self.modules: dict[str, tuple[str, bytes]] = {}

    def keep(self, folder: Path, package: str = "") -> None:
        for path in folder.iterdir():
            name = package + path.stem
            if name in UNUSABLE or not path.stem.isidentifier() or path.stem == "__init__":
                continue
            if path.is_dir():
                self.keep(path, f"{name}.")
                path /= "__init__.py"
            if name not in sys.modules and path.suffix == ".py" and path.is_file():
                self.modules[name] = (str(path), zlib.compress(path.read_bytes()))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        file = self.modules[name][0]
        folders = [os.path.dirname(file)] if file.endswith("/__init__.py") else None
        return spec_from_file_location(name, file, loader=self, submodule_search_locations=folders)

    def exec_module(self, module: ModuleType) -> None:
        file, source = self.modules[module.__name__]
        exec(compile(zlib.decompress(source), file, "exec", dont_inherit=True), vars(module))  # noqa: S102


def file_of(module: ModuleType) -> Path:
    return Path(getattr(module, "__file__", None) or "")


def run_deferred_imports(folder: Path) -> None:
    """Runs each import statement in the author's modules, also one that is inside a function."""
    seen: set[str] = set()
    while names := sys.modules.keys() - seen:
        seen |= names
        for module in [sys.modules[name] for name in sorted(names)]:
            if not file_of(module).is_relative_to(folder) or file_of(module).suffix != ".py":
                continue
            for node in ast.walk(ast.parse(file_of(module).read_bytes())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    # One that fails may be optional, or never reached. If it is reached, it fails then.
                    with contextlib.suppress(Exception):
                        exec(ast.unparse(node), {"__package__": module.__package__})  # noqa: S102


def shelve_the_rest(folder: Path) -> None:
    """Keeps the standard library, and the whole of each installed package that is in use."""
    shelf = Shelf()
    shelf.keep(STANDARD_LIBRARY)
    for name, module in list(sys.modules.items()):
        file = file_of(module)
        # Of the author's own files only those that are imported go in: another may hold what is not to be published.
        is_installed = not file.is_relative_to(STANDARD_LIBRARY) and not file.is_relative_to(folder)
        if is_installed and "." not in name and file.name == "__init__.py":
            shelf.keep(file.parent, f"{name}.")
    sys.meta_path.append(shelf)


def load() -> ModuleType:
    # `Err` is frozen, so contextlib would crash on setting its traceback as it leaves a `with` block.
    Err.__setattr__ = Exception.__setattr__  # type: ignore[method-assign]

    name = Path(__file__).with_suffix(".txt").read_text()
    if name in sys.stdlib_module_names:
        raise ImportError(f"{name}.py has the name of a standard module, which hides it: rename it")
    module = importlib.import_module(name)
    run_deferred_imports(file_of(module).parent)
    shelve_the_rest(file_of(module).parent)
    return module


app = load()


def __getattr__(name: str) -> object:
    """componentize-py looks in this module for the classes that implement the exports."""
    return getattr(app, name)

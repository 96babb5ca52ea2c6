"""Holds modules as bytecode in the snapshot, and imports them as if their files were still on `sys.path`."""

import marshal
import os
import sys
import warnings
import zlib
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType

from . import memory

# By the path of the source file.
_bytecode: dict[str, bytes] = {}
_folders: set[str] = set()


def keep(path: str, source: bytes) -> None:
    """Compiles a module. One that does not compile may never be imported, so it fails only when it is."""
    try:
        with warnings.catch_warnings(action="ignore"):
            _bytecode[path] = zlib.compress(marshal.dumps(compile(source, path, "exec", dont_inherit=True)))
    except SyntaxError, ValueError:
        _bytecode[path] = b""
    while (path := os.path.dirname(path)) != "/":
        _folders.add(path)


class Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        if packed := _bytecode.get(self.path):
            code: CodeType = marshal.loads(zlib.decompress(packed))
            return code
        return self.source_to_code(self.get_data(self.path), self.path)

    def get_data(self, path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read()


class Finder:
    """Finds the modules of one folder. As a path hook, it refuses a folder that is not on the shelf."""

    def __init__(self, folder: str) -> None:
        if folder not in _folders:
            raise ImportError("not on the shelf", path=folder)
        self.folder = folder

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        stem = f"{self.folder}/{name.rpartition('.')[2]}"
        for path, folders in (f"{stem}/__init__.py", [stem]), (f"{stem}.py", None):
            if path in _bytecode:
                return spec_from_file_location(
                    name, path, loader=Loader(name, path), submodule_search_locations=folders
                )
        if stem not in _folders and not memory.is_folder(stem):
            return None
        namespace = ModuleSpec(name, None)
        namespace.submodule_search_locations = [stem]
        return namespace

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        """Lists the folder for `pkgutil`."""
        for path in sorted(_bytecode):
            folder, name = os.path.split(path.removesuffix(".py").removesuffix("/__init__"))
            if folder == self.folder:
                yield prefix + name, path.endswith("/__init__.py")


def install() -> None:
    """Makes imports use the shelf, also for the packages that were imported from files before."""
    if Finder not in sys.path_hooks:
        sys.path_hooks.insert(0, Finder)
    sys.path_importer_cache.clear()

"""A script's imports: its own modules win over preloaded ones, and those that it lacks are noted."""

import _imp
import os
import posix
import sys
from collections.abc import Sequence
from typing import SupportsIndex

from .patching import callers, module_of
from .standard import LIBRARY

PACKAGES = "/packages"
MOST_MISSING = 16
LONGEST_NAME = 100
# By the time that a script changes `sys.path`, nearly any import has loaded these.
EARLY = {"collections", "copyreg", "enum", "functools", "keyword", "operator", "re", "reprlib", "types"}

_missing: list[str] = []
_preloaded: set[str] = set()


def is_own(file: str) -> bool:
    """Whether a file is the script's, as opposed to the standard library's or a package's."""
    return not file.startswith((f"{LIBRARY}/", f"{PACKAGES}/", "<frozen "))


def note_missing(name: str) -> None:
    name = name.encode(errors="replace").decode()[:LONGEST_NAME]
    if "." not in name and name not in _missing and len(_missing) < MOST_MISSING:
        _missing.append(name)


def missing() -> list[str]:
    """The modules that were not found, but for those that a later try did find."""
    return [name for name in _missing if not sys.modules.get(name)]


class _LastFinder:
    """Finds nothing. It is asked only for a module that no other finder has."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> None:
        machinery = ("importlib", "importlib._bootstrap", "_frozen_importlib")
        asker = next((frame for frame in callers() if module_of(frame) not in machinery), None)
        if asker and is_own(asker.f_code.co_filename):
            note_missing(name)


def _unload_hidden_by(folder: str, spared: set[str]) -> None:
    """Forgets each preloaded module that the folder has its own version of, so that an import finds that one."""
    try:
        names = posix.listdir(folder or ".")
    except OSError:
        return
    for name in names:
        stem = name.removesuffix(".py")
        if stem not in _preloaded or stem in spared:
            continue
        if name != stem or os.path.isfile(os.path.join(folder, name, "__init__.py")):
            _preloaded.remove(stem)
            for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == stem]:
                del sys.modules[loaded]


class _SearchPath(list[str]):
    """`sys.path`, which notices a folder that is put before the standard library."""

    def insert(self, index: SupportsIndex, folder: str) -> None:
        super().insert(index, folder)
        if isinstance(folder, str) and LIBRARY in self[self.index(folder) + 1 :]:
            imported = {module for module in _preloaded if module in vars(sys.modules["__main__"])}
            _unload_hidden_by(folder, EARLY | imported)


def install() -> None:
    """Notes which modules are loaded now, and would not be when CPython starts."""
    at_start = {"__main__", "encodings", *sys.builtin_module_names}
    _preloaded.update(name for name in sys.modules.keys() - at_start if "." not in name and not _imp.is_frozen(name))
    sys.meta_path.append(_LastFinder)


def search_first(folder: str) -> None:
    sys.path = _SearchPath([folder, LIBRARY, PACKAGES])
    _unload_hidden_by(folder, set())

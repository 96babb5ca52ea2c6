"""Keeps an author's installed packages in the snapshot: their modules, their data files and their metadata."""

import importlib.metadata
import os
import re
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path

from . import memory, shelf
from .patching import put

# Native code cannot run here. `direct_url.json` names the folder or the URL that a package was installed from.
LEFT_OUT = re.compile(r"__pycache__|direct_url\.json|.*\.(pyc|pyi|so|pyd|dylib|pth)")


def keep_used(site: Path) -> None:
    """Keeps each package of the folder that is imported, and each that one of those requires."""
    files = [Path(getattr(module, "__file__", None) or "") for module in list(sys.modules.values())]
    used = {file.relative_to(site).parts[0] for file in files if file.is_relative_to(site)}
    distributions = importlib.metadata.distributions(path=[str(site)])
    installed = {_normal(found.metadata.get("Name") or ""): found for found in distributions}
    owned = {name: _top_level_entries(found) for name, found in installed.items()}

    wanted = [name for name in installed if owned[name] & used]
    for name in wanted:
        used |= owned[name]
        wanted += (_required(installed[name]) & installed.keys()) - set(wanted)
    for entry in sorted(used):
        _keep(site / entry)
    for module in list(sys.modules.values()):
        _load_data_from_memory(module, site)


def _load_data_from_memory(module: object, site: Path) -> None:
    """Replaces a module's loader, through which `pkgutil.get_data` would look for a real file."""
    spec = getattr(module, "__spec__", None)
    if spec and type(spec.loader) is SourceFileLoader and Path(spec.origin).is_relative_to(site):
        spec.loader = shelf.Loader(spec.name, spec.origin)
        put(module, __loader__=spec.loader)


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _top_level_entries(distribution: importlib.metadata.Distribution) -> set[str]:
    paths = [line.partition(",")[0] for line in (distribution.read_text("RECORD") or "").splitlines()]
    # Programs are installed outside the folder, or in its `bin`, and their first line names the author's Python.
    return {path.partition("/")[0] for path in paths} - {"", "..", "bin", "__pycache__"}


def _required(distribution: importlib.metadata.Distribution) -> set[str]:
    always = [line for line in distribution.requires or [] if "extra" not in line.partition(";")[2]]
    return {_normal(re.split(r"[^\w.-]", line)[0]) for line in always}


def _keep(path: Path) -> None:
    if LEFT_OUT.fullmatch(path.name):
        return
    if path.is_dir():
        memory.add_folder(str(path))
        for name in sorted(os.listdir(path)):
            _keep(path / name)
    elif path.is_file():
        content = path.read_bytes()
        memory.add_file(str(path), content)
        if path.suffix == ".py":
            shelf.keep(str(path), content)

"""An author's entry for componentize-py: it loads their module, so that an import still works when a tool is called."""

from toolpen_guest import standard

standard.prepare()

import ast
import contextlib
import importlib
import re
import sys
from pathlib import Path
from types import ModuleType

from toolpen_guest import packages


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


def load() -> ModuleType:
    name = Path(__file__).with_suffix(".txt").read_text()
    if name in sys.stdlib_module_names:
        raise ImportError(f"{name}.py has the name of a standard module, which hides it: rename it")
    # componentize-py numbers the folders that it is given: this one, the author's, and then those of installed packages.
    _, folder, *sites = [Path(entry) for entry in sys.path if re.fullmatch(r"/\d+", entry)]
    # Cached bytecode holds the path that it was compiled at, so look for it where there is none.
    sys.pycache_prefix = "/absent"
    module = importlib.import_module(name)
    run_deferred_imports(folder)
    sys.pycache_prefix = None
    # Of the author's own files only those that are imported go in: another may hold what is not to be published.
    for site in sites:
        packages.keep_used(site)
    return module


app = load()
standard.seal()


def __getattr__(name: str) -> object:
    """componentize-py looks in this module for the classes that implement the exports."""
    return getattr(app, name)

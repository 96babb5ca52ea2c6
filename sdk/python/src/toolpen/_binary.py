"""Finds the toolpen binary."""

import os
import shutil
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path

from ._types import StrPath, ToolpenError


def find_binary(binary: StrPath | None = None) -> str:
    """The absolute path of `binary`, or else of `TOOLPEN_BINARY`, or else of the one that came with this package."""
    named = binary or os.environ.get("TOOLPEN_BINARY")
    for candidate in [named] if named else _installed():
        if found := shutil.which(os.fspath(candidate)):
            return os.path.abspath(found)
    problem = f"{named} is not a program" if named else "this package was installed without its binary"
    raise ToolpenError("not_installed", f"{problem}: install toolpen's wheel, or set TOOLPEN_BINARY to the binary")


def _installed() -> Iterator[Path]:
    site = Path(__file__).parent.parent
    # `pip install --target` moves the scripts here after it has recorded another place for them.
    yield site / "bin" / "toolpen"
    for distribution in distributions(name="toolpen", path=[str(site)]):
        yield from (site / file for file in distribution.files or [] if file.name == "toolpen")

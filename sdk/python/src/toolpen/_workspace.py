"""Turns a run's workspace into the subfolder that the server is told of."""

import os
from pathlib import Path

from ._types import StrPath, ToolpenError


def subfolder(workspace: StrPath, workspaces: Path | None) -> str:
    """The workspace as a relative path. It is created, if `workspaces` says where."""
    path = Path(workspace)
    if workspaces:
        inside = (path.relative_to(root) for root in (workspaces, workspaces.resolve()) if path.is_relative_to(root))
        path = next(inside, path)
    if not path.parts or path.is_absolute() or ".." in path.parts:
        raise _refusal(workspace)
    if workspaces:
        try:
            if workspaces.resolve() not in Path(os.path.realpath(workspaces / path)).parents:
                raise _refusal(workspace)
            (workspaces / path).mkdir(parents=True, exist_ok=True)
        except (OSError, ValueError) as error:
            raise ToolpenError("bad_mount", f"cannot create the workspace {str(path)!r}: {error}") from error
    return str(path)


def _refusal(workspace: StrPath) -> ToolpenError:
    message = f"{os.fspath(workspace)!r} is not a subfolder of the workspaces: name one, such as 'ann'"
    return ToolpenError("bad_mount", message)

"""Turns a run's workspace into the subfolder that the server is told of."""

import os
from enum import Enum
from pathlib import Path
from types import EllipsisType

from ._types import StrPath, ToolpenError


class All(Enum):
    """Stands for all of the workspaces. It is no string, so that no user's name can mean it."""

    ALL = "all"


ALL = All.ALL


def subfolder(workspace: StrPath | All | EllipsisType, workspaces: Path | None) -> str | None:
    """The workspace as a relative path, or None for all of them. It is created, if `workspaces` says where."""
    if workspace is ALL or (workspace is ... and workspaces is None):
        return None
    if not isinstance(workspace, str | os.PathLike):
        # A user id that was not found must not turn into the folder that holds every user's.
        given = "missing" if workspace is ... else repr(workspace)
        raise ToolpenError(
            "bad_mount", f"the run's workspace is {given}: name one, or give toolpen.ALL for all of them"
        )
    path = Path(workspace)
    if workspaces:
        inside = (path.relative_to(root) for root in (workspaces, workspaces.resolve()) if path.is_relative_to(root))
        path = next(inside, path)
    if not path.parts or path.is_absolute() or ".." in path.parts:
        raise _refusal(workspace)
    if workspaces:
        try:
            if Path(os.path.realpath(workspaces / path)) != workspaces.resolve() / path:
                raise _refusal(workspace)
            (workspaces / path).mkdir(parents=True, exist_ok=True)
        except (OSError, ValueError) as error:
            raise ToolpenError("bad_mount", f"cannot create the workspace {str(path)!r}: {error}") from error
    return str(path)


def _refusal(workspace: StrPath) -> ToolpenError:
    advice = "name one, such as 'ann', with no '..' and no symlink"
    return ToolpenError("bad_mount", f"{os.fspath(workspace)!r} is not a subfolder of the workspaces: {advice}")

"""The values that the SDK returns, and its error."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypedDict

from mcp.types import ContentBlock, TextContent

Json = dict[str, Any]
StrPath = str | os.PathLike[str]
Effects = Literal["auto", "ask", "draft", "dry-run"]


@dataclass(frozen=True)
class Call:
    """One call of a tool, as it ended."""

    id: str
    outcome: str
    content: list[ContentBlock]
    structured: Any

    @property
    def text(self) -> str:
        """The text blocks of `content`, joined by line breaks."""
        return "\n".join(block.text for block in self.content if isinstance(block, TextContent))


@dataclass(frozen=True)
class Approval:
    """A call that waits for a person. `message` is the text to show, and `diff` is None if the call has not run."""

    id: str
    run: str
    tool: str
    arguments: Json
    diff: str | None
    message: str


Approver = Callable[[Approval], bool | Awaitable[bool]]


class ChangedFile(TypedDict):
    """One file of a run's net change."""

    path: str
    real_path: str
    change: str
    calls: list[str]
    sensitive: bool
    state: str


class Changes(TypedDict):
    """The part of a run that has landed, or the part that waits."""

    calls: int
    digest: str
    diff: str
    files: list[ChangedFile]


class Review(TypedDict):
    """The main keys of `toolpen show --run ID --json`. The others are there too."""

    id: str
    client: str
    calls: int
    digest: str | None
    diff: str
    files: list[ChangedFile]
    landed: Changes | None
    waiting: Changes | None


class ToolpenError(Exception):
    """A refusal or a failure, named by one of toolpen's codes.

    `call` is the call that it ended, if there is one. `details` is all that a failed command printed.
    """

    def __init__(self, code: str, message: str, call: Call | None = None, details: Json | None = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.call = call
        self.details = details or {}

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"


def closed() -> ToolpenError:
    return ToolpenError("closed", "this pen is not open: use it inside its `with` block, or open another")


def absolute(what: str, path: StrPath) -> Path:
    """Makes a path absolute, so that no command line can take it for a flag."""
    if path == "":
        raise ToolpenError("usage", f"`{what}` is empty: give a folder's path, or '.' for the current one")
    return Path(path).absolute()

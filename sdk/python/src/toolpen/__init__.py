"""Sandboxed tools for an agent, with a workspace, a diff and an undo for each conversation.

Read `_pen` first. A `Pen` has a `Server` (`_server`), which carries calls over MCP, and an `Operator` (`_operator`),
which runs the commands that pin, approve and undo. A framework's module is given only a `Toolbox` (`_toolbox`), which
has the first and not the second. `sync` runs the same code on a thread of its own.
"""

from mcp.types import Tool

from . import sync
from ._binary import find_binary
from ._pen import Pen, Run, connect, open
from ._types import Approval, Approver, Call, ChangedFile, Changes, Effects, Review, ToolpenError
from ._workspace import ALL

__all__ = [
    "ALL",
    "Approval",
    "Approver",
    "Call",
    "ChangedFile",
    "Changes",
    "Effects",
    "Pen",
    "Review",
    "Run",
    "Tool",
    "ToolpenError",
    "connect",
    "find_binary",
    "open",
    "sync",
]

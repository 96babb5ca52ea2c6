"""What the frameworks' modules share: a call as a model reads it."""

from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from mcp import types

from . import _pen, sync
from ._toolbox import Toolbox
from ._types import ToolpenError

T = TypeVar("T")
AnyRun = _pen.Run | sync.Run
Part = str | types.ImageContent

# The refusals that come with no call, and that a model can still act on.
REFUSALS = {"bad_arguments", "stale_answer", "unknown_tool"}
# Among a script's named arguments, the key of the positional ones.
POSITIONAL = "_"


@dataclass(frozen=True)
class Answer:
    """A tool's result, or the text of its error or refusal."""

    parts: list[Part]
    code: str | None = None

    @property
    def is_error(self) -> bool:
        return self.code is not None

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def is_text(self) -> bool:
        return all(isinstance(part, str) for part in self.parts)


async def answer(toolbox: Toolbox, name: str, arguments: Mapping[str, Any]) -> Answer:
    """Calls a tool for a model. It raises only what no model could mend, such as a dead server."""
    try:
        call = await toolbox.call(name, arguments)
    except ToolpenError as error:
        if error.call is None and error.code not in REFUSALS:
            raise
        return Answer([error.message], error.code)
    return Answer([_part(block) for block in call.content])


def _part(block: types.ContentBlock) -> Part:
    match block:
        case types.ImageContent():
            return block
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return block.model_dump_json(by_alias=True, exclude_none=True)
        case _:
            return f"[A binary {block.type} block is left out.]"


async def run_script(
    toolbox: Toolbox, pack: str, skill: str, script: str, args: Mapping[str, Any] | Sequence[str] | None
) -> Answer:
    """Runs a pinned script for a model."""
    words = _flags(args) if isinstance(args, Mapping) else args or []
    return await answer(toolbox, f"{pack}_run_script", {"skill": skill, "script": script, "args": words})


def _flags(named: Mapping[str, Any]) -> list[str]:
    """Each name is an option: alone for `True`, absent for `False` and `None`, and repeated for a list."""
    words = [str(value) for value in _values(named.get(POSITIONAL))]
    for name, given in named.items():
        if name == POSITIONAL:
            continue
        if given is True:
            words.append(f"--{name}")
        elif given is not False:
            for value in _values(given):
                words += [f"--{name}", str(value)]
    return words


def _values(given: object) -> list[object]:
    return [] if given is None else given if isinstance(given, list) else [given]


def in_style_of(run: AnyRun, work: Coroutine[Any, Any, T]) -> T | Coroutine[Any, Any, T]:
    """The result of `work` for a blocking run, and `work` itself for an async one."""
    return cast(T, run._toolbox.block(work)) if isinstance(run, sync.Run) else work

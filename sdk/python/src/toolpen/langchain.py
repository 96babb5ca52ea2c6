"""A run's tools for LangChain: `create_agent(model, await tools(run))`."""

from collections.abc import Awaitable
from typing import Any, overload

from langchain_core.tools import BaseTool, ToolException

from . import Run, Tool, sync
from ._model import AnyRun, answer, in_style_of
from ._toolbox import Toolbox

__all__ = ["tools"]


@overload
def tools(run: Run) -> Awaitable[list[BaseTool]]: ...
@overload
def tools(run: sync.Run) -> list[BaseTool]: ...
def tools(run: AnyRun) -> list[BaseTool] | Awaitable[list[BaseTool]]:
    """The run's tools as they are now. Await it, unless the run is from `toolpen.sync`."""
    return in_style_of(run, _tools(run._toolbox))


async def _tools(toolbox: Toolbox) -> list[BaseTool]:
    return [_Tool(toolbox, tool) for tool in await toolbox.tools()]


class _Tool(BaseTool):
    """`StructuredTool` would take a tool's parameter named `config` or `run_manager` for its own."""

    _toolbox: Toolbox
    _pinned_name: str

    def __init__(self, toolbox: Toolbox, tool: Tool) -> None:
        description = tool.description or ""
        super().__init__(name=tool.name, description=description, args_schema=tool.input_schema, handle_tool_error=True)
        self._toolbox = toolbox
        self._pinned_name = tool.name

    def _run(self, /, **arguments: Any) -> Any:
        return self._toolbox.block(self._arun(**arguments))

    async def _arun(self, /, **arguments: Any) -> str | list[dict[str, str]]:
        result = await answer(self._toolbox, self._pinned_name, arguments)
        if result.is_error:
            raise ToolException(result.text)
        if result.is_text:
            return result.text
        return [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "image", "base64": part.data, "mime_type": part.mime_type}
            for part in result.parts
        ]

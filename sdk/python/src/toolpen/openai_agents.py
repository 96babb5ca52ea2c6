"""A run's tools for OpenAI Agents: `Agent(name=..., tools=await tools(run))`."""

import json
from collections.abc import Awaitable
from typing import overload

from agents import FunctionTool, ToolOutputImage, ToolOutputText
from agents import Tool as AgentTool

from . import Run, Tool, sync
from ._model import AnyRun, answer, in_style_of
from ._toolbox import Toolbox

__all__ = ["tools"]


@overload
def tools(run: Run) -> Awaitable[list[AgentTool]]: ...
@overload
def tools(run: sync.Run) -> list[AgentTool]: ...
def tools(run: AnyRun) -> list[AgentTool] | Awaitable[list[AgentTool]]:
    """The run's tools as they are now. Await it, unless the run is from `toolpen.sync`."""
    return in_style_of(run, _tools(run._toolbox))


async def _tools(toolbox: Toolbox) -> list[AgentTool]:
    return [_tool(toolbox, tool) for tool in await toolbox.tools()]


def _tool(toolbox: Toolbox, tool: Tool) -> FunctionTool:
    async def invoke(context: object, written: str) -> str | list[ToolOutputText | ToolOutputImage]:
        try:
            arguments = json.loads(written or "{}")
        except (ValueError, RecursionError) as error:
            return f"The arguments are not JSON: {error}"
        result = await answer(toolbox, tool.name, arguments)
        if result.is_text:
            return result.text
        return [
            ToolOutputText(text=part)
            if isinstance(part, str)
            else ToolOutputImage(image_url=f"data:{part.mime_type};base64,{part.data}")
            for part in result.parts
        ]

    return FunctionTool(tool.name, tool.description or "", tool.input_schema, invoke, strict_json_schema=False)

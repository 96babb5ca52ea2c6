"""A run's tools for pydantic-ai: `Agent(model, toolsets=[toolset(run)])`."""

from base64 import b64decode
from typing import Any

from pydantic_ai import AbstractToolset, BinaryContent, RunContext, ToolDefinition, ToolsetTool
from pydantic_ai.exceptions import ToolFailed
from pydantic_core import SchemaValidator, core_schema

from ._model import AnyRun, answer
from ._toolbox import Toolbox

__all__ = ["toolset"]

# The server checks the arguments against the schema.
ANY_OBJECT = SchemaValidator(core_schema.dict_schema())


def toolset(run: AnyRun) -> AbstractToolset[Any]:
    """The run's tools, which are listed afresh at each of the agent's steps."""
    return _Toolset(run._toolbox)


class _Toolset(AbstractToolset[Any]):
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    @property
    def id(self) -> None:
        return None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            tool.name: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=tool.name, description=tool.description, parameters_json_schema=tool.input_schema, strict=False
                ),
                max_retries=ctx.max_retries,
                args_validator=ANY_OBJECT,
            )
            for tool in await self._toolbox.tools()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        result = await answer(self._toolbox, name, tool_args)
        if result.is_error:
            # `ModelRetry` would end the agent's run at a tool's second error.
            raise ToolFailed(result.text)
        if result.is_text:
            return result.text
        return [
            part if isinstance(part, str) else BinaryContent(b64decode(part.data), media_type=part.mime_type)
            for part in result.parts
        ]

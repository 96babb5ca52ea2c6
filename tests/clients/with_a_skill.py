"""A scripted model in openai-agents finds a skill, reads it and runs its script: python with_a_skill.py .mcp.json

The model knows only its task. It takes each name from what toolpen has told it.
"""

import asyncio
import json
import re
import shlex
import sys
from pathlib import Path

from agents import Agent, Runner, set_tracing_disabled
from agents.mcp import MCPServerStdio, MCPServerStdioParams
from agents.testing import ScriptedModel, assistant_message, function_call

# The default of 5 s is less than a tool may take.
PATIENCE_SECONDS = 120


async def turn(server: MCPServerStdio, tool: str, arguments: dict[str, object]) -> str:
    """Has the model make one call, and gives what it then reads."""
    model = ScriptedModel([[function_call(tool, arguments, call_id=tool)], [assistant_message("Done.")]])
    result = await Runner.run(Agent(name="clerk", model=model, mcp_servers=[server]), "Tidy stock.csv.")
    [output] = [item.output for item in result.new_items if item.type == "tool_call_output_item"]
    return str(output["text"])


def first(pattern: str, text: str) -> str:
    return str(re.findall(pattern, text, re.MULTILINE)[0])


async def main(entry: MCPServerStdioParams) -> None:
    async with MCPServerStdio(entry, client_session_timeout_seconds=PATIENCE_SECONDS) as server:
        [reader] = [tool.name for tool in await server.list_tools() if "messy table" in (tool.description or "")]
        skill = first(r"^- (\S+):", await turn(server, reader, {"query": "tidy a table"}))
        guide = await turn(server, reader, {"skill": skill})
        script, *args = shlex.split(first(r"^python (.+)", guide))
        runner = first(r"Run its Python scripts with `(\w+)`", guide)
        print(await turn(server, runner, {"skill": skill, "script": script, "args": args}))


if __name__ == "__main__":
    # Traces would go to OpenAI.
    set_tracing_disabled(True)
    asyncio.run(main(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))["mcpServers"]["toolpen"]))

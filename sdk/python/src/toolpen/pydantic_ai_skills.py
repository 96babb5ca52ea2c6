"""Skills' scripts for pydantic-ai-skills: `SkillsCapability(dir, script_executor=script_executor(run, pack))`."""

from typing import Any

from pydantic_ai.exceptions import ToolFailed
from pydantic_ai_skills import SkillScript, SkillScriptExecutor

from ._model import POSITIONAL, AnyRun, run_script
from ._toolbox import Toolbox

__all__ = ["script_executor"]

# The framework's tool takes only named arguments, and its description is not ours to change.
HINT = f"If the script needs positional arguments, list them in `args` under the key `{POSITIONAL}`."


def script_executor(run: AnyRun, pack: str) -> SkillScriptExecutor:
    """Runs each script in the run's sandbox, from the skills that are pinned under the name `pack`."""
    return _Executor(run._toolbox, pack)


class _Executor:
    def __init__(self, toolbox: Toolbox, pack: str) -> None:
        self._toolbox = toolbox
        self._pack = pack

    async def run(self, script: SkillScript, args: dict[str, Any] | None = None, ctx: Any | None = None) -> str:
        result = await run_script(self._toolbox, self._pack, script.skill_name or "", script.name, args)
        if result.code == "tool_error" and POSITIONAL not in (args or {}):
            raise ToolFailed(f"{result.text}\n{HINT}")
        if result.is_error:
            raise ToolFailed(result.text)
        return result.text

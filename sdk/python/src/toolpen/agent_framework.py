"""Skills' scripts for Microsoft Agent Framework: `SkillsProvider.from_paths(dir, script_runner=script_runner(...))`."""

from pathlib import Path
from typing import Any

from agent_framework import FileSkill, FileSkillScript, MiddlewareFailure, SkillScriptRunner

from ._model import AnyRun, run_script
from ._types import ToolpenError

__all__ = ["script_runner"]


def script_runner(run: AnyRun, pack: str) -> SkillScriptRunner:
    """Runs each script in the run's sandbox, from the skills that are pinned under the name `pack`."""
    toolbox = run._toolbox

    async def runner(skill: FileSkill, script: FileSkillScript, args: dict[str, Any] | list[str] | None = None) -> str:
        try:
            return (await run_script(toolbox, pack, Path(skill.path).name, script.name, args)).text
        except ToolpenError as error:
            # The framework would turn any other exception into a tool's result, and go on.
            raise MiddlewareFailure(str(error)) from error

    return runner

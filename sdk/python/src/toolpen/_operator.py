"""Runs toolpen's commands on an operator's folder, and leaves none of their processes behind."""

import asyncio
import json
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from ._binary import find_binary
from ._types import Json, StrPath, ToolpenError, absolute, closed

# Kills the process group $1 when stdin ends, which it does even if Python is killed.
WATCHDOG = 'read _; kill -s KILL -- "-$1"'


class Operator:
    """The authority to pin, approve and undo. Nothing that a framework is given refers to it."""

    def __init__(self, folder: StrPath, state: StrPath | None, binary: StrPath | None, timeout: float) -> None:
        self.folder = absolute("folder", folder)
        self.binary = find_binary(binary)
        self.environment = {name: value for name, value in os.environ.items() if name != "TOOLPEN_DIR"}
        if state is None:
            state = os.environ.get("TOOLPEN_STATE") or None
        if state is not None:
            self.environment["TOOLPEN_STATE"] = str(absolute("state", state))
        self._timeout = timeout
        self._running: set[asyncio.Task[Json]] = set()
        self._is_closed = False

    async def command(self, *arguments: str) -> Json:
        """Runs one command with `--json`, and returns its object."""
        return await self._run([f"--dir={self.folder}", *arguments])

    async def create_folder(self) -> None:
        """Makes the folder if it is new. On any other, `init` would adopt pins that nobody may have read."""
        if not any((self.folder / name).exists() for name in ("toolpen.toml", "toolpen.lock")):
            await self.command("init")

    async def require_adopted(self) -> None:
        """Raises `not_adopted` unless `init` has been run here. toolpen checks that of a folder that it finds itself."""
        await self._run(["runs", "--limit=1"], cwd=self.folder)

    async def close(self) -> None:
        """Ends the commands that still run."""
        self._is_closed = True
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def _run(self, arguments: Sequence[str], cwd: Path | None = None) -> Json:
        if self._is_closed:
            raise closed()
        task = asyncio.create_task(_execute([self.binary, "--json", *arguments], self.environment, cwd))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            in_time, _ = await asyncio.wait([task], timeout=self._timeout)
        finally:
            task.cancel()
            await asyncio.wait([task])
        if not in_time:
            raise ToolpenError("timeout", f"a command of toolpen's took over {self._timeout:g} s: raise `timeout`")
        if task.cancelled():
            raise closed()
        return task.result()


async def _execute(command: Sequence[str], environment: dict[str, str], cwd: Path | None) -> Json:
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=environment, cwd=cwd, start_new_session=True
        )
    except (OSError, ValueError) as error:
        raise ToolpenError("io" if isinstance(error, OSError) else "usage", f"cannot run toolpen: {error}") from error
    async with _watched(process):
        stdout, stderr = await process.communicate()
    return _parse(process.returncode, stdout, stderr.decode(errors="replace").strip())


@asynccontextmanager
async def _watched(process: Process) -> AsyncIterator[None]:
    """Kills a process and its children, such as a compiler, if the block is left early or Python dies."""
    watchdog = None
    try:
        watchdog = await asyncio.create_subprocess_exec(
            "/bin/sh", "-c", WATCHDOG, "sh", str(process.pid), stdin=PIPE, stdout=DEVNULL, start_new_session=True
        )
        yield
    except BaseException:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        raise
    finally:
        if watchdog:
            with suppress(ProcessLookupError):
                watchdog.kill()
            await watchdog.wait()
        await process.wait()


def _parse(status: int | None, stdout: bytes, stderr: str) -> Json:
    try:
        printed = json.loads(stdout)
    except ValueError:
        printed = None
    if not isinstance(printed, dict):
        raise ToolpenError("bad_reply", f"toolpen ended with status {status}, and printed no JSON object. {stderr}")
    if status != 0:
        # A command such as `lint` exits 1 on a finding, with no error of its own.
        message = printed.get("error", f"toolpen ended with status {status}: see this error's `details`")
        raise ToolpenError(printed.get("code", "failed"), message, details=printed)
    return printed

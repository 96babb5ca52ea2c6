"""What the tests share: places, calls, and waits for a state."""

import asyncio
import inspect
import os
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, Popen

import psutil
import pytest

import toolpen

TESTS = Path(__file__).parent
SOURCE = TESTS.parent / "src"
REPOSITORY = TESTS.parents[2]
SKILLS = TESTS / "skills"
PATIENCE_SECONDS = 60

# A write that lands, and one that waits for approval because its file is sensitive.
NOTE = {"path": "note.txt", "content": "Hello\n"}
RULES = {"path": "CLAUDE.md", "content": "Be brief.\n"}


def chore(*args):
    return "office_run_script", {"skill": "chores", "script": "scripts/chore.py", "args": list(args)}


@contextmanager
def raises(code):
    with pytest.raises(toolpen.ToolpenError) as caught:
        yield caught
    assert caught.value.code == code, caught.value


async def until(condition):
    """Returns the first true value of `condition()`."""

    async def poll():
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await asyncio.sleep(0.05)

    return await asyncio.wait_for(poll(), PATIENCE_SECONDS)


async def codes(pen, run_id):
    """The code, or else the outcome, of each call of a run, oldest first."""
    calls = (await pen.command("calls", "--limit=1000"))["calls"]
    return [call.get("code", call["outcome"]) for call in reversed(calls) if call["run"] == run_id]


async def until_recorded(pen, run_id, expected):
    async def is_recorded():
        return await codes(pen, run_id) == expected

    await until(is_recorded)


def descendants(process_id=None):
    return set(psutil.Process(process_id).children(recursive=True))


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


async def kill_server():
    """Kills the one server that this process has started, and waits until it is reaped."""
    [server] = [process for process in alive(psutil.Process().children()) if "serve" in process.cmdline()]
    server.kill()
    await until(lambda: not server.is_running())


@contextmanager
def program(text, *arguments, **options):
    """A Python program that can import the SDK."""
    environment = {**os.environ, "PYTHONPATH": str(SOURCE)}
    command = [sys.executable, "-u", "-c", text, *map(str, arguments)]
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=environment, **options) as process:
        try:
            yield process
        finally:
            process.kill()

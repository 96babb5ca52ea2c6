"""Cancellation, a server's death, and that no process is left."""

import asyncio
import os
import signal

import pytest
from support import (
    NOTE,
    RULES,
    SKILLS,
    alive,
    chore,
    codes,
    descendants,
    kill_server,
    program,
    raises,
    until,
    until_recorded,
)

import toolpen

SLEEPER = f"""
import sys, toolpen
with toolpen.sync.open(*sys.argv[1:3]) as pen:
    run = pen.run(sys.argv[3], id=sys.argv[4])
    try:
        run.call(*{chore("--sleep")})
    except KeyboardInterrupt:
        print(run.call("files_write", {NOTE}).outcome)
        input()
"""


@pytest.fixture
def compiling(tmp_path, monkeypatch):
    """Makes `pin --skills` wait for ever for its compiler, and returns whether that has begun."""
    compiler = tmp_path / "bin/componentize-py"
    compiler.parent.mkdir()
    compiler.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && exec echo componentize-py 0.25.1\ntouch "{tmp_path}/begun"\nexec sleep 600\n'
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("PATH", str(compiler.parent), prepend=os.pathsep)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return (tmp_path / "begun").exists


async def sleeping(pen, run):
    """Starts a call, and returns its task once the server is running it."""
    task = asyncio.create_task(run.call(*chore("--sleep")))
    await until_recorded(pen, run.id, ["unfinished"])
    return task


async def test_a_cancelled_call_is_cancelled_at_the_server(pen, run):
    (await sleeping(pen, run)).cancel()
    await until_recorded(pen, run.id, ["cancelled"])
    assert (await run.call("files_write", NOTE)).outcome == "landed"


async def test_a_call_dies_with_its_server_and_the_run_goes_on(pen, run):
    call = await sleeping(pen, run)
    await kill_server()
    with raises("server_failed"):
        await call
    await run.call("files_write", NOTE)
    assert await codes(pen, run.id) == ["unfinished", "landed"]


async def test_an_idle_servers_death_costs_no_call(pen, run):
    await kill_server()
    # This gives the event loop its turns to see the end of the server's output.
    await pen.command("list")
    listings = await asyncio.gather(run.tools(), run.tools())
    assert listings[0] == listings[1] != []
    assert len(descendants()) == 1


async def test_a_pin_replaces_the_server_once_its_calls_have_ended(pen, home):
    asked, answer = asyncio.Event(), asyncio.Future()
    run = pen.run(home, approve=lambda _: asked.set() or answer)
    [old] = descendants()
    call = asyncio.create_task(run.call("files_write", RULES))
    await asked.wait()
    await pen.pin_sample("files")
    await run.call("files_write", NOTE)
    assert len(descendants()) == 2
    answer.set_result(True)
    assert (await call).outcome == "landed"
    await until(lambda: not alive([old]))


async def test_a_question_dies_with_its_server(pen, home):
    asked = asyncio.Event()
    run = pen.run(home, approve=lambda _: asked.set() or asyncio.Event().wait())
    call = asyncio.create_task(run.call("files_write", RULES))
    await asked.wait()
    await kill_server()
    with raises("server_failed"):
        await asyncio.wait_for(call, 60)


async def test_an_exception_leaves_unwrapped_and_ends_calls_and_server(place, home):
    with pytest.raises(KeyError):
        async with toolpen.open(place.folder, place.workspaces) as pen:
            call = await sleeping(pen, pen.run(home))
            raise KeyError
    assert not descendants()
    with raises("closed"):
        await call


async def test_a_silent_program_is_given_up(place, tmp_path):
    silent = tmp_path / "silent"
    silent.write_text('#!/bin/sh\n[ "$1" = --json ] && exec sleep 600\nwhile read -r _; do :; done\n')
    silent.chmod(0o755)
    for folder in place.folder, tmp_path / "new":
        with raises("timeout"):
            await toolpen.open(folder, binary=silent, timeout=0.1)
        assert not descendants()


@pytest.mark.parametrize("ending", ["cancel", "close"])
async def test_an_ended_pin_leaves_no_compiler(tmp_path, compiling, ending):
    async with toolpen.open(tmp_path / "ops", tmp_path / "users") as pen:
        server = descendants()
        pin = asyncio.create_task(pen.pin_skills("office", SKILLS))
        await until(compiling)
        started = descendants() - server
        if ending == "cancel":
            pin.cancel()
            await asyncio.wait([pin])
            assert pin.cancelled()
        else:
            await pen.close()
            with raises("closed"):
                await pin
        await until(lambda: not alive(started))


async def test_a_killed_program_leaves_no_pin_or_server(tmp_path, compiling):
    text = "import sys, toolpen; toolpen.sync.open('ops', 'users').pin_skills('office', sys.argv[1])"
    with program(text, SKILLS, cwd=tmp_path) as process:
        await until(compiling)
        started = descendants(process.pid)
    assert len(started) >= 3
    await until(lambda: not alive(started))


async def test_a_killed_program_leaves_no_busy_server(pen, place, home):
    with program(SLEEPER, place.folder, place.workspaces, home, home.name) as process:
        await until_recorded(pen, home.name, ["unfinished"])
        [server] = descendants(process.pid)
    await until(lambda: not alive([server]))
    assert await codes(pen, home.name) == ["cancelled"]


async def test_ctrl_c_cancels_a_blocking_call(pen, place, home):
    # A job in the background would inherit that the signal is ignored.
    text = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + SLEEPER
    with program(text, place.folder, place.workspaces, home, home.name, start_new_session=True) as process:
        await until_recorded(pen, home.name, ["unfinished"])
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "landed\n"
        await until_recorded(pen, home.name, ["cancelled", "landed"])
        process.communicate("\n")
        assert process.returncode == 0

"""Reaching a server over HTTP."""

import asyncio
import os
import re
from contextlib import contextmanager
from subprocess import PIPE, Popen

import pytest
from support import NOTE, RULES, chore, raises, until_recorded

import toolpen


@contextmanager
def serving(place, address="127.0.0.1:0"):
    command = [toolpen.find_binary(), "--dir", place.folder, "serve", "--http", address]
    with Popen(command, stderr=PIPE, text=True) as server:
        try:
            found = (re.search(r"http://(127\.0\.0\.1:\d+)/mcp", line) for line in server.stderr)
            server.url, server.address = next(filter(None, found)).group(0, 1)
            yield server
        finally:
            server.kill()


@pytest.fixture
def server(place):
    with serving(place) as server:
        yield server


@pytest.fixture
def token(place, home):
    (home / "ann").mkdir(parents=True)
    with toolpen.sync.open(place.folder) as pen:
        return pen.command("token", "create", "app", f"--mount=workspace={home}")["token"]


async def test_without_the_folder_a_pen_can_only_list_and_call(server, token, home):
    async with toolpen.connect(server.url, token) as remote:
        run = remote.run("ann", approve=lambda _: True)
        assert "files_write" in [tool.name for tool in await run.tools()]
        await run.call("files_write", RULES)
        assert os.listdir(home / "ann") == ["CLAUDE.md"]
        for attempt in run.show, run.undo, run.reject, lambda: remote.pin_sample("files"):
            with raises("no_folder"):
                await attempt()
        for missing in "", None:
            with raises("bad_mount"):
                remote.run(missing)
        assert "ann" in (await remote.run().call("files_list", {"path": "."})).text
        with raises("bad_mount"):
            await remote.run("missing").call("files_write", NOTE)


def test_with_the_folder_it_can_undo(server, token, place, home):
    with toolpen.sync.connect(server.url, token, place.folder) as remote:
        run = remote.run("ann")
        run.call("files_write", NOTE)
        assert run.show()["client"] == "app"
        run.undo()
    assert os.listdir(home / "ann") == []


async def test_a_bad_token_is_named_and_not_quoted(server, token):
    for bad in "wrong", token + "\n", None:
        with raises("unauthorized") as caught:
            await toolpen.connect(server.url, bad)
        assert token not in str(caught.value)


def test_a_bad_url_is_not_a_dead_server():
    for bad in "not a URL", "http://localhost:port", None:
        with raises("usage"):
            toolpen.connect(bad, "token")


async def test_arguments_that_the_server_cannot_read_end_only_their_call(server, token):
    async with toolpen.connect(server.url, token) as remote:
        for path in 10**400, "x" * 2**26:
            with raises("bad_arguments"):
                await remote.run("ann").call("files_read", {"path": path})


async def test_a_result_can_have_8_megabytes(server, token):
    async with toolpen.connect(server.url, token) as remote:
        call = await remote.run("ann").call(*chore("--print", "8000000"))
    assert len(call.structured["stdout"]) == 8_000_001


async def test_a_run_outlives_a_cancellation_and_a_restart(server, token, place):
    async with toolpen.connect(server.url, token, place.folder) as remote:
        run = remote.run("ann")
        call = asyncio.create_task(run.call(*chore("--sleep")))
        await until_recorded(remote, run.id, ["unfinished"])
        call.cancel()
        await until_recorded(remote, run.id, ["cancelled"])

        call = asyncio.create_task(run.call(*chore("--sleep")))
        await until_recorded(remote, run.id, ["cancelled", "unfinished"])
        server.kill()
        server.wait()
        with raises("server_failed"):
            await call
        with raises("server_failed"):
            await run.tools()
        with serving(place, server.address):
            await run.call("files_write", NOTE)
        await until_recorded(remote, run.id, ["cancelled", "unfinished", "landed"])

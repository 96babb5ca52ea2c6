"""Calls, workspaces, and the decisions on a run."""

import asyncio
import os
import re
import shutil
from functools import partial
from pathlib import Path

import pytest
from support import NOTE, PATIENCE_SECONDS, REPOSITORY, RULES, chore, codes, program, raises, until

import toolpen


def test_the_manuals_first_program_works_twice(tmp_path):
    text = re.search(r"```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL)[1]
    shutil.copytree(REPOSITORY / "sample-tools/skills", tmp_path / "skills")
    messy = "item\npear\n apple\npear\n"
    for _ in range(2):
        for user in "ann", "bob":
            (tmp_path / "users" / user).mkdir(parents=True, exist_ok=True)
            (tmp_path / "users" / user / "stock.csv").write_text(messy)
        with program(text, cwd=tmp_path) as process:
            assert process.wait() == 0
        assert (tmp_path / "users/ann/stock.csv").read_text() == "item\napple\npear\n"
        assert (tmp_path / "users/bob/stock.csv").read_text() == messy


async def test_a_call_has_its_record_and_result(pen, run):
    call = await run.call(*chore("--print", "2"))
    assert (call.outcome, call.structured) == ("ok", {"exit_code": 0, "stdout": "xx\n", "stderr": ""})
    assert "xx" in call.text
    record = await pen.command("show", call.id)
    assert (record["run"], record["client"]) == (run.id, "python")


async def test_errors_carry_their_code_and_call(run):
    with raises("tool_error") as caught:
        await run.call("files_read", {"path": "missing.txt"})
    assert caught.value.call.outcome == "failed"
    assert caught.value.message == caught.value.call.text
    with raises("bad_arguments"):
        await run.call("files_read", {"path": 7})
    with raises("unknown_tool"):
        await run.call("approve")


async def test_arguments_that_cannot_be_sent_end_only_their_call(run):
    deep = []
    for _ in range(200):
        deep = [deep]
    for arguments in {"path": "\ud800"}, {"path": object()}, {"path": float("nan")}, {"path": deep}, ["path"]:
        with raises("bad_arguments"):
            await run.call("files_read", arguments)
    assert (await run.call("files_write", NOTE)).outcome == "landed"


@pytest.mark.parametrize("kind", ["long", "number", "key"])
async def test_arguments_that_the_server_cannot_read_are_refused(run, kind):
    arguments = {"path": "x" * 2**26} if kind == "long" else {"path": 10**400} if kind == "number" else {1: "a"}
    with raises("bad_arguments"):
        await asyncio.wait_for(run.call("files_read", arguments), PATIENCE_SECONDS)


async def test_runs_see_only_their_workspaces(pen, home):
    ann, bob = pen.run(f"{home.name}/ann"), pen.run(home / "bob")
    await ann.call("files_write", NOTE)
    assert (home / "ann/note.txt").read_text() == "Hello\n"
    with raises("tool_error"):
        await bob.call("files_read", {"path": "note.txt"})


async def test_no_workspace_is_everything_or_outside(pen, place, home, tmp_path):
    home.mkdir()
    (home / "out").symlink_to(tmp_path)
    (home / "all").symlink_to(place.workspaces)
    (home / "file").touch()
    for workspace in "", "./", Path(""), place.workspaces, home / "../bob", "../new", tmp_path / "new", "a\0":
        with raises("bad_mount"):
            pen.run(workspace)
    for name in "out/new", "all", "file":
        with raises("bad_mount"):
            pen.run(home / name)
    assert os.listdir(tmp_path) == []


async def test_a_missing_workspace_is_not_everything(pen, place, run, home):
    for given in (), (None,), (7,), (".",):
        with raises("bad_mount"):
            pen.run(*given)
    await run.call("files_write", NOTE)
    note = {"path": f"{home.name}/note.txt"}
    assert "Hello" in (await pen.run(toolpen.ALL).call("files_read", note)).text
    async with toolpen.open(place.folder) as plain:
        assert "Hello" in (await plain.run().call("files_read", note)).text
        with raises("bad_mount"):
            plain.run(None)


async def test_no_folder_is_made_in_another_workspace_through_a_symlink(pen, home):
    (home / "ann").mkdir(parents=True)
    (home / "eve").symlink_to("ann")
    with raises("bad_mount"):
        pen.run(home / "eve/made")
    assert os.listdir(home / "ann") == []


async def test_an_id_does_not_reach_the_decisions_on_anothers_run(pen, place, run, home, tmp_path):
    await run.call("files_write", NOTE)
    with raises("staged"):
        await run.call("files_write", RULES)
    review = await run.show()
    async with (
        toolpen.open(place.folder, place.workspaces, client="stranger") as stranger,
        toolpen.open(place.folder, tmp_path / "users") as tenant,
    ):
        for other, workspace in (pen, home / "bob"), (stranger, home), (tenant, home.name):
            borrowed = other.run(workspace, id=run.id)
            for attempt in borrowed.show, borrowed.undo, borrowed.reject, partial(borrowed.approve, review):
                with raises("run_taken"):
                    await attempt()
    assert await pen.run(home, id=run.id).show() == review


async def test_an_id_continues_its_run_in_another_server(place, run, home):
    await run.call("files_write", NOTE)
    async with toolpen.open(place.folder, place.workspaces) as other:
        again = other.run(home, id=run.id)
        await again.call("files_write", {**NOTE, "path": "more.txt"})
        with raises("run_taken"):
            await other.run(home / "other", id=run.id).call("files_write", NOTE)
        with raises("bad_run"):
            await other.run(home, id="").tools()
        await again.undo()
    assert os.listdir(home) == ["other"]


async def test_an_undo_names_its_obstacles_and_can_merge(run, home):
    (home / "list.txt").write_text("a\nb\nc\n")
    await run.call("files_edit", {"path": "list.txt", "old_text": "a", "new_text": "A"})
    (home / "list.txt").write_text("A\nb\nC\n")
    with raises("conflict") as caught:
        await run.undo()
    assert [obstacle["can_merge"] for obstacle in caught.value.details["obstacles"]] == [True]
    await run.undo(merge=True)
    assert (home / "list.txt").read_text() == "a\nb\nC\n"


async def test_approve_lands_only_what_was_shown(tmp_path):
    async with toolpen.open(tmp_path / "ops", tmp_path / "users") as pen:
        assert (await pen.pin_sample("files", effects="draft"))["effects"] == "draft"
        run = pen.run("ann")
        await run.call("files_list", {"path": "."})
        empty = await run.show()
        assert (await run.call("files_write", NOTE)).outcome == "drafted"
        review = await run.show()
        assert "+Hello" in review["waiting"]["diff"]
        await run.call("files_write", {**NOTE, "path": "later.txt"})
        for unfit in empty, None:
            with raises("usage") as caught:
                await run.approve(unfit)
            assert "no changes" in caught.value.message
        assert (await run.approve(review))["waiting"] == 1
        await run.reject()
        assert (await run.show())["waiting"] is None
    assert os.listdir(tmp_path / "users/ann") == ["note.txt"]


async def test_each_run_is_asked_about_its_own_calls(pen, home):
    asked = {}

    async def both_are_asked(approval):
        asked[approval.run] = approval
        if len(asked) == 2:
            both.set()
        await both.wait()

    async def yes(approval):
        await both_are_asked(approval)
        return True

    async def no(approval):
        await both_are_asked(approval)
        return False

    both = asyncio.Event()
    ann, bob = pen.run(home / "ann", approve=yes), pen.run(home / "bob", approve=no)
    calls = (run.call("files_write", RULES) for run in (ann, bob))
    landed, rejected = await asyncio.gather(*calls, return_exceptions=True)
    assert (landed.outcome, rejected.code) == ("landed", "rejected")
    assert (os.listdir(home / "ann"), os.listdir(home / "bob")) == (["CLAUDE.md"], [])
    approval = asked[ann.id]
    assert (approval.id, approval.tool, approval.arguments) == (landed.id, "files_write", RULES)
    assert "+Be brief." in approval.diff and "CLAUDE.md" in approval.message


async def test_anything_but_a_bool_leaves_the_call_staged(pen, home, monkeypatch):
    monkeypatch.setattr("toolpen._toolbox.APPROVAL_SECONDS", 0.01)
    for approve in None, lambda _: "no", lambda _: 1, lambda _: None, lambda _: 1 / 0, lambda _: asyncio.Event().wait():
        run = pen.run(home, approve=approve)
        with raises("staged") as caught:
            await run.call("files_write", RULES)
        assert (await pen.command("show", caught.value.call.id))["fate"] == "pending"
    assert os.listdir(home) == []
    await run.approve(await run.show())
    assert os.listdir(home) == ["CLAUDE.md"]


async def test_cancelling_a_call_cancels_its_question(pen, home):
    asked, answer = asyncio.Event(), asyncio.Future()
    run = pen.run(home, approve=lambda _: asked.set() or answer)
    call = asyncio.create_task(run.call("files_write", RULES))
    await asked.wait()
    call.cancel()
    await until(answer.cancelled)
    assert await codes(pen, run.id) == ["staged"]


async def test_a_result_can_have_8_megabytes(run):
    assert len((await run.call(*chore("--print", "8000000"))).structured["stdout"]) == 8_000_001

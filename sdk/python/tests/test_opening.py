"""Opening a folder, finding the binary, and what goes on a command line."""

import os
import re
import shutil
import subprocess
import sys

import pytest
import tomllib
from support import NOTE, SKILLS, SOURCE, raises

import toolpen


async def test_a_folder_that_came_from_elsewhere_is_not_adopted(place, tmp_path):
    clone = shutil.copytree(place.folder, tmp_path / "clone")
    async with toolpen.open(clone, tmp_path / "users", state=tmp_path / "state") as pen:
        with raises("not_adopted"):
            await pen.pin_sample("files")
    (clone / "toolpen.toml").unlink()
    with raises("server_failed") as caught:
        await toolpen.open(clone, state=tmp_path / "state")
    assert "holds no toolpen.toml" in caught.value.message


async def test_values_that_begin_with_a_dash_stay_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SKILLS, "-skills", ignore=shutil.ignore_patterns("scripts"))
    async with toolpen.open("-ops", "-users", state="-state") as pen:
        assert (await pen.pin_skills("guides", "-skills"))["pinned"]
        with raises("usage") as caught:
            await pen.pin_skills("guides", "-skills", accept="--help")
        assert "invalid value '--help'" in caught.value.message
        with raises("unknown_run"):
            await pen.run("-ann", id="--help").show()
        assert [tool.name for tool in await pen.run("-ann").tools()] == ["guides_read_skill"]
    assert sorted(os.listdir()) == ["-ops", "-skills", "-state", "-users"]


async def test_the_web_sample_takes_sites(tmp_path):
    async with toolpen.open(tmp_path / "ops", tmp_path / "users") as pen:
        pinned = await pen.pin_sample("web", sites=["https://a.example", "https://b.example"])
    assert [len(sites) for sites in pinned["sites"].values()] == [2]


async def test_a_sample_can_have_another_folder(tmp_path):
    (tmp_path / "notes").mkdir()
    async with toolpen.open(tmp_path / "ops") as pen:
        await pen.pin_sample("files", target=tmp_path / "notes", effects="auto")
        await pen.run().call("files_write", NOTE)
    assert os.listdir(tmp_path / "notes") == ["note.txt"]


async def test_an_empty_path_is_not_the_current_folder(pen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for option in "folder", "workspaces", "state":
        with raises("usage"):
            toolpen.open(**{"folder": "ops", option: ""})
    with raises("usage"):
        await pen.pin_skills("empty", "")


def test_the_extra_for_scripts_brings_what_toolpen_runs():
    extras = tomllib.loads((SOURCE.parent / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {re.match(r"[\w-]+", requirement)[0] for requirement in extras["scripts"]} == {"componentize-py", "pip"}


async def test_a_closed_pen_starts_nothing(pen, run):
    await pen.close()
    with raises("closed"):
        await run.tools()
    with raises("closed"):
        await run.show()


def test_a_named_binary_must_exist(tmp_path, monkeypatch):
    with raises("not_installed"):
        toolpen.open(tmp_path, binary=tmp_path / "missing")
    monkeypatch.delenv("TOOLPEN_BINARY")
    with raises("not_installed"):
        toolpen.open(tmp_path)


@pytest.mark.parametrize(
    ("site", "recorded"),
    [("lib/python3/site-packages", "../../../bin/toolpen"), (".", "../../bin/toolpen")],
    ids=["venv or --user", "--target"],
)
def test_the_module_runs_the_binary_that_was_installed_with_it(tmp_path, monkeypatch, site, recorded):
    site = tmp_path / site
    shutil.copytree(SOURCE / "toolpen", site / "toolpen")
    (site / "toolpen-1.dist-info").mkdir()
    (site / "toolpen-1.dist-info/RECORD").write_text(f"{recorded},,\n")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/toolpen").symlink_to(os.environ["TOOLPEN_BINARY"])
    monkeypatch.delenv("TOOLPEN_BINARY")
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert subprocess.check_output([sys.executable, "-m", "toolpen", "--version"]).startswith(b"toolpen ")


def test_no_framework_is_imported_unasked():
    text = "import sys, toolpen; print({'agents', 'agent_framework', 'langchain_core', 'pydantic_ai'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", text], cwd=SOURCE) == b"set()\n"

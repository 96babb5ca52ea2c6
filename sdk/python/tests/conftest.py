"""One operator's folder for all tests, with `files` and the skills `office`, and a workspace for each test."""

import os
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import SKILLS, descendants

import toolpen

os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false", OTEL_SDK_DISABLED="true")


@dataclass
class Place:
    folder: Path
    workspaces: Path


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    root = tmp_path_factory.mktemp("shared")
    with toolpen.sync.open(root / "ops", root / "users", state=root / "state") as pen:
        pen.pin_sample("files", effects="auto")
        pen.pin_skills("office", SKILLS, effects="auto")
    return root


@pytest.fixture
def place(shared, monkeypatch):
    monkeypatch.setenv("TOOLPEN_STATE", str(shared / "state"))
    return Place(shared / "ops", shared / "users")


@pytest.fixture(autouse=True)
def own_state_and_no_leftovers(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLPEN_STATE", str(tmp_path / "state"))
    yield
    assert not descendants()


@pytest.fixture
async def pen(place):
    async with toolpen.open(place.folder, place.workspaces) as pen:
        yield pen


@pytest.fixture
def home(place):
    """A workspace that does not exist yet."""
    return place.workspaces / uuid.uuid4().hex


@pytest.fixture
def run(pen, home):
    return pen.run(home)

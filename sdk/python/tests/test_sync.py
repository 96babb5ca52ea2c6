"""The blocking API."""

import os
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from support import PATIENCE_SECONDS, RULES, raises

import toolpen


def test_it_has_the_async_apis_methods():
    for name in "Pen", "Run":
        blocking, awaited = (vars(getattr(module, name)) for module in (toolpen.sync, toolpen))
        assert {key for key in blocking if key[0] != "_"} == {key for key in awaited if key[0] != "_"}


def test_a_missing_workspace_is_not_everything(place):
    with toolpen.sync.open(place.folder, place.workspaces) as pen, raises("bad_mount"):
        pen.run()
    with toolpen.sync.open(place.folder) as pen:
        assert pen.run().tools()
        with raises("bad_mount"):
            pen.run(None)


def test_threads_share_a_pen_and_their_callbacks_may_block(place, home):
    names = ["ann", "bob", "cat", "dan"]
    all_are_asked = Barrier(len(names), timeout=PATIENCE_SECONDS)

    def converse(name):
        run = pen.run(home / name, approve=lambda _: all_are_asked.wait() >= 0)
        run.call("files_write", RULES)
        return run

    with toolpen.sync.open(place.folder, place.workspaces) as pen, ThreadPoolExecutor(len(names)) as pool:
        ann, *_ = pool.map(converse, names)
        assert "+Be brief." in ann.show()["diff"]
        ann.undo()
    assert [len(os.listdir(home / name)) for name in names] == [0, 1, 1, 1]
    with raises("closed"):
        ann.tools()

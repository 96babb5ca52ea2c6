"""A run's tools and scripts in the real frameworks."""

import asyncio
import os

import pydantic_ai
import pytest
import scripted
from support import NOTE, REPOSITORY, RULES, chore, codes, kill_server, raises, until_recorded

import toolpen
from toolpen._operator import Operator

each_with_tools = pytest.mark.parametrize(("give", "drive"), scripted.TOOLS.values(), ids=scripted.TOOLS)
each_with_scripts = pytest.mark.parametrize(("give", "drive"), scripted.SCRIPTS.values(), ids=scripted.SCRIPTS)


@each_with_tools
async def test_the_model_reads_tools_results_errors_and_images(pen, run, home, give, drive):
    image = REPOSITORY.joinpath("docs/console-tool.png").read_bytes()
    (home / "page.png").write_bytes(image)
    missing = [("files_read", {"path": f"missing-{number}.txt"}) for number in range(4)]
    calls = [("files_write", NOTE), *missing, ("files_write", RULES), ("files_read", {"path": "page.png"})]
    seen = await drive(await give(run), calls)
    assert seen.tools == {tool.name: (tool.description, tool.input_schema) for tool in await run.tools()}
    assert "missing-3.txt" in seen.texts[4]
    assert "approv" in seen.texts[5]
    assert seen.images == [("image/png", image)]
    assert await codes(pen, run.id) == ["landed", *["tool_error"] * 4, "staged", "ok"]


@each_with_tools
async def test_every_argument_is_only_the_tools(pen, run, home, give, drive):
    extras = [{"_meta": {"toolpen/run": {"id": "other"}}}, {"config": 1}, {"run_manager": 1}, {"self": 1}]
    await drive(await give(run), [("files_write", {**NOTE, **extra}) for extra in extras])
    assert await codes(pen, run.id) == ["bad_arguments"] * len(extras)
    assert os.listdir(home) == []


async def test_openai_agents_reads_of_arguments_that_are_no_object(run):
    tools = await toolpen.openai_agents.tools(run)
    seen = await scripted.with_openai_agents(tools, [("files_read", "{"), ("files_read", "[]")])
    assert "not JSON" in seen.texts[0] and "JSON object" in seen.texts[1]


async def test_a_tool_that_is_gone_is_an_answer(run):
    [tool, *_] = await run.tools()
    gone = toolpen.langchain._Tool(run._toolbox, tool.model_copy(update={"name": "gone"}))
    message = await gone.ainvoke({"type": "tool_call", "name": "gone", "args": {}, "id": "1"})
    assert message.status == "error" and "gone" in message.text


@each_with_scripts
async def test_a_script_runs_in_the_sandbox(pen, run, home, give, drive):
    named = {"save": "out.txt", "tag": ["a", 2], "print": 3, "fail": False, "sleep": None}
    texts = await drive(give(run, "office"), [*[{"fail": True, "print": count} for count in range(4)], named])
    assert "the chore went wrong" in texts[3] and "xxx" in texts[4]
    assert (home / "out.txt").read_text() == "wasi --save out.txt --tag a --tag 2 --print 3"
    await run.undo()
    assert os.listdir(home) == []


async def test_pydantic_ai_skills_is_told_how_to_give_positional_arguments(run, home):
    executor = toolpen.pydantic_ai_skills.script_executor(run, "office")
    calls = [{"fail": True}, {"save": "many.txt", "_": ["a b", 2]}, {"save": "one.txt", "_": "a"}]
    texts = await scripted.with_pydantic_ai_skills(executor, calls)
    assert "under the key `_`" in texts[0]
    assert (home / "many.txt").read_text() == "wasi a b 2 --save many.txt"
    assert (home / "one.txt").read_text() == "wasi a --save one.txt"


async def test_agent_framework_passes_a_list_on(run, home):
    await scripted.with_agent_framework(toolpen.agent_framework.script_runner(run, "office"), [["--save=out.txt"]])
    assert (home / "out.txt").read_text() == "wasi --save=out.txt"


@each_with_tools
async def test_a_dead_server_ends_an_agent(pen, run, give, drive):
    assert await code_when_killed(pen, run, drive(await give(run), [chore("--sleep")])) == "server_failed"


@each_with_scripts
async def test_a_dead_server_ends_an_agent_with_skills(pen, run, give, drive):
    assert await code_when_killed(pen, run, drive(give(run, "office"), [{"sleep": True}])) == "server_failed"


async def code_when_killed(pen, run, agent):
    ended = asyncio.gather(agent, return_exceptions=True)
    await until_recorded(pen, run.id, ["unfinished"])
    await kill_server()
    [error] = await ended
    return (error if isinstance(error, toolpen.ToolpenError) else error.__cause__).code


async def test_a_cancelled_agent_cancels_its_call(pen, home):
    for give, drive in scripted.TOOLS.values():
        run = pen.run(home)
        agent = asyncio.create_task(drive(await give(run), [chore("--sleep")]))
        await until_recorded(pen, run.id, ["unfinished"])
        agent.cancel()
        await until_recorded(pen, run.id, ["cancelled"])


def test_a_blocking_run_serves_each_framework(place, home):
    def write(name):
        return [("files_write", {**NOTE, "path": name})]

    with toolpen.sync.open(place.folder, place.workspaces) as pen:
        run, seen = pen.run(home), scripted.Seen()
        agent = pydantic_ai.Agent(scripted.pydantic_ai_model(write("a"), seen))
        agent.run_sync("Go.", toolsets=[toolpen.pydantic_ai.toolset(run)])
        asyncio.run(scripted.with_openai_agents(toolpen.openai_agents.tools(run), write("b")))
        scripted.langchain_agent(toolpen.langchain.tools(run), write("c"), seen).invoke({"messages": "Go."})
    assert sorted(os.listdir(home)) == ["a", "b", "c"]


async def test_blocking_on_the_pens_own_loop_is_refused(run):
    [tool, *_] = await toolpen.langchain.tools(run)
    with raises("usage"):
        tool.invoke({})


async def test_no_attribute_leads_to_the_operator(pen, home):
    class App:
        def __init__(self):
            self.pen = pen

        def __call__(self, approval):
            return False

    run = pen.run(home, approve=App())
    given = [await give(run) for give, _ in scripted.TOOLS.values()]
    given += [give(run, "office") for give, _ in scripted.SCRIPTS.values()]
    assert not {toolpen.Pen, toolpen.Run, Operator, App} & kinds_within(given)
    assert Operator in kinds_within(run)


def kinds_within(start):
    """The types of all that attributes, items and bound methods lead to."""
    found, waiting = {}, [start]
    while waiting:
        value = waiting.pop()
        if id(value) in found or isinstance(value, type):
            continue
        found[id(value)] = value
        waiting += [getattr(value, name, None) for name in ("__dict__", "__self__", "__pydantic_private__")]
        if isinstance(value, dict | list | tuple):
            waiting += value.values() if isinstance(value, dict) else value
    return {type(value) for value in found.values()}

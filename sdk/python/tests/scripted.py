"""Each framework's real agent loop, with a model that makes the given calls and then stops."""

import json
from base64 import b64decode
from dataclasses import dataclass, field

import agent_framework
import agents
import agents.testing
import pydantic_ai
import pydantic_ai_skills
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic_ai.models.function import FunctionModel
from support import SKILLS

import toolpen.agent_framework
import toolpen.langchain
import toolpen.openai_agents
import toolpen.pydantic_ai
import toolpen.pydantic_ai_skills


@dataclass
class Seen:
    """What the model was given: each tool's description and schema, each call's text, and the images."""

    tools: dict = field(default_factory=dict)
    texts: list = field(default_factory=list)
    images: list = field(default_factory=list)


def pydantic_ai_model(calls, seen):
    turns = iter([*(pydantic_ai.ToolCallPart(*call) for call in calls), pydantic_ai.TextPart("Done.")])

    def reply(messages, info):
        seen.tools = {tool.name: (tool.description, tool.parameters_json_schema) for tool in info.function_tools}
        for part in messages[-1].parts:
            if isinstance(part, pydantic_ai.ToolReturnPart):
                seen.texts.append(part.model_response_str())
                seen.images += [(file.media_type, file.data) for file in part.files]
        return pydantic_ai.ModelResponse([next(turns)])

    return FunctionModel(reply)


async def with_pydantic_ai(toolset, calls):
    seen = Seen()
    await pydantic_ai.Agent(pydantic_ai_model(calls, seen), toolsets=[toolset]).run("Go.")
    return seen


async def with_openai_agents(tools, calls):
    turns = [[agents.testing.function_call(*call, call_id=str(index))] for index, call in enumerate(calls)]
    model = agents.testing.ScriptedModel([*turns, [agents.testing.assistant_message("Done.")]])
    await agents.Runner.run(agents.Agent(name="test", model=model, tools=tools), "Go.", max_turns=20)
    seen = Seen({tool.name: (tool.description, tool.params_json_schema) for tool in model.calls[0].tools})
    for output in (item["output"] for item in model.calls[-1].input if "output" in item):
        seen.texts.append(output if isinstance(output, str) else output[0]["text"])
        if not isinstance(output, str):
            media_type, data = output[1]["image_url"].removeprefix("data:").split(";base64,")
            seen.images.append((media_type, b64decode(data)))
    return seen


def langchain_agent(tools, calls, seen):
    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            shapes = [convert_to_openai_tool(tool)["function"] for tool in tools]
            seen.tools = {shape["name"]: (shape["description"], shape["parameters"]) for shape in shapes}
            return self

    turns = [
        AIMessage("", tool_calls=[{"name": name, "args": args, "id": str(index)}])
        for index, (name, args) in enumerate(calls)
    ]
    return create_agent(Model(messages=iter([*turns, "Done."])), tools)


async def with_langchain(tools, calls):
    seen = Seen()
    for message in (await langchain_agent(tools, calls, seen).ainvoke({"messages": "Go."}))["messages"]:
        if isinstance(message, ToolMessage):
            seen.texts.append(message.text)
            images = (block for block in message.content_blocks if block["type"] == "image")
            seen.images += [(image["mime_type"], b64decode(image["base64"])) for image in images]
    return seen


async def with_pydantic_ai_skills(executor, all_args):
    seen = Seen()
    calls = [("load_capability", {"id": "chores"}), *(script_call(args) for args in all_args)]
    skills = pydantic_ai_skills.SkillsCapability(SKILLS, script_executor=executor)
    await pydantic_ai.Agent(pydantic_ai_model(calls, seen), capabilities=[skills]).run("Go.")
    return seen.texts[-len(all_args) :]


async def with_agent_framework(runner, all_args):
    Content = agent_framework.Content
    calls = [
        Content.from_function_call(call_id=str(index), name=name, arguments=json.dumps(arguments))
        for index, (name, arguments) in enumerate(map(script_call, all_args))
    ]
    turns = iter([*calls, Content.from_text("Done.")])
    texts = []

    class Client(agent_framework.FunctionInvocationLayer, agent_framework.BaseChatClient):
        async def _inner_get_response(self, *, messages, **options):
            texts.extend(content.result for content in messages[-1].contents if content.type == "function_result")
            return agent_framework.ChatResponse(messages=[agent_framework.Message("assistant", [next(turns)])])

    skills = agent_framework.SkillsProvider.from_paths(
        SKILLS, script_runner=runner, disable_run_skill_script_approval=True
    )
    await agent_framework.Agent(Client(), context_providers=[skills]).run("Go.")
    return texts


def script_call(args):
    return "run_skill_script", {"skill_name": "chores", "script_name": "scripts/chore.py", "args": args}


async def pydantic_ai_toolset(run):
    return toolpen.pydantic_ai.toolset(run)


# For each framework: what gives it a run, and what drives its agent with that.
TOOLS = {
    "pydantic-ai": (pydantic_ai_toolset, with_pydantic_ai),
    "openai-agents": (toolpen.openai_agents.tools, with_openai_agents),
    "langchain": (toolpen.langchain.tools, with_langchain),
}
SCRIPTS = {
    "agent-framework": (toolpen.agent_framework.script_runner, with_agent_framework),
    "pydantic-ai-skills": (toolpen.pydantic_ai_skills.script_executor, with_pydantic_ai_skills),
}

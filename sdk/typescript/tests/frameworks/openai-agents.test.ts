// The OpenAI Agents SDK's loop, with a scripted model.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Agent, Runner, type Tool } from "@openai/agents";
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents/testing";
import type { JsonObject } from "toolpen";
import { toolsOf } from "toolpen/openai-agents";
import { testFramework } from "./suite.js";

async function converse(tools: Tool[], name: string, args: JsonObject | string, signal?: AbortSignal) {
  const model = new ScriptedModel([[functionCall(name, args, { callId: "1" })], [assistantMessage("Done.")]]);
  const agent = new Agent({ name: "clerk", model, tools });
  assert.equal((await new Runner({ tracingDisabled: true }).run(agent, "Go.", { signal })).finalOutput, "Done.");
  const last = model.lastCall?.request ?? assert.fail();
  const offered = last.tools.filter((tool) => tool.type === "function");
  return {
    tools: offered.map(({ name, description, parameters }) => ({ name, description, inputSchema: parameters })),
    result: JSON.stringify(last.input.at(-1)),
  };
}

const pen = await testFramework({ toolsOf, converse, image: /"type":"input_image","image":"data:image\/png/ });

test("arguments that are not a JSON object go back to the model", async () => {
  const tools = await toolsOf(pen.run("ann"));
  assert.match((await converse(tools, "auto_act", "{")).result, /JSON/);
  assert.match((await converse(tools, "auto_act", "[1]")).result, /JSON object/);
});

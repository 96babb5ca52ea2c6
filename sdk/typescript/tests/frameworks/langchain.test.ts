// LangChain's agent, with a scripted model.

import assert from "node:assert/strict";
import { test } from "node:test";
import { AIMessage } from "@langchain/core/messages";
import { fakeModel } from "@langchain/core/testing";
import type { StructuredTool } from "@langchain/core/tools";
import { convertToOpenAIFunction } from "@langchain/core/utils/function_calling";
import { createAgent, createMiddleware } from "langchain";
import type { JsonObject } from "toolpen";
import { toolsOf } from "toolpen/langchain";
import { SLEEPING } from "../support.js";
import { killServerDuringCall, testFramework } from "./suite.js";

/** Without a middleware around the calls, `createAgent` hands the model whatever a tool throws. */
const raise = createMiddleware({ name: "raise", wrapToolCall: (request, handler) => handler(request) });

function conversing(middleware: (typeof raise)[]) {
  return async (tools: StructuredTool[], name: string, args: JsonObject, signal?: AbortSignal) => {
    const model = fakeModel().respondWithTools([{ name, args }]).respond(new AIMessage("Done."));
    const { messages } = await createAgent({ model, tools, middleware }).invoke({ messages: "Go." }, { signal });
    assert.equal(messages.at(-1)?.text, "Done.");
    const offered = tools.map((tool) => convertToOpenAIFunction(tool));
    return {
      tools: offered.map(({ name, description, parameters }) => ({ name, description, inputSchema: parameters })),
      result: JSON.stringify(model.calls[1]?.messages.at(-1)),
    };
  };
}

const pen = await testFramework({
  toolsOf,
  converse: conversing([raise]),
  image: /"type":"image".*"mimeType":"image\/png"/,
  error: /"status":"error"/,
});

test("with no middleware, the model is told of a dead server", async () => {
  const run = pen.run("ann");
  const seen = conversing([])(await toolsOf(run), "auto_act", SLEEPING);
  await killServerDuringCall(pen, run);
  assert.match((await seen).result, /server stopped/);
});

test("a tool that is invoked with plain arguments returns its text", async () => {
  const tool = (await toolsOf(pen.run("ann"))).find(({ name }) => name === "auto_act");
  assert.match(await tool?.invoke({ steps: [["fail", "no luck"]] }), /no luck/);
});

// The Vercel AI SDK's loops, with a scripted model.

import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText, simulateReadableStream, stepCountIs, streamText } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { toolsOf } from "toolpen/ai";
import { SLEEPING } from "../support.js";
import { isServerFailure, killServerDuringCall, testFramework } from "./suite.js";

const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};
const calling = { finishReason: { unified: "tool-calls", raw: "" }, usage } as const;
const toolCall = (toolName: string, args: unknown) =>
  ({ type: "tool-call", toolCallId: "1", toolName, input: JSON.stringify(args) }) as const;

const pen = await testFramework({
  toolsOf,
  image: /"type":"file".*"mediaType":"image\/png"/,
  error: /"type":"error-text"/,
  async converse(tools, name, args, abortSignal) {
    const model = new MockLanguageModelV4({
      doGenerate: [
        { ...calling, content: [toolCall(name, args)], warnings: [] },
        { finishReason: { unified: "stop", raw: "" }, usage, content: [{ type: "text", text: "Done." }], warnings: [] },
      ],
    });
    const { text } = await generateText({ model, tools, prompt: "Go.", stopWhen: stepCountIs(2), abortSignal });
    assert.equal(text, "Done.");
    const last = model.doGenerateCalls[1] ?? assert.fail();
    const offered = (last.tools ?? []).filter((tool) => tool.type === "function");
    return {
      tools: offered.map(({ name, description, inputSchema }) => ({ name, description, inputSchema })),
      result: JSON.stringify(last.prompt.at(-1)),
    };
  },
});

test("a dead server ends a stream too", async () => {
  const chunks = [toolCall("auto_act", SLEEPING), { type: "finish", ...calling } as const];
  const model = new MockLanguageModelV4({ doStream: async () => ({ stream: simulateReadableStream({ chunks }) }) });
  const run = pen.run("ann");
  const errors: unknown[] = [];
  const onError = ({ error }: { error: unknown }) => void errors.push(error);
  const stream = streamText({ model, tools: await toolsOf(run), prompt: "Go.", stopWhen: stepCountIs(2), onError });
  const ended = stream.consumeStream({ onError: (error) => onError({ error }) });
  await killServerDuringCall(pen, run);
  await ended;
  assert.ok(errors.some(isServerFailure));
  assert.equal(model.doStreamCalls.length, 1);
});

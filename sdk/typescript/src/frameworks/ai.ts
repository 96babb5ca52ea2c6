// Gives a run's tools to the Vercel AI SDK.

import { dynamicTool, type JSONSchema7, jsonSchema, type Tool } from "ai";
import type { Run } from "../run.js";
import { errorReply, type ModelTool, modelTools, plainText, type Reply } from "./model.js";

/** The run's tools, for `tools` in `generateText`, `streamText` or an agent. */
export async function toolsOf(run: Run): Promise<Record<string, Tool>> {
  return Object.fromEntries((await modelTools(run)).map((tool) => [tool.name, convert(tool)]));
}

function convert({ description, inputSchema, call }: ModelTool): Tool {
  // The AI SDK hands the model whatever `execute` throws, so a dead server's error is thrown from `toModelOutput`.
  // It is kept beside the output and not in it, since a stored conversation passes through there again.
  const failures = new WeakMap<Reply, unknown>();
  return dynamicTool({
    description,
    inputSchema: jsonSchema(inputSchema as JSONSchema7),
    async execute(args, { abortSignal }) {
      try {
        return await call(args, abortSignal);
      } catch (error) {
        abortSignal?.throwIfAborted();
        const reply = errorReply(error as Error);
        failures.set(reply, error);
        return reply;
      }
    },
    toModelOutput({ output }) {
      const reply = output as Reply;
      if (failures.has(reply)) throw failures.get(reply);
      const text = plainText(reply);
      if (text !== undefined) return { type: reply.isError ? "error-text" : "text", value: text };
      return {
        type: "content",
        value: reply.parts.map((part) =>
          part.type === "text"
            ? part
            : { type: "file", mediaType: part.mimeType, data: { type: "data", data: part.data } },
        ),
      };
    },
  });
}

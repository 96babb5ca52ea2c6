// Gives a run's tools to LangChain.

import { ToolMessage } from "@langchain/core/messages";
import { DynamicStructuredTool, type StructuredTool, type ToolRunnableConfig } from "@langchain/core/tools";
import type { JSONSchema } from "@langchain/core/utils/json_schema";
import type { Run } from "../run.js";
import { type ModelTool, modelTools, plainText } from "./model.js";

/** The run's tools, for `tools` in `createAgent`, or for a model's `bindTools`. */
export async function toolsOf(run: Run): Promise<StructuredTool[]> {
  return (await modelTools(run)).map(convert);
}

function convert({ name, description, inputSchema, call }: ModelTool): StructuredTool {
  return new DynamicStructuredTool({
    name,
    description,
    schema: inputSchema as JSONSchema,
    // LangChain checks the arguments before toolpen can, and by default does not say what is wrong with them.
    verboseParsingErrors: true,
    async func(args, _manager, config?: ToolRunnableConfig) {
      const reply = await call(args, config?.signal);
      const content = plainText(reply) ?? reply.parts;
      const id = config?.toolCall?.id;
      if (id === undefined) return content;
      return new ToolMessage({ name, content, tool_call_id: id, status: reply.isError ? "error" : "success" });
    },
  });
}

// Gives a run's tools to the OpenAI Agents SDK.

import { type Tool, tool } from "@openai/agents";
import { ToolpenError } from "../error.js";
import type { Run } from "../run.js";
import { type ModelTool, modelTools, plainText } from "./model.js";

/** The framework's type asks for an open object, but outside strict mode it passes any schema on. */
type AnySchema = { type: "object"; properties: Record<string, never>; required: string[]; additionalProperties: true };

/** The run's tools, for `tools` in `new Agent()`. */
export async function toolsOf<Context = unknown>(run: Run): Promise<Tool<Context>[]> {
  return (await modelTools(run)).map(convert<Context>);
}

function convert<Context>({ name, description, inputSchema, call }: ModelTool): Tool<Context> {
  return tool<AnySchema, Context>({
    name,
    description,
    parameters: inputSchema as AnySchema,
    strict: false,
    async execute(args, _context, details) {
      const reply = await call(args, details?.signal);
      return (
        plainText(reply) ??
        reply.parts.map((part) =>
          part.type === "text" ? part : { type: "image", image: { data: part.data, mediaType: part.mimeType } },
        )
      );
    },
    // The framework's own errors, such as for arguments that are not JSON, are the model's to mend.
    errorFunction(_context, error) {
      if (error instanceof ToolpenError) throw error;
      return String(error);
    },
  });
}

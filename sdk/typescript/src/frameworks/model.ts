// What every framework is given: a run's tools, each with a function that calls it and nothing else of the run.

import { ToolpenError } from "../error.js";
import type { Run } from "../run.js";
import type { ContentBlock, JsonObject, Tool } from "../types.js";

export type Part = { type: "text"; text: string } | { type: "image"; data: string; mimeType: string };

/** What a model is told of its call. */
export interface Reply {
  isError: boolean;
  parts: Part[];
}

export interface ModelTool {
  name: string;
  description: string;
  inputSchema: Tool["inputSchema"];
  /** A refusal or a tool's error is a reply. It throws only what a model cannot mend, such as a dead server. */
  call(args: unknown, signal?: AbortSignal): Promise<Reply>;
}

/** The refusals that are about the model's request, and yet come without a call. */
const MISTAKES = ["unknown_tool", "bad_arguments"];

export async function modelTools(run: Run): Promise<ModelTool[]> {
  return (await run.tools()).map(({ name, description = "", inputSchema }) => ({
    name,
    description,
    inputSchema,
    async call(args, signal) {
      try {
        const { content } = await run.call(name, args as JsonObject, { signal });
        return { isError: false, parts: content.map(toPart) };
      } catch (error) {
        if (error instanceof ToolpenError && (error.call || MISTAKES.includes(error.code))) return errorReply(error);
        throw error;
      }
    },
  }));
}

export function errorReply({ message }: Error): Reply {
  return { isError: true, parts: [{ type: "text", text: message }] };
}

/** The reply as one string, or undefined if it has an image. Every provider takes a string. */
export function plainText({ parts }: Reply): string | undefined {
  return parts.every((part) => part.type === "text") ? parts.map((part) => part.text).join("\n") : undefined;
}

function toPart(block: ContentBlock): Part {
  switch (block.type) {
    case "text":
      return { type: "text", text: block.text };
    case "resource_link":
      return { type: "text", text: block.uri };
    case "resource": {
      const { resource } = block;
      return "text" in resource ? { type: "text", text: resource.text } : binaryPart(resource.blob, resource.mimeType);
    }
    default:
      return binaryPart(block.data, block.mimeType);
  }
}

function binaryPart(data: string, mimeType = "application/octet-stream"): Part {
  if (mimeType.startsWith("image/")) return { type: "image", data, mimeType };
  return { type: "text", text: `[The tool also returned ${mimeType}, which cannot be shown.]` };
}

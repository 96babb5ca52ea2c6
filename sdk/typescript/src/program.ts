// Says how to start toolpen on an operator's folder, so that the server and every command see the same state.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Stream } from "node:stream";
import { fileURLToPath } from "node:url";
import { ToolpenError } from "./error.js";
import { STDERR_CHARACTERS } from "./limits.js";

export interface ProgramOptions {
  /** The state folder. By default it is where toolpen would put it. */
  state?: string;
  /** The toolpen to start. By default it is `TOOLPEN_BINARY`, or else the one in this package. */
  binary?: string;
}

export interface Program {
  binary: string;
  folder: string;
  /** The current directory and the environment, as they were when the pen was opened. */
  cwd: string;
  env: Record<string, string>;
}

export function findProgram(folder: string, { state, binary }: ProgramOptions): Program {
  // Both are made absolute, since one command runs in the operator's folder.
  state ??= process.env.TOOLPEN_STATE || undefined;
  binary ??= process.env.TOOLPEN_BINARY || carriedBinary();
  const env = { ...process.env, ...(state !== undefined && { TOOLPEN_STATE: absolute("state", state) }) };
  return {
    binary: binary.includes("/") ? resolve(binary) : binary,
    folder: absolute("folder", folder),
    cwd: process.cwd(),
    env: env as Record<string, string>,
  };
}

function carriedBinary(): string {
  const platform = `${process.platform}-${process.arch}`;
  const path = fileURLToPath(new URL(`../native/${platform}/toolpen`, import.meta.url));
  if (!existsSync(path)) {
    const advice = "install a package that was built for it, or name a binary with `binary` or TOOLPEN_BINARY";
    throw new ToolpenError("not_installed", `this toolpen package has no binary for ${platform}: ${advice}`);
  }
  return path;
}

export function cannotStart({ binary }: Program, cause: Error): ToolpenError {
  const message = `cannot start ${binary} (${cause.message}): name a binary with \`binary\` or TOOLPEN_BINARY`;
  return new ToolpenError("not_installed", message, { cause });
}

/** Makes a path absolute, so that no command line can take it for a flag. */
export function absolute(what: string, path: string): string {
  if (path === "") {
    throw new ToolpenError("usage", `\`${what}\` is empty: give a folder's path, or "." for the current one`);
  }
  return resolve(path);
}

/** Reads a process's stderr, and returns a function that gives the end of it. */
export function keepLastWords(stderr: Stream | null): () => string {
  let kept = "";
  stderr?.on("data", (chunk) => {
    kept = (kept + chunk).slice(-STDERR_CHARACTERS);
  });
  return () => (kept.trim() ? ` It said: ${kept.trim()}` : "");
}

// Runs toolpen's commands with `--json`, and sees that none outlives its caller.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { closedError, ToolpenError } from "./error.js";
import { WORK_MS } from "./limits.js";
import { cannotStart, keepLastWords, type Program } from "./program.js";
import type { JsonObject } from "./types.js";

export class Commands {
  readonly #program: Program | undefined;
  readonly #running = new Map<AbortController, Promise<unknown>>();
  #isClosed = false;

  /** Without a program, every command is refused. */
  constructor(program?: Program) {
    this.#program = program;
  }

  /** Runs a command on the operator's folder, and returns what it prints. */
  async run<Printed = JsonObject>(args: readonly string[], signal?: AbortSignal): Promise<Printed> {
    const program = this.#requireProgram();
    return (await this.#track(program, [`--dir=${program.folder}`, ...args], signal)) as Printed;
  }

  /** Throws `not_adopted` unless the folder is adopted. toolpen checks that only of a folder that it finds itself. */
  async requireAdoption(signal?: AbortSignal): Promise<void> {
    const program = this.#requireProgram();
    const { TOOLPEN_DIR: _, ...env } = program.env;
    await this.#track({ ...program, env, cwd: program.folder }, ["runs", "--limit=1"], signal);
  }

  /** Ends the commands that are running. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const stop of this.#running.keys()) stop.abort(closedError());
    await Promise.allSettled(this.#running.values());
  }

  #requireProgram(): Program {
    if (this.#isClosed) throw closedError();
    if (this.#program) return this.#program;
    throw new ToolpenError("no_folder", "this needs the operator's folder: give `folder` to connect()");
  }

  async #track(program: Program, args: string[], signal?: AbortSignal): Promise<JsonObject> {
    signal?.throwIfAborted();
    if (args.some((word) => String(word).includes("\0"))) {
      throw new ToolpenError(
        "usage",
        "a name or a path has a NUL character, which no command line can hold: remove it",
      );
    }
    const stop = new AbortController();
    const late = `toolpen had not ended after ${WORK_MS / 60_000} minutes, and was killed: run it on a terminal`;
    const timer = setTimeout(() => stop.abort(new ToolpenError("timeout", late)), WORK_MS);
    const cancel = () => stop.abort(signal?.reason);
    signal?.addEventListener("abort", cancel);
    const printed = execute(program, args, stop.signal);
    this.#running.set(stop, printed);
    try {
      return await printed;
    } finally {
      this.#running.delete(stop);
      signal?.removeEventListener("abort", cancel);
      clearTimeout(timer);
    }
  }
}

async function execute(program: Program, args: string[], signal: AbortSignal): Promise<JsonObject> {
  const { binary, cwd, env } = program;
  // A process group of its own holds the compilers and pip that a pin starts.
  const child = spawn(binary, ["--json", ...args], { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const group = child.pid;
  if (group === undefined) throw cannotStart(program, (await once(child, "error"))[0]);

  const dismissWatchdog = startWatchdog(group);
  signal.addEventListener("abort", () => killGroup(group));
  const lastWords = keepLastWords(child.stderr);
  const [stdout, [status, killer]] = await Promise.all([text(child.stdout), once(child, "close")]);
  await dismissWatchdog();
  // A command that ended by itself did its work, even if the signal came meanwhile.
  if (killer) signal.throwIfAborted();

  const details = parseObject(stdout);
  if (status === 0 && details) return details;
  if (typeof details?.code === "string") throw new ToolpenError(details.code, String(details.error), { details });
  const advice = details ? "`details` has what it found" : "it printed no JSON object";
  const message = `toolpen ended with ${killer ?? `status ${status}`}, and ${advice}.${lastWords()}`;
  throw new ToolpenError(details ? "failed" : "bad_reply", message, { details });
}

/** Starts a shell that kills the group if this process dies, which closes its stdin. Returns a way to dismiss it. */
function startWatchdog(group: number): () => Promise<unknown> {
  const script = `read -r _; kill -s KILL -- -${group}`;
  const shell = spawn("/bin/sh", ["-c", script], { env: {}, detached: true, stdio: ["pipe", "ignore", "ignore"] });
  // On a machine with no shell, the command runs unwatched.
  const ended = once(shell, "exit").catch(() => {});
  return () => {
    shell.kill("SIGKILL");
    return ended;
  };
}

function killGroup(group: number): void {
  try {
    process.kill(-group, "SIGKILL");
  } catch {
    // It has ended already.
  }
}

function parseObject(json: string): JsonObject | undefined {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

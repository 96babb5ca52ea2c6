// The tests that every framework must pass, each with its real agent loop and a scripted model.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { after, test } from "node:test";
import { type JsonObject, type Pen, type Run, ToolpenError } from "toolpen";
import { killServer, openWithProbes, pinGuest, read, recorded, SLEEPING, untilRecorded, writing } from "../support.js";

/** What a model was given in a conversation in which it made one call, and then ended. */
export interface Seen {
  tools: { name: string; description?: string; inputSchema: unknown }[];
  /** The call's result as JSON, in the framework's own form. */
  result: string;
}

export interface Framework<Tools> {
  toolsOf(run: Run): Promise<Tools>;
  converse(tools: Tools, name: string, args: JsonObject, signal?: AbortSignal): Promise<Seen>;
  /** How the framework's form of a result marks a PNG image, and an error. */
  image: RegExp;
  error?: RegExp;
}

export async function testFramework<Tools>({ toolsOf, converse, image, error }: Framework<Tools>): Promise<Pen> {
  const pen = await openWithProbes("auto", "ask");
  after(() => pen.close());
  const media = ["multiple-content-types", "audio-content"];
  const tables = media.map((name) => `${name} = { class = "read_only", description = "Returns media." }`);
  await pinGuest(pen, "media", "conformance", tables.join("\n"));

  test("the model reads the tools unchanged, and its call lands in the run's workspace", async () => {
    const run = pen.run("ann");
    const seen = await converse(await toolsOf(run), "auto_act", writing("a.txt"));
    const listed = (await run.tools()).map(({ name, description, inputSchema }) => ({
      name,
      description,
      inputSchema,
    }));
    assert.deepEqual(JSON.parse(JSON.stringify(seen.tools)), listed);
    assert.equal(read("users/ann/a.txt"), "Hello\n");
    if (error) assert.doesNotMatch(seen.result, error);
  });

  test("an error, a refusal and a wait go back to the model", async () => {
    const tools = await toolsOf(pen.run("ann"));
    for (const [name, args, told] of [
      ["auto_act", { steps: [["fail", "no luck"]] }, /no luck/],
      ["auto_act", { steps: 7 }, /array/],
      ["auto_act", { steps: [["read", "\ud800"]] }, /surrogate/],
      ["ask_act", writing("staged.txt"), /toolpen approve/],
    ] as const) {
      const { result } = await converse(tools, name, args);
      assert.match(result, told);
      if (error) assert.match(result, error);
    }
  });

  test("an image reaches the model as one, and audio as a note", async () => {
    const tools = await toolsOf(pen.run("ann"));
    const { result } = await converse(tools, "media_multiple_content_types", {});
    assert.match(result, image);
    assert.match(result, /iVBOR/);
    assert.match((await converse(tools, "media_audio_content", {})).result, /returned audio\/wav/);
  });

  test("no argument chooses the run or the workspace", async () => {
    const [run, other] = [pen.run("ann"), pen.run("bob")];
    const _meta = { "toolpen/run": { id: other.id, within: "bob" } };
    await converse(await toolsOf(run), "auto_act", { ...writing("b.txt"), _meta });
    assert.ok(!existsSync("users/bob/b.txt"));
    assert.deepEqual(await recorded(pen, other.id), []);
  });

  test("no attribute of the tools leads to the run or the pen", async () => {
    const run = pen.run("ann");
    const reached = new Set<unknown>([await toolsOf(run)]);
    for (const value of reached) {
      if (Object(value) !== value) continue;
      for (const key of Reflect.ownKeys(value as object)) {
        assert.ok(!["approve", "undo", "pinSkills", "command"].includes(String(key)), String(key));
        reached.add(Object.getOwnPropertyDescriptor(value, key)?.value);
      }
      reached.add(Object.getPrototypeOf(value));
    }
    assert.ok(!reached.has(run) && !reached.has(pen));
  });

  test("cancelling the agent cancels its call at the server", async () => {
    const [run, stop] = [pen.run("ann"), new AbortController()];
    const ended = assert.rejects(converse(await toolsOf(run), "auto_act", SLEEPING, stop.signal));
    await untilRecorded(pen, run.id, "unfinished");
    stop.abort();
    await ended;
    await untilRecorded(pen, run.id, "cancelled");
  });

  test("a dead server ends the agent's loop", async () => {
    const run = pen.run("ann");
    const ended = assert.rejects(converse(await toolsOf(run), "auto_act", SLEEPING), isServerFailure);
    await killServerDuringCall(pen, run);
    await ended;
  });

  return pen;
}

export async function killServerDuringCall(pen: Pen, run: Run): Promise<void> {
  await untilRecorded(pen, run.id, "unfinished");
  killServer();
}

/** Some frameworks wrap a tool's error in one of their own. */
export function isServerFailure(thrown: unknown): boolean {
  if (thrown instanceof ToolpenError) return thrown.code === "server_failed";
  const { error, cause } = thrown as { error?: unknown; cause?: unknown };
  return (error ?? cause) !== undefined && isServerFailure(error ?? cause);
}

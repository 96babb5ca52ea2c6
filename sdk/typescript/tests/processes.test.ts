// What becomes of calls and processes when a server, a command or the caller ends.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { resolve } from "node:path";
import { test } from "node:test";
import {
  descendants,
  failure,
  killServer,
  openPen,
  openWithProbes,
  recorded,
  SKILLS,
  SLEEPING,
  until,
  untilGone,
  untilRecorded,
  write,
  writing,
} from "./support.js";

await (await openWithProbes("auto", "draft")).close();

// With an empty cache and a compiler that never ends, a pin stays in flight with a child of its own.
write(
  "slow/componentize-py",
  '#!/bin/sh\n[ "$1" = --version ] && exec echo componentize-py 0.25.0\nsleep 600\n',
  0o755,
);
process.env.PATH = `${resolve("slow")}:${process.env.PATH}`;
process.env.XDG_DATA_HOME = resolve("empty");

async function untilCompiling(root?: number) {
  await until("the pin compiles", () => descendants(root).some(({ command }) => command === "sleep 600"));
  return descendants(root);
}

test("a dead server fails its calls, which are not sent again, and a new one continues the run", async () => {
  await using pen = await openPen();
  const run = pen.run("ann");
  await run.call("draft_act", writing("draft.txt", "Drafted"));
  const sleeping = failure(run.call("auto_act", SLEEPING), "server_failed");
  await untilRecorded(pen, run.id, "unfinished");
  killServer();
  await sleeping;
  const reading = { steps: [["read", "/workspace/draft.txt"]] };
  for (const call of await Promise.all([run.call("draft_act", reading), run.call("auto_act", reading)])) {
    assert.match(call.text, /Drafted/);
  }
  assert.equal(descendants().length, 1);
  assert.equal((await recorded(pen, run.id)).length, 4);
});

test("close ends what is in flight, leaves no process, and refuses all that follows", async () => {
  const pen = await openPen();
  const run = pen.run("ann");
  const inFlight = [run.call("auto_act", SLEEPING), pen.pinSkills("office", SKILLS)];
  const ended = Promise.allSettled(inFlight);
  const started = await untilCompiling();
  await pen.close();
  assert.deepEqual(descendants(), []);
  await untilGone(started);
  await ended;
  await failure(inFlight[1] as Promise<unknown>, "closed");
  await assert.rejects(inFlight[0] as Promise<unknown>, { code: /^(closed|cancelled)$/ });
  await failure(run.tools(), "closed");
  await failure(run.show(), "closed");
  await pen.close();
});

test("an exception in a block disposes of its pen", async () => {
  await assert.rejects(async () => {
    await using _pen = await openPen();
    assert.equal(descendants().length, 1);
    throw new Error("oops");
  }, /oops/);
  assert.deepEqual(descendants(), []);
});

test("a cancelled pin leaves no process, and the pen works on", async () => {
  await using pen = await openPen();
  const stop = new AbortController();
  const pinning = pen.pinSkills("office", SKILLS, { signal: stop.signal });
  const cancelled = assert.rejects(pinning, (error) => error === stop.signal.reason);
  const started = await untilCompiling();
  stop.abort();
  await untilGone(started);
  await cancelled;
  assert.equal((await pen.run("ann").call("auto_act", writing("after.txt"))).outcome, "landed");
});

test("a caller that is killed during a call and a pin leaves no process", async () => {
  const program = `
    const { open } = await import(${JSON.stringify(import.meta.resolve("toolpen"))});
    const pen = await open("ops", { workspaces: "users" });
    pen.run("ann").call("auto_act", ${JSON.stringify(SLEEPING)});
    pen.pinSkills("office", ${JSON.stringify(SKILLS)});`;
  const caller = spawn(process.execPath, ["--input-type=module", "--eval", program], { stdio: "ignore" });
  const started = await untilCompiling(caller.pid);
  caller.kill("SIGKILL");
  assert.ok(started.some(({ command }) => command.includes(" serve ")));
  await untilGone(started);
});

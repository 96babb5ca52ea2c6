// A pen that reaches a server over HTTP.

import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync } from "node:fs";
import { after, test } from "node:test";
import { connect } from "toolpen";
import { BINARY, failure, openWithProbes, read, recorded, SLEEPING, until, untilRecorded, writing } from "./support.js";

const operator = await openWithProbes("auto", "ask");
const token = (await operator.command(["token", "create", "app", "--mount=workspace=users"])).token as string;
mkdirSync("users/ann");

let server: ChildProcess;
async function serve(address: string): Promise<string> {
  server = spawn(BINARY, ["--dir=ops", "serve", `--http=${address}`], { stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  server.stderr?.on("data", (chunk) => {
    log += chunk;
  });
  return until("the server listens", () => log.match(/http:\/\/127\.0\.0\.1:\d+\/mcp/)?.[0]);
}
const url = await serve("127.0.0.1:0");
after(async () => {
  server.kill("SIGKILL");
  await operator.close();
});

test("with the folder, a run is approved, shown and undone", async () => {
  await using pen = await connect(url, token, { folder: "ops" });
  const run = pen.run("ann", { approve: () => true });
  await run.call("ask_act", writing("a.txt"));
  assert.equal(read("users/ann/a.txt"), "Hello\n");
  assert.equal((await run.show()).client, "app");
  await run.undo();
  assert.ok(!existsSync("users/ann/a.txt"));
});

test("without the folder, a pen only lists and calls, and creates no workspace", async () => {
  await using pen = await connect(url, token);
  const run = pen.run("ann");
  assert.equal((await run.tools()).length, 2);
  await failure(run.undo(), "no_folder");
  await failure(pen.pinSkills("office", "skills"), "no_folder");
  await failure(pen.run("nobody").call("auto_act", writing("a.txt")), "bad_mount");
});

test("a wrong token and a wrong URL are told apart", async () => {
  await failure(connect(url, "wrong"), "unauthorized");
  await failure(connect(url, `${token}\nmore`), "unauthorized");
  await failure(connect("not a URL", token), "usage");
});

test("arguments that the server cannot read are not taken for its death", async () => {
  await using pen = await connect(url, token);
  for (const steps of ["\ud800", { "\ud800": 1 }, JSON.parse("[".repeat(200) + "]".repeat(200))]) {
    await failure(pen.run("ann").call("auto_act", { steps }), "bad_arguments");
  }
  await failure(pen.run("ann").call("auto_act", [] as never), "bad_arguments");
});

test("a cancelled call is cancelled at the server", async () => {
  await using pen = await connect(url, token);
  const [run, stop] = [pen.run("ann"), new AbortController()];
  const sleeping = run.call("auto_act", SLEEPING, { signal: stop.signal });
  await untilRecorded(operator, run.id, "unfinished");
  stop.abort();
  await assert.rejects(sleeping, /abort/);
  await untilRecorded(operator, run.id, "cancelled");
  assert.equal((await run.call("auto_act", writing("b.txt"))).outcome, "landed");
});

test("a dead server fails its calls, and the run goes on once it is back", async () => {
  await using pen = await connect(url, token);
  const run = pen.run("ann");
  const sleeping = failure(run.call("auto_act", SLEEPING), "server_failed");
  await untilRecorded(operator, run.id, "unfinished");
  server.kill("SIGKILL");
  await Promise.all([sleeping, once(server, "exit")]);
  await failure(run.tools(), "server_failed");
  await serve(new URL(url).host);
  assert.equal((await run.call("auto_act", writing("c.txt"))).outcome, "landed");
  assert.equal((await recorded(operator, run.id)).length, 2);
});

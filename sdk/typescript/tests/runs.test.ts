// Calls, approvals and the operator's decisions on a run, through a server on stdio.

import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { resolve } from "node:path";
import { after, test } from "node:test";
import { ALL, type Approval, type Approver } from "toolpen";
import {
  failure,
  openPen,
  openWithProbes,
  read,
  recorded,
  SLEEPING,
  until,
  untilRecorded,
  write,
  writing,
} from "./support.js";

const pen = await openWithProbes("auto", "ask", "draft");
after(() => pen.close());

test("a run lists the pinned tools", async () => {
  const tools = await pen.run("ann").tools();
  assert.deepEqual(tools.map((tool) => tool.name).sort(), ["ask_act", "auto_act", "draft_act"]);
});

test("a call works in its run's workspace, and returns its record", async () => {
  const call = await pen.run("ann").call("auto_act", writing("own.txt"));
  assert.equal(call.outcome, "landed");
  assert.equal(read("users/ann/own.txt"), "Hello\n");
  assert.equal((await pen.command(["show", call.id])).tool, "auto_act");
  const listing = await pen.run("new/deep").call("auto_act", { steps: [["list", "/workspace"]] });
  assert.doesNotMatch(listing.text, /ann|own/);
});

test("a failure and a refusal throw with their code and their call", async () => {
  const run = pen.run("ann");
  const failed = await failure(run.call("auto_act", { steps: [["fail", "no luck"]] }), "tool_error");
  assert.equal(failed.call?.outcome, "failed");
  assert.match(failed.message, /no luck/);
  assert.equal((await failure(run.call("auto_act", { steps: 7 }), "bad_arguments")).call?.outcome, "refused");
  await failure(run.call("nothing"), "unknown_tool");
  await failure(run.call("auto_act", { steps: [["read", "\ud800"]] }), "bad_arguments");
});

test("arguments that cannot be sent are refused", async () => {
  for (const steps of [1n, "x".repeat(64 * 1024 * 1024)]) {
    await failure(pen.run("ann").call("auto_act", { steps }), "bad_arguments");
  }
});

test("a result of 8 MiB arrives whole", async () => {
  const size = 8 * 1024 * 1024 - 100;
  const call = await pen.run("ann").call("auto_act", { steps: [["big", String(size)]] });
  assert.ok(Buffer.byteLength(call.text) >= size);
  assert.ok(Buffer.byteLength(JSON.stringify(call.structured)) >= size);
});

test("an id continues its run in another pen, but not for another client or workspace", async () => {
  const first = pen.run("ann");
  await first.call("draft_act", writing("draft.txt", "Drafted"));
  const reading = { steps: [["read", "/workspace/draft.txt"]] };
  await using second = await openPen();
  assert.match((await second.run("ann", { id: first.id }).call("draft_act", reading)).text, /Drafted/);
  await failure(second.run("bob", { id: first.id }).call("draft_act", reading), "run_taken");
  await using stranger = await openPen({ client: "stranger" });
  await failure(stranger.run("ann", { id: first.id }).call("draft_act", reading), "run_taken");
});

test("an id does not reach the decisions on another's run", async () => {
  const run = pen.run("fay");
  await run.call("auto_act", writing("landed.txt"));
  await run.call("draft_act", writing("draft.txt"));
  const review = await run.show();
  await using stranger = await openPen({ client: "stranger" });
  await using tenant = await openPen({ workspaces: "tenants" });
  const { id } = run;
  for (const borrowed of [pen.run("bob", { id }), stranger.run("fay", { id }), tenant.run("fay", { id })]) {
    await failure(borrowed.show(), "run_taken");
    await failure(borrowed.approve(review), "run_taken");
    await failure(borrowed.reject(), "run_taken");
    await failure(borrowed.undo(), "run_taken");
  }
  assert.deepEqual(await pen.run("fay", { id }).show(), review);
});

test("a value that no command line can hold is refused", async () => {
  await failure(pen.run("ann", { id: "a\0" }).show(), "usage");
});

test("a missing workspace is not all of them", async () => {
  assert.throws(() => pen.run(), { code: "bad_mount" });
  assert.throws(() => pen.run("."), { code: "bad_mount" });
  write("users/gus/seen.txt", "Seen");
  const reading = { steps: [["read", "/workspace/gus/seen.txt"]] };
  assert.match((await pen.run(ALL).call("auto_act", reading)).text, /Seen/);
  await using plain = await openPen({ workspaces: undefined });
  assert.match((await plain.run().call("auto_act", reading)).text, /Seen/);
  for (const missing of [undefined, null]) {
    for (const each of [pen, plain]) assert.throws(() => each.run(missing as never), { code: "bad_mount" });
  }
});

test("an id that looks like a flag stays a value", async () => {
  const run = pen.run("ann", { id: "--help" });
  await failure(run.call("auto_act", writing("x")), "bad_run");
  await failure(run.show(), "unknown_run");
});

test("a workspace may be an absolute path inside the workspaces, by either of their names", async () => {
  symlinkSync("users", "linked");
  await using linked = await openPen({ workspaces: "linked" });
  await linked.run(resolve("linked/cy")).call("auto_act", writing("one"));
  await linked.run(resolve("users/cy")).call("auto_act", writing("two"));
  assert.deepEqual(readdirSync("users/cy"), ["one", "two"]);
});

test("a workspace that is all of the workspaces, or outside them, is refused and not created", () => {
  const whole = ["", "./", resolve("users"), null as never];
  for (const name of [...whole, "../out", "ann/../bob", resolve("out"), `${resolve("users")}/ann/../bob`]) {
    assert.throws(() => pen.run(name), { code: "bad_mount" }, name);
  }
  assert.ok(!existsSync("out"));
});

test("no workspace is created through a symlink", async () => {
  mkdirSync("elsewhere");
  symlinkSync("../elsewhere", "users/link");
  await failure(pen.run("link/made").call("auto_act", writing("x")), "bad_mount");
  assert.deepEqual(readdirSync("elsewhere"), []);
});

test("each approval goes to its own run's approver", async () => {
  const asked: Approval[] = [];
  const answering = (answer: boolean) => async (approval: Approval) => {
    asked.push(approval);
    await until("both are asked", () => asked.length === 2);
    return answer;
  };
  const [ann, bob] = [pen.run("ann", { approve: answering(true) }), pen.run("bob", { approve: answering(false) })];
  const [call] = await Promise.all([
    ann.call("ask_act", writing("asked.txt")),
    failure(bob.call("ask_act", writing("asked.txt")), "rejected"),
  ]);
  assert.deepEqual([existsSync("users/ann/asked.txt"), existsSync("users/bob/asked.txt")], [true, false]);
  const { diff, message, ...rest } = asked.find((approval) => approval.run === ann.id) ?? assert.fail();
  assert.deepEqual(rest, { id: call.id, run: ann.id, tool: "ask_act", arguments: writing("asked.txt") });
  assert.match(diff ?? "", /\+Hello/);
  assert.match(message, /\+Hello/);
});

test("an answer that is neither true nor false leaves the call waiting", async () => {
  for (const answer of ["no", 0, undefined]) {
    const run = pen.run("ann", { approve: (() => answer) as unknown as Approver });
    await failure(run.call("ask_act", writing("truthy.txt")), "staged");
    assert.equal((await run.show()).waiting?.files[0]?.path, "truthy.txt");
  }
  assert.ok(!existsSync("users/ann/truthy.txt"));
});

test("a call stays staged with no approver, or with one that throws", async () => {
  const broken = new Error("no screen");
  for (const approve of [undefined, () => Promise.reject(broken)]) {
    const run = pen.run("ann", { approve });
    const error = await failure(run.call("ask_act", writing("staged.txt")), "staged");
    assert.equal(error.cause, approve && broken);
    assert.equal((await run.show()).waiting?.files[0]?.path, "staged.txt");
  }
  assert.ok(!existsSync("users/ann/staged.txt"));
});

test("an approver is not asked about a call that was made without it", async () => {
  const stop = new AbortController();
  const lenient = pen.run("ann", { approve: () => true });
  const sleeping = lenient.call("auto_act", SLEEPING, { signal: stop.signal }).catch(() => {});
  await failure(pen.run("ann", { id: lenient.id }).call("ask_act", writing("borrowed.txt")), "staged");
  stop.abort();
  await sleeping;
});

test("approve lands the review that was shown, and reject drops the rest", async () => {
  const run = pen.run("dee");
  assert.equal((await run.call("draft_act", writing("seen.txt"))).outcome, "drafted");
  const review = await run.show();
  await run.call("draft_act", writing("unseen.txt"));
  await failure(run.approve({ digest: null }), "usage");
  assert.equal((await run.approve(review)).waiting, 1);
  assert.equal((await run.reject()).calls.length, 1);
  assert.deepEqual(readdirSync("users/dee"), ["seen.txt"]);
});

test("undo names a later edit that is in its way, and merge keeps it", async () => {
  write("users/eve/list.txt", "a\nb\nc\n");
  const run = pen.run("eve");
  await run.call("auto_act", writing("list.txt", "A\nb\nc\n"));
  write("users/eve/list.txt", "A\nb\nC\n");
  assert.match(JSON.stringify((await failure(run.undo(), "conflict")).details?.obstacles), /list\.txt/);
  await run.undo({ merge: true });
  assert.equal(read("users/eve/list.txt"), "a\nb\nC\n");
});

test("a cancelled call is cancelled at the server, and the run goes on", async () => {
  const [run, stop] = [pen.run("ann"), new AbortController()];
  const sleeping = run.call("auto_act", SLEEPING, { signal: stop.signal });
  await untilRecorded(pen, run.id, "unfinished");
  stop.abort();
  await assert.rejects(sleeping, (error) => error === stop.signal.reason);
  await untilRecorded(pen, run.id, "cancelled");
  assert.equal((await run.call("auto_act", writing("after.txt"))).outcome, "landed");
});

test("a signal that has fired starts nothing, and one that has not keeps no listener", async () => {
  const run = pen.run("ann");
  await assert.rejects(run.call("auto_act", writing("never.txt"), { signal: AbortSignal.abort() }), /abort/);
  const { signal } = new AbortController();
  await run.call("auto_act", writing("kept.txt"), { signal });
  await assert.rejects(run.undo({ signal: AbortSignal.abort() }), /abort/);
  await run.show({ signal });
  assert.equal((await recorded(pen, run.id)).length, 1);
  assert.ok(existsSync("users/ann/kept.txt"));
  assert.deepEqual(getEventListeners(signal, "abort"), []);
});

// What the tests share: throwaway folders, pens with test packs, and a view of the processes that a test started.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { type Call, type JsonObject, type OpenOptions, open, type Pen, ToolpenError } from "toolpen";

export const BINARY = process.env.TOOLPEN_BINARY ?? assert.fail("run the tests with `check test`");
export const CHECKOUT = process.env.CHECKOUT ?? assert.fail("run the tests with `check test`");
export const SKILLS = join(CHECKOUT, "sample-tools/skills");
const PATIENCE_MS = 60_000;

/** Each test file is a process, and works in a folder of its own. */
export const ROOT = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "toolpen-sdk-")));
process.chdir(ROOT);
process.env.TOOLPEN_STATE = join(ROOT, "state");
process.on("exit", () => fs.rmSync(ROOT, { recursive: true, force: true }));

export function write(path: string, text: string, mode?: number): string {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, text, { mode });
  return path;
}

export function read(path: string): string {
  return fs.readFileSync(path, "utf8");
}

export function openPen(options?: OpenOptions): Promise<Pen> {
  return open("ops", { workspaces: "users", ...options });
}

/**
 * Opens a pen with the tools `auto_act`, `ask_act` and `draft_act`, which take the steps of tests/guests/probe under
 * those effects.
 */
export async function openWithProbes(...modes: string[]): Promise<Pen> {
  const pen = await openPen();
  await pen.command(["keygen", "key"]);
  await pen.command(["trust", "tests", "key.pub"]);
  for (const mode of modes) {
    const tool = 'act = { class = "mutating", write = ["workspace"], description = "Runs each step in order." }';
    await pinGuest(pen, mode, "probe", tool, ["--mount=workspace=users", `--effects=${mode}`]);
  }
  return pen;
}

export async function pinGuest(pen: Pen, name: string, guest: string, tools: string, flags: string[] = []) {
  const component = JSON.stringify(join(CHECKOUT, `tests/guests/prebuilt/${guest}.wasm`));
  write(`${name}/pack.toml`, `name = "${name}"\nversion = "1.0.0"\ncomponent = ${component}\n[tools]\n${tools}\n`);
  await pen.command(["pack", name, "--key=key", "-o", `${name}.wasm`]);
  await pen.command(["pin", `${name}.wasm`, "--yes", ...flags]);
}

export const writing = (name: string, text = "Hello\n") => ({ steps: [["write", `/workspace/${name}`, text]] });
export const SLEEPING = { steps: [["sleep", "600000"]] };

/** Returns the error of a promise that must fail with this code. */
export async function failure(promise: Promise<unknown>, code: string): Promise<ToolpenError> {
  const error = await promise.then(
    () => assert.fail(`it succeeded, and should have failed with ${code}`),
    (error) => error,
  );
  assert.ok(error instanceof ToolpenError, error);
  assert.equal(error.code, code, error.message);
  return error;
}

export async function until<T>(what: string, look: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await delay(25)) {
    const found = await look();
    if (found) return found;
  }
  assert.fail(`gave up waiting until ${what}`);
}

type Recorded = Pick<Call, "outcome"> & { run: string; client: string; code?: string; arguments: JsonObject };

export async function recorded(pen: Pen, run: string): Promise<Recorded[]> {
  return (await pen.command(["calls", `--run=${run}`])).calls as Recorded[];
}

export function untilRecorded(pen: Pen, run: string, code: string): Promise<boolean> {
  return until(`a call is ${code}`, async () => (await recorded(pen, run)).some((call) => call.code === code));
}

/** The live processes below a process, at any depth. */
export function descendants(root = process.pid): { pid: number; command: string }[] {
  const all = processes();
  const below = (parent: number): typeof all =>
    all.filter((it) => it.parent === parent).flatMap((it) => [it, ...below(it.pid)]);
  return below(root);
}

export function untilGone(started: { pid: number }[]): Promise<boolean> {
  return until("the processes are gone", () => !processes().some(({ pid }) => started.some((it) => it.pid === pid)));
}

/** Kills the stdio server that this process has started. */
export function killServer(): void {
  const servers = descendants().filter(({ command }) => command.includes(" serve --mount"));
  assert.equal(servers.length, 1);
  for (const { pid } of servers) process.kill(pid, "SIGKILL");
}

function processes() {
  const table = execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,stat=,args="], { encoding: "utf8" });
  return [...table.matchAll(/^ *(\d+) +(\d+) +[^Z ]\S* +(.*)$/gm)]
    .map(([, pid, parent, command = ""]) => ({ pid: Number(pid), parent: Number(parent), command }))
    .filter(({ command }) => !command.startsWith("ps "));
}

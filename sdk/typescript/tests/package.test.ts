// The package that `pack` writes, installed as a user would install it.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, renameSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { BINARY, CHECKOUT, descendants, read, write } from "./support.js";

const PACK = join(CHECKOUT, "sdk/typescript/pack");
const PLATFORM = `${process.platform}-${process.arch}`;
const COMMAND = resolve("node_modules/.bin/toolpen");
const NATIVE = resolve("node_modules/toolpen/native");
const options = { encoding: "utf8", env: { ...process.env, TOOLPEN_BINARY: undefined } } as const;

// Compressing a debug build is slow, so the package carries a script that becomes it.
write("stand-in", `#!/bin/sh\nexec '${BINARY}' "$@"\n`);
const tarball = execFileSync(PACK, ["out", `${PLATFORM}=stand-in`], options).trim();
write("package.json", "{}");
execFileSync("npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", tarball]);
execFileSync(COMMAND, ["--dir=ops", "init"]);

const OPENING = ["--input-type=module", "--eval", 'await (await (await import("toolpen")).open("ops")).close()'];

test("the package has the binary's version and the licences, and needs no script or framework", () => {
  const { version, scripts } = JSON.parse(read("node_modules/toolpen/package.json"));
  assert.equal(execFileSync("npx", ["--no", "--", "toolpen", "--version"], options), `toolpen ${version}\n`);
  assert.equal(tarball, resolve(`out/toolpen-${version}.tgz`));
  assert.equal(scripts, undefined);
  const files = ["LICENSE-APACHE", "LICENSE-MIT", "README.md", "bin", "dist", "native", "package.json"];
  assert.deepEqual(readdirSync("node_modules/toolpen").sort(), files);
  assert.ok(!readdirSync("node_modules").some((name) => ["ai", "@openai", "@langchain"].includes(name)));
});

test("the SDK finds the binary that the package carries", () => {
  assert.equal(spawnSync(process.execPath, OPENING, options).status, 0);
});

test("the command passes on its arguments and the exit status", () => {
  const { status, stderr } = spawnSync(COMMAND, ["no such command"], options);
  assert.equal(status, 2);
  assert.match(stderr, /'no such command'/);
});

test("the command becomes the binary, which so gets stdin, stdout and each signal itself", async () => {
  const server = spawn(COMMAND, ["--dir=ops", "serve"]);
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } };
  server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 7, method: "initialize", params })}\n`);
  assert.equal(JSON.parse(String(await once(server.stdout, "data"))).id, 7);
  const started = descendants().map(({ pid, command }) => [pid, command]);
  server.kill("SIGKILL");
  await once(server, "exit");
  assert.deepEqual(started, [[server.pid, `${BINARY} --dir=ops serve`]]);
});

test("the command and the SDK say if the package has no binary for this platform", (context) => {
  renameSync(join(NATIVE, PLATFORM), join(NATIVE, "other"));
  context.after(() => renameSync(join(NATIVE, "other"), join(NATIVE, PLATFORM)));
  for (const { status, stderr } of [spawnSync(COMMAND, options), spawnSync(process.execPath, OPENING, options)]) {
    assert.notEqual(status, 0);
    assert.match(stderr, new RegExp(`has no binary for ${PLATFORM}`));
  }
});

test("pack refuses an unknown platform, a missing binary, and no binary", () => {
  for (const given of [["win32-x64=stand-in"], ["linux-x64=absent"], []]) {
    assert.equal(spawnSync(PACK, ["refused", ...given]).status, 2);
  }
});

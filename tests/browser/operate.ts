// Operates the console in Chromium as a person would, on the folder that `console::browser` has prepared.
// usage: node operate.js SIGN_IN_URL TOOLPEN WORKSPACE HOSTILE [SCREENSHOT_FOLDER]

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import axe from "axe-core";
import { chromium, type Page } from "playwright-core";

const [signIn = "", binary = "", workspace = "", hostile = "", screenshots] = process.argv.slice(2);
const origin = new URL(signIn).origin;
/** The origin and the secret first segment, which signing in tells. */
let root = "";

function toolpen(...args: string[]) {
  return JSON.parse(spawnSync(binary, [...args, "--json"], { encoding: "utf8", maxBuffer: 1 << 28 }).stdout);
}
const act = (tool: string, ...steps: string[][]): string =>
  toolpen("call", tool, "--args", JSON.stringify({ steps })).id;
const standing = (tool: string): string =>
  toolpen("list").tools.find((row: { name: string }) => row.name === tool).standing;

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
});
const context = await browser.newContext({ viewport: { width: 1280, height: 900 } });
context.setDefaultTimeout(60_000);
const page = await context.newPage();
const faults: string[] = [];
page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
page.on("pageerror", (error) => faults.push(`an error: ${error.message}`));
page.on("console", (line) => /Content.Security.Policy/.test(line.text()) && faults.push(line.text()));
page.on("request", (request) => request.url().startsWith(origin) || faults.push(`a request to ${request.url()}`));

const link = (name: string | RegExp) => page.getByRole("link", { name }).first();
const sees = (text: string | RegExp) => page.getByText(text).first().waitFor();

/** By keyboard alone: Tab until the button has the focus, and then Enter. */
async function press(name: string): Promise<void> {
  const button = page.getByRole("button", { name, exact: true });
  for (let tabs = 0; !(await button.evaluate((element) => element === document.activeElement)); tabs++) {
    assert(tabs < 200, `Tab does not reach ${name}`);
    await page.keyboard.press("Tab");
  }
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
}

/** The page as it stands: light and wide, then dark and narrow. */
async function inspect(name: string, showsHostileText = true): Promise<void> {
  const text = (await page.locator("main").textContent()) ?? "";
  assert.equal(text.includes(hostile.slice(0, 20)), showsHostileText, `${name}: the hostile text`);
  assert(!/[\u202e\u200b]/.test(text) && !text.includes("\u001b"), `${name}: a hidden character is not spelt out`);
  assert.equal(await page.locator("main :is(img, script, iframe, style), [onerror], [href^=javascript]").count(), 0);
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of [
    ["dark", 360],
    ["light", 1280],
  ] as const) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    const found: axe.AxeResults = await page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })");
    const grave = found.violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    faults.push(...grave.map(({ id, nodes }) => `${name}, ${colorScheme}: ${id} at ${nodes[0]?.html}`));
    const spill = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    if (spill > 0) faults.push(`${name} is ${spill} pixels too wide at ${width}`);
    if (screenshots) await page.screenshot({ path: join(screenshots, `${name}-${colorScheme}.png`), fullPage: true });
  }
}

async function signsIn(): Promise<void> {
  assert.equal((await page.goto(origin))?.status(), 401);
  await page.goto(signIn);
  root = page.url().slice(0, -1);
  assert.match(root.slice(origin.length), /^\/[0-9a-f]{32}$/);
  assert.equal(await page.evaluate(() => document.cookie), "");
  const stranger = await browser.newPage();
  assert.equal((await stranger.goto(signIn))?.status(), 401);
  await stranger.close();
  await inspect("home");
}

async function promotes(): Promise<void> {
  await link("Review probe_look").click();
  await page.locator("#text pre mark").first().waitFor();
  await inspect("tool");
  await press("Promote");
  await sees("Promoted");
  assert.equal(standing("probe_look"), "promoted");
  await link("Tools").click();
  await inspect("tools", false);
}

async function approvesAndUndoes(): Promise<void> {
  await link("Needs you").click();
  // It is staged while the page is open.
  const id = act(
    "probe_act",
    ["read", "/workspace/notes.txt"],
    ["read", `/workspace/../${hostile}`],
    ["write", "/workspace/notes.txt", `one\n${hostile}\nthree\n`],
    ["write", `/workspace/${hostile}`, "new\n"],
  );
  await link(`Review ${id}`).click();
  await page.locator(".added", { hasText: hostile.slice(0, 20) }).waitFor();
  await inspect("call");
  await press("Approve");
  assert(readFileSync(join(workspace, "notes.txt"), "utf8").includes(hostile));
  await press("Undo");
  assert.equal(readFileSync(join(workspace, "notes.txt"), "utf8"), "one\ntwo\nthree\n");
  await press("Replay");
  await sees(`This is the replay of ${id}`);
  await link("Calls").click();
  await inspect("calls");
  await page.getByLabel("Outcome").selectOption("violation");
  await press("Filter");
  await page.locator("#calls a.id").click();
  await inspect("violation");
}

/** A task of many files goes through a draft to approval, and is then undone whole. */
async function approvesAndUndoesARun(): Promise<void> {
  const call = (tool: string, args: object) => toolpen("call", tool, "--run", hostile, "--args", JSON.stringify(args));
  const names = [...Array(16).keys()].map((n) => `task/${n}.py`);
  const contents = () => names.map((name) => readFileSync(join(workspace, name), "utf8"));
  mkdirSync(join(workspace, "task"));
  for (const name of names) writeFileSync(join(workspace, name), "total()\n\n# the end\n");
  for (const path of names) call("files_edit", { path, old_text: "total", new_text: "price" });
  const made = call("files_write", { path: `task/new/${hostile}`, content: `${hostile}\n` });
  assert.equal(made.outcome, "drafted");

  await page.goto(`${root}/calls/${made.id}`);
  await link("Review the run").click();
  await sees("The changes of 17 calls wait for you.");
  await link("Needs you").click();
  await inspect("home-draft");
  await link(/^Review run/).click();
  await page.getByText("Choose files").click();
  await inspect("run-draft");
  await page.getByLabel(`task/new/${hostile.slice(0, 20)}`).check();
  await press("Approve the chosen files");
  assert(existsSync(join(workspace, "task/new", hostile)) && contents().every((text) => text.startsWith("total")));

  // The agent goes on while the page is open, and the approval is of what the page showed.
  call("files_write", { path: "task/unseen.py", content: "" });
  await sees("Reload it before you decide");
  await press("Approve");
  await sees("Changes by 1 call still wait.");
  assert(contents().every((text) => text.startsWith("price")) && !existsSync(join(workspace, "task/unseen.py")));
  await press("Reject");

  writeFileSync(join(workspace, "task/3.py"), "price()\n\n# the end\n# mine\n");
  await page.reload();
  await inspect("run-landed");
  await press("Undo the run, and merge");
  await sees("Undone: the changes of 17 calls.");
  const expected = names.map((name) => `total()\n\n# the end\n${name === "task/3.py" ? "# mine\n" : ""}`);
  assert.deepEqual(contents(), expected);
  assert(!existsSync(join(workspace, "task/new")));
  await link("Runs").click();
  await inspect("runs");
}

async function pagesThroughALongDiff(): Promise<void> {
  await page.goto(`${root}/calls/${act("probe_act", ["many", "/workspace/many", "10000"])}`);
  await sees("files 1 to 100 of 10,000");
  assert((await page.locator("*").count()) < 10_000, "the page is too large to stay responsive");
  await link("Next page").click();
  await sees("files 101 to 200 of 10,000");
  await inspect("long-diff", false);
  await press("Reject");
  assert(!existsSync(join(workspace, "many")));
}

/** Clicks twice on a slow connection, so that the browser sends the form twice and drops the first answer. */
async function doubleClick(on: Page, name: string): Promise<void> {
  const network = await on.context().newCDPSession(on);
  await network.send("Network.enable");
  const slow = { offline: false, latency: 1000, downloadThroughput: -1, uploadThroughput: -1 };
  await network.send("Network.emulateNetworkConditions", slow);
  const box = await on.getByRole("button", { name, exact: true }).boundingBox();
  assert(box);
  await on.mouse.click(box.x + 5, box.y + 5);
  await new Promise((resume) => setTimeout(resume, 200));
  await on.mouse.click(box.x + 5, box.y + 5);
  await on.locator("#news, #failure").waitFor();
  await network.detach();
  assert.match(await on.locator("main").innerText(), /The form was sent again, and was acted on only once/);
}

async function actsOnceOnADoubleClick(): Promise<void> {
  const id = act("probe_act", ["write", "/workspace/clicked", "x"]);
  await page.goto(`${root}/calls/${id}`);
  await doubleClick(page, "Approve");
  await sees("Approved. The changes have landed.");
  await inspect("double-click");

  const plain = await browser.newContext({ javaScriptEnabled: false, storageState: await context.storageState() });
  const unscripted = await plain.newPage();
  await unscripted.goto(`${root}/calls/${id}`);
  assert.match(await unscripted.locator("#still").innerText(), /does not update by itself/);
  await doubleClick(unscripted, "Replay");
  assert.equal(toolpen("calls").calls.filter((call: { cause: string }) => call.cause === id).length, 1);
  await plain.close();
  await page.bringToFront();
}

/** An edit in the folder adds no record, and the open page must follow it all the same. */
async function dropsApproveFromAStaleChange(): Promise<void> {
  const id = act("probe_act", ["write", "/workspace/stale", "x"]);
  await page.goto(`${root}/calls/${id}`);
  await page.getByRole("button", { name: "Approve" }).waitFor();
  writeFileSync(join(workspace, "stale"), "a person's");
  await sees("It cannot be approved now");
  assert.equal(await page.getByRole("button", { name: "Approve" }).count(), 0);
  await inspect("stale", false);
  await link("Needs you").click();
  await inspect("home-stale");
  toolpen("reject", id);
}

async function saysWhenItHasStoppedUpdating(): Promise<void> {
  const stopped = page.getByRole("alert").getByText(/This page has not updated since \d\d:\d\d:\d\d UTC/);
  await page.goto(`${root}/calls`);
  // A console that hangs, and then one that is gone.
  let release = (): void => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  await page.route("**/pulse", (route) => released.then(() => route.abort()));
  await stopped.waitFor();
  await inspect("stopped");
  release();
  await sees("or answers with an error");
  await page.unrouteAll({ behavior: "wait" });
  await stopped.waitFor({ state: "detached" });
  // A list in which a person has selected text.
  await page.locator("#calls tbody").selectText();
  const id = act("probe_look", ["big", "1"]);
  await sees("waits while you type or select");
  await page.evaluate(() => getSelection()?.removeAllRanges());
  await link(id).waitFor();
  await stopped.waitFor({ state: "detached" });
}

/** Another port of the same host gets no cookie. If it knew the root, the other checks would stand in its way. */
async function resistsAnotherOrigin(): Promise<void> {
  const id = act("probe_act", ["write", "/workspace/forged", "x"]);
  await page.goto(`${root}/calls/${id}`);
  const form = await page.locator("form[action$=approve]").evaluate((element) => element.outerHTML);
  const heard: string[] = [];
  const site = createServer((request, reply) => {
    heard.push(`${request.headers.cookie} ${request.headers.referer}`);
    reply.setHeader("content-type", "text/html");
    reply.end(`<iframe src="${root}/"></iframe>${form.replace('action="', `action="${origin}`)}`);
  });
  await new Promise<void>((listening) => site.listen(0, "127.0.0.1", listening));
  const other = await context.newPage();
  await other.goto(`http://127.0.0.1:${(site.address() as AddressInfo).port}/`);
  assert.equal(heard[0], "undefined undefined");
  assert.equal(await other.frameLocator("iframe").locator("#page").count(), 0);
  const [reply] = await Promise.all([other.waitForResponse(/approve/), other.getByRole("button").click()]);
  assert.equal(reply.status(), 403);
  assert(!existsSync(join(workspace, "forged")));
  await other.close();
  site.close();
  // A decision from a terminal shows on the open page.
  await page.bringToFront();
  toolpen("approve", id);
  await link("Reload to decide").waitFor();
  assert.equal(await page.getByRole("button", { name: "Undo" }).count(), 0);
}

async function acceptsOnlyTheUpdateThatItShowed(): Promise<void> {
  await link("Needs you").click();
  await link("Compare probe").click();
  await inspect("update");
  toolpen("pin", "probe-3.0.0.wasm", "--yes");
  await sees("Reload it before you decide");
  await page.getByLabel("Accept the widening changes").check();
  await press("Accept and pin");
  await sees("has changed since it was shown");
  await inspect("refusal", false);
  await link("Go back").click();
  await page.getByLabel("Accept the widening changes").check();
  await press("Accept and pin");
  await sees("Pinned probe 3.0.0");
}

async function pardonsAndRevokes(): Promise<void> {
  await page.goto(`${root}/tools/rogue_look`);
  await inspect("quarantined");
  await press("Pardon");
  assert.equal(standing("rogue_look"), "probation");
  await page.getByText("Revoke this version").click();
  await page.getByLabel("Reason").fill(hostile);
  await page.getByLabel("for good").check();
  await press("Revoke");
  assert.equal(standing("rogue_look"), "revoked");
  await inspect("incident");
  const [download] = await Promise.all([page.waitForEvent("download"), link("Export CSV").click()]);
  assert(readFileSync(await download.path(), "utf8").includes('"rogue_look","violation"'));
  await link("Incidents").click();
  await inspect("incidents");
  await link("History").click();
  await inspect("history");
}

try {
  await signsIn();
  await promotes();
  await approvesAndUndoes();
  await approvesAndUndoesARun();
  await pagesThroughALongDiff();
  await actsOnceOnADoubleClick();
  await dropsApproveFromAStaleChange();
  await saysWhenItHasStoppedUpdating();
  await resistsAnotherOrigin();
  await acceptsOnlyTheUpdateThatItShowed();
  await pardonsAndRevokes();
  await press("Sign out");
  assert.equal((await page.goto(`${root}/`))?.status(), 401);
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}

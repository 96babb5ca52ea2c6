// What QuickJS lacks in a component: a console, random numbers that differ between calls, `fetch` and async exports.

import { getStderr } from "wasi:cli/stderr@0.2.12";
import { getRandomU64 } from "wasi:random/random@0.2.12";
import { encodeUtf8 } from "./bytes.js";
import { wrapCalls } from "./exports.js";
import { makeFetch } from "./fetch.js";
import { Headers, Request, Response } from "./messages.js";
import { QueuedPromise, queueMicrotask, settle } from "./promise.js";

/** The most that one WASI write takes. */
const CHUNK = 4096;

/** @param {unknown} value */
function show(value) {
  if (value instanceof Error) return `${value}\n${value.stack}`;
  if (typeof value !== "object") return String(value);
  try {
    return JSON.stringify(value, (_, member) => (typeof member === "bigint" ? String(member) : member));
  } catch {
    return "[object]";
  }
}

/** @param {unknown[]} values */
function log(...values) {
  const bytes = encodeUtf8(`${values.map(show).join(" ")}\n`);
  // Never kept: a handle that a top-level statement got at build time means nothing in a call.
  const stderr = /** @type {ReturnType<typeof getStderr> & Disposable} */ (getStderr());
  for (let start = 0; start < bytes.length; start += CHUNK) {
    stderr.blockingWriteAndFlush(bytes.slice(start, start + CHUNK));
  }
  stderr[Symbol.dispose]();
}

export const console = { log, debug: log, info: log, warn: log, error: log, trace: log };

// The engine's own generator is seeded at build time, so every call would draw the same numbers.
Math.random = () => Number(BigInt(getRandomU64()) >> 11n) / 2 ** 53;

export const fetch = makeFetch(async (pollable) => {
  // Other jobs go first, so that requests which were started together are all under way before any blocks.
  await undefined;
  pollable.block();
});

Object.assign(globalThis, { Promise: QueuedPromise, queueMicrotask, fetch, Headers, Request, Response });

/**
 * Makes an export return its promise's value, since the engine takes whatever a function returns for its result.
 * @param {unknown} exported
 */
export function wrapExport(exported) {
  return wrapCalls(exported, (call) => settle(call()));
}

// What QuickJS lacks in a component, over WASI: a console, and random numbers that differ from call to call.

import { getStderr } from "wasi:cli/stderr@0.2.12";
import { getRandomU64 } from "wasi:random/random@0.2.12";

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
  const line = unescape(encodeURIComponent(`${values.map(show).join(" ")}\n`.toWellFormed()));
  const bytes = Uint8Array.from(line, (byte) => byte.charCodeAt(0));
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

// What StarlingMonkey lacks in a component: a whole `fetch`, and a word on why a tool has crashed.

import { wrapCalls } from "./exports.js";
import { makeFetch } from "./fetch.js";

const POLL_MILLISECONDS = 1;

// To block would stop the timers, and so an abort after a time-out.
globalThis.fetch = makeFetch(async (pollable, signal) => {
  while (!pollable.ready()) {
    await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
    if (signal?.aborted) throw signal.reason;
  }
});

// The engine has no `bytes`. Its `text` and `json` keep a byte order mark, and fail on what is not UTF-8.
Response.prototype.bytes = async function () {
  return new Uint8Array(await this.arrayBuffer());
};
Response.prototype.text = async function () {
  return new TextDecoder().decode(await this.arrayBuffer());
};
Response.prototype.json = async function () {
  return JSON.parse(await this.text());
};

/** @param {unknown} error */
function log(error) {
  if (error instanceof Error) console.error(`${error}\n${error.stack}`);
  throw error;
}

/**
 * Makes an export put a thrown Error on stderr, since the engine crashes on one without saying what it was.
 * @param {unknown} exported
 */
export function wrapExport(exported) {
  return wrapCalls(exported, (call) => {
    try {
      const result = call();
      return result instanceof Promise ? result.catch(log) : result;
    } catch (error) {
      return log(error);
    }
  });
}

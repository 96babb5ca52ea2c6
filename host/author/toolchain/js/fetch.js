// `fetch` for both engines. StarlingMonkey's own follows no redirect, and never says why a request failed.

import { exchange } from "./exchange.js";
import { resolve } from "./url.js";

/** @typedef {import("./exchange.js").Hop} Hop */

const MOST_REDIRECTS = 20;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const BODILESS_STATUSES = [204, 205, 304];
const BODY_HEADERS = ["content-encoding", "content-language", "content-location", "content-type"];
const CREDENTIAL_HEADERS = ["authorization", "cookie", "proxy-authorization"];

/** @param {import("./exchange.js").Wait} wait how the engine waits for a reply */
export function makeFetch(wait) {
  /**
   * @param {RequestInfo | URL} input
   * @param {RequestInit} [init]
   */
  return async function fetch(input, init) {
    const request = new Request(input, init);
    const redirect = init?.redirect ?? request.redirect ?? "follow";
    const signal = init?.signal ?? request.signal;
    const headers = new Headers(request.headers);
    /** @type {Hop} */
    let hop = {
      method: request.method,
      url: resolve(request.url),
      headers,
      body: new Uint8Array(await request.arrayBuffer()),
    };
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      // StarlingMonkey's `throwIfAborted` crashes the engine.
      if (signal?.aborted) throw signal.reason;
      const reply = await exchange(hop, wait, signal);
      const location = REDIRECT_STATUSES.includes(reply.status) ? reply.headers.get("location") : null;
      if (location === null || redirect === "manual") {
        const body = BODILESS_STATUSES.includes(reply.status) ? null : reply.body;
        return Object.defineProperties(new Response(body, reply), {
          url: { value: hop.url.href },
          redirected: { value: redirects > 0 },
        });
      }
      if (redirect === "error") throw new TypeError(`cannot fetch ${request.url}: it redirects to ${location}`);
      hop = redirected(hop, reply.status, location);
    }
    throw new TypeError(`cannot fetch ${request.url}: it redirects more than ${MOST_REDIRECTS} times`);
  };
}

/**
 * The request that a redirect asks for.
 * @param {Hop} hop
 * @param {number} status
 * @param {string} location
 * @returns {Hop}
 */
function redirected(hop, status, location) {
  // A header's characters are bytes, so each is escaped by itself.
  const url = resolve(location.replace(/[\x80-\xff]/g, escape), hop.url);
  const isSameOrigin = url.scheme === hop.url.scheme && url.authority === hop.url.authority;
  const becomesGet = status === 303 ? hop.method !== "HEAD" : status < 303 && hop.method === "POST";
  const headers = new Headers(hop.headers);
  for (const name of [...(isSameOrigin ? [] : CREDENTIAL_HEADERS), ...(becomesGet ? BODY_HEADERS : [])]) {
    headers.delete(name);
  }
  return becomesGet ? { method: "GET", url, headers, body: new Uint8Array() } : { ...hop, url, headers };
}

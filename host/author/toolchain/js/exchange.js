// One request and its reply, through wasi:http and so through the host's gate.

import { handle } from "wasi:http/outgoing-handler@0.2.12";
import { Fields, OutgoingBody, OutgoingRequest } from "wasi:http/types@0.2.12";
import { decodeLatin1, encodeLatin1 } from "./bytes.js";

/** @typedef {{method: string, url: import("./url.js").Target, headers: Headers, body: Uint8Array}} Hop */
/** @typedef {(pollable: {ready(): boolean, block(): void}, signal?: AbortSignal | null) => Promise<void>} Wait */

/** The most that one WASI write takes. */
const WRITE_BYTES = 4096;
const READ_BYTES = 1n << 20n;

/** @type {Record<string, string>} */
const REASONS = {
  "HTTP-request-denied": "toolpen denied it, since the tool's HTTP rules or the kind of call do not allow it",
  "destination-IP-prohibited": "toolpen denied it, since its address is not public",
  "DNS-error": "the host's name was not found",
  "connection-refused": "the server refused the connection",
  "TLS-certificate-error": "the server's certificate is not trusted",
};

/**
 * Sends a request at once, and rejects with a TypeError if it gets no reply.
 * @param {Hop} hop
 * @param {Wait} wait
 * @param {AbortSignal | null} [signal]
 */
export async function exchange(hop, wait, signal) {
  /** @type {any[]} */
  const handles = [];
  /** @type {<T>(handle: T) => T} */
  const hold = (handle) => {
    handles.push(handle);
    return handle;
  };
  try {
    const future = hold(send(hop));
    await wait(hold(future.subscribe()), signal);
    const outcome = future.get()?.val;
    if (outcome?.tag !== "ok") throw outcome?.val;
    const response = hold(outcome.val);
    const headers = new Headers();
    for (const [name, value] of hold(response.headers()).entries()) headers.append(name, decodeLatin1(value));
    return { status: response.status(), headers, body: readAll(hold(hold(response.consume()).stream())) };
  } catch (error) {
    if (signal?.aborted) throw signal.reason;
    const code = codeOf(error);
    throw new TypeError(`cannot ${hop.method} ${hop.url.href}: ${REASONS[code] ?? code.replaceAll("-", " ")}`);
  } finally {
    // A child must go before its parent.
    handles.reverse().forEach(close);
  }
}

/** @param {Hop} hop */
function send({ method, url, headers, body }) {
  const request = new OutgoingRequest(fieldsOf(headers));
  try {
    request.setMethod({ tag: "other", val: method });
    request.setScheme({ tag: url.scheme === "http" ? "HTTP" : "HTTPS" });
    request.setAuthority(url.authority);
    request.setPathWithQuery(url.path + url.query);
  } catch {
    close(request);
    throw "its method or its URL is not valid";
  }
  const outgoing = request.body();
  const future = handle(request, undefined);
  const stream = outgoing.write();
  try {
    for (let start = 0; start < body.length; start += WRITE_BYTES) {
      stream.blockingWriteAndFlush(body.slice(start, start + WRITE_BYTES));
    }
  } catch {
    // The host has stopped reading, and its answer says why.
  }
  close(stream);
  OutgoingBody.finish(outgoing, undefined);
  return future;
}

/**
 * Leaves out the headers that are the host's to set, as `fetch` does.
 * @param {Headers} headers
 */
function fieldsOf(headers) {
  const fields = new Fields();
  for (const [name, value] of headers) {
    try {
      if (name !== "content-length") fields.append(name, encodeLatin1(value));
    } catch (error) {
      if (codeOf(error) === "forbidden") continue;
      close(fields);
      throw `the header ${name} is not valid, or the headers are too long`;
    }
  }
  return fields;
}

/** @param {{blockingRead(length: bigint): Uint8Array}} stream */
function readAll(stream) {
  const chunks = [];
  try {
    for (;;) chunks.push(stream.blockingRead(READ_BYTES));
  } catch (error) {
    if (codeOf(error) !== "closed") throw error;
  }
  const bytes = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  let length = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, length);
    length += chunk.length;
  }
  return bytes;
}

/**
 * A call may hold only so many handles, and the collector is in no hurry.
 * @param {any} handle
 */
function close(handle) {
  handle[Symbol.dispose ?? Symbol.for("dispose")]();
}

/** @param {any} error */
function codeOf(error) {
  return String(error?.payload?.tag ?? error?.tag ?? error);
}

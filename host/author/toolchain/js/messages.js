// `Headers`, `Request` and `Response` for QuickJS. A body is bytes in memory, and never a stream.

import { decodeUtf8, encodeUtf8 } from "./bytes.js";

export class Headers {
  /** @type {Map<string, string[]>} */
  #values = new Map();

  /** @param {any} [init] pairs, or an object */
  constructor(init) {
    for (const [name, value] of init?.[Symbol.iterator] ? init : Object.entries(init ?? {})) this.append(name, value);
  }

  /**
   * @param {string} name
   * @param {unknown} value
   */
  append(name, value) {
    const key = keyOf(name);
    this.#values.set(key, [...(this.#values.get(key) ?? []), valueFor(key, value)]);
  }

  /**
   * @param {string} name
   * @param {unknown} value
   */
  set(name, value) {
    this.#values.set(keyOf(name), [valueFor(name, value)]);
  }

  /** @param {string} name */
  get(name) {
    return this.#values.get(keyOf(name))?.join(", ") ?? null;
  }

  getSetCookie() {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  /** @param {string} name */
  has(name) {
    return this.#values.has(keyOf(name));
  }

  /** @param {string} name */
  delete(name) {
    this.#values.delete(keyOf(name));
  }

  /** @returns {Generator<[string, string]>} */
  *entries() {
    for (const name of [...this.#values.keys()].sort()) {
      for (const value of name === "set-cookie" ? this.getSetCookie() : [this.get(name) ?? ""]) yield [name, value];
    }
  }

  *keys() {
    for (const [name] of this) yield name;
  }

  *values() {
    for (const [, value] of this) yield value;
  }

  /** @param {(value: string, name: string, headers: Headers) => void} visit */
  forEach(visit) {
    for (const [name, value] of this) visit(value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }
}

/** @param {string} name */
function keyOf(name) {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) throw new TypeError(`"${name}" is not a header's name`);
  return String(name).toLowerCase();
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function valueFor(name, value) {
  const text = String(value).replace(/^[ \t\r\n]+|[ \t\r\n]+$/g, "");
  if (/[\0\r\n\u0100-\uffff]/.test(text)) throw new TypeError(`the header ${name} must be one line of Latin-1`);
  return text;
}

/**
 * A body's bytes, with the media type that it implies.
 * @param {any} body
 * @returns {[Uint8Array<ArrayBuffer>, string?]}
 */
function extract(body) {
  if (body instanceof ArrayBuffer) return [new Uint8Array(body.slice())];
  if (ArrayBuffer.isView(body)) return [new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice()];
  if (body[Symbol.toStringTag] === "URLSearchParams") {
    return [encodeUtf8(String(body)), "application/x-www-form-urlencoded;charset=UTF-8"];
  }
  // Anything else of this kind would be sent as "[object Object]".
  if (body.toString === Object.prototype.toString) {
    throw new TypeError("a body must be a string, bytes or URLSearchParams: for JSON, use JSON.stringify");
  }
  return [encodeUtf8(String(body)), "text/plain;charset=UTF-8"];
}

/** What a request and a response share. */
class Message {
  /** @type {Uint8Array<ArrayBuffer> | undefined} */
  #bytes;
  bodyUsed = false;

  /**
   * @param {unknown} body
   * @param {unknown} headers
   */
  constructor(body, headers) {
    const [bytes, type] = body === null || body === undefined ? [] : extract(body);
    this.#bytes = bytes;
    this.headers = new Headers(headers);
    if (type && !this.headers.has("content-type")) this.headers.set("content-type", type);
  }

  /** @param {Message} message */
  static unread(message) {
    if (message.bodyUsed) throw new TypeError("the body has been read already");
    return message.#bytes;
  }

  async bytes() {
    const bytes = Message.unread(this);
    this.bodyUsed = bytes !== undefined;
    return bytes ?? new Uint8Array();
  }

  async arrayBuffer() {
    return (await this.bytes()).buffer;
  }

  async text() {
    return decodeUtf8(await this.bytes());
  }

  async json() {
    return JSON.parse(await this.text());
  }
}

export class Request extends Message {
  /**
   * @param {unknown} input a URL, or another request
   * @param {RequestInit} [init]
   */
  constructor(input, init) {
    const base = input instanceof Request ? input : undefined;
    super(init?.body ?? (base && Message.unread(base)), init?.headers ?? base?.headers);
    /** @type {string} */
    this.url = base?.url ?? String(input);
    /** @type {string} */
    this.method = (init?.method ?? base?.method ?? "GET").replace(STANDARD_METHOD, (name) => name.toUpperCase());
    /** @type {string} */
    this.redirect = init?.redirect ?? base?.redirect ?? "follow";
    /** @type {AbortSignal | undefined} */
    this.signal = init?.signal ?? base?.signal;
    if (["GET", "HEAD"].includes(this.method) && Message.unread(this)) {
      throw new TypeError(`a ${this.method} request cannot have a body`);
    }
  }

  clone() {
    return new Request(this);
  }
}

/** The methods that `fetch` takes in either case. */
const STANDARD_METHOD = /^(delete|get|head|options|post|put)$/i;

export class Response extends Message {
  url = "";
  redirected = false;

  /**
   * @param {unknown} [body]
   * @param {{status?: number, statusText?: string, headers?: unknown}} [init]
   */
  constructor(body, init) {
    super(body, init?.headers);
    this.status = init?.status ?? 200;
    this.statusText = init?.statusText ?? "";
  }

  get ok() {
    return this.status >= 200 && this.status < 300;
  }

  clone() {
    return Object.assign(new Response(Message.unread(this), this), { url: this.url, redirected: this.redirected });
  }
}

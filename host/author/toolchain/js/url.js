// Resolving and splitting the URL of a request. The host normalises it in full, and a whole `URL` would add 6 MB.

/** @typedef {{scheme: "http" | "https", authority: string, path: string, query: string, href: string}} Target */

const PARTS = /^(?:([a-z][a-z\d+.-]*):)?(?:\/\/([^/?#]*))?([^?#]*)(\?[^#]*)?/i;
const DEFAULT_PORTS = { http: /:(80)?$/, https: /:(443)?$/ };

/**
 * @param {string} reference a URL, which may be relative if there is a `base`
 * @param {Target} [base]
 * @returns {Target}
 */
export function resolve(reference, base) {
  let [, named, authority, path = "", query] = PARTS.exec(reference.trim()) ?? [];
  const scheme = named?.toLowerCase() ?? base?.scheme;
  if (base && authority === undefined && scheme === base.scheme) {
    authority = base.authority;
    if (!path) query ??= base.query;
    if (!path.startsWith("/")) path = path ? base.path.replace(/[^/]*$/, "") + path : base.path;
  }
  if (!authority || (scheme !== "http" && scheme !== "https")) {
    throw new TypeError(`cannot fetch ${reference}: a URL must begin with https:// or http://`);
  }
  authority = authority.toLowerCase().replace(DEFAULT_PORTS[scheme], "");
  path = escaped(withoutDots(path));
  query = escaped(query ?? "");
  return { scheme, authority, path, query, href: `${scheme}://${authority}${path}${query}` };
}

/** @param {string} path */
function withoutDots(path) {
  const names = path.split("/").slice(1);
  const kept = [];
  for (const name of names) {
    if (name === "..") kept.pop();
    else if (name !== ".") kept.push(name);
  }
  if (names.at(-1) === "." || names.at(-1) === "..") kept.push("");
  return `/${kept.join("/")}`;
}

/**
 * Escapes what cannot stand in a request's first line.
 * @param {string} text
 */
function escaped(text) {
  return text.toWellFormed().replace(/[^!-~]+|["<>`]/g, encodeURIComponent);
}

// Files in a tool's mounts, over WASI. A failure is thrown as a string, which becomes the tool's error.

import { getDirectories } from "wasi:filesystem/preopens@0.2.12";

/** @typedef {ReturnType<typeof getDirectories>[number][0]} Descriptor */

const CHUNK = 1 << 20;
const MOST_ARGUMENTS = 1 << 14;
const FOLLOW = { symlinkFollow: true };

/** @type {Record<string, string>} */
const REASONS = {
  "no-entry": "there is no such file or folder",
  "is-directory": "it is a folder",
  "not-directory": "a part of the path is not a folder",
  "not-permitted": "this tool is not allowed to",
  access: "this tool is not allowed to",
};

/** @param {string} path */
export function readBytes(path) {
  return withOpen("read", path, {}, { read: true }, (file) => {
    const bytes = new Uint8Array(Number(file.stat().size));
    let length = 0;
    while (length < bytes.length) {
      const [chunk] = file.read(BigInt(Math.min(CHUNK, bytes.length - length)), BigInt(length));
      if (chunk.length === 0) break;
      bytes.set(chunk, length);
      length += chunk.length;
    }
    return bytes.subarray(0, length);
  });
}

/**
 * Reads UTF-8. A byte order mark stays in the text, so that writing the text back keeps it.
 * @param {string} path
 */
export function readText(path) {
  const bytes = readBytes(path);
  let binary = "";
  for (let start = 0; start < bytes.length; start += MOST_ARGUMENTS) {
    binary += Reflect.apply(String.fromCharCode, null, bytes.subarray(start, start + MOST_ARGUMENTS));
  }
  try {
    // These two are native. In QuickJS, TextDecoder is a script, and many times slower.
    return decodeURIComponent(escape(binary));
  } catch {
    throw `cannot read ${path}: it is not UTF-8`;
  }
}

/**
 * Creates or replaces a file.
 * @param {string} path
 * @param {Uint8Array} bytes
 */
export function writeBytes(path, bytes) {
  withOpen("write", path, { create: true, truncate: true }, { write: true }, (file) => {
    for (let done = 0; done < bytes.length; ) {
      done += Number(file.write(bytes.slice(done, done + CHUNK), BigInt(done)));
    }
  });
}

/**
 * @param {string} path
 * @param {string} text
 */
export function writeText(path, text) {
  const binary = unescape(encodeURIComponent(text.toWellFormed()));
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  writeBytes(path, bytes);
}

/**
 * The names in a folder, sorted.
 * @param {string} path
 */
export function list(path) {
  return withOpen("list", path, { directory: true }, { read: true }, (folder) => {
    const entries = folder.readDirectory();
    const names = [];
    for (let entry = entries.readDirectoryEntry(); entry; entry = entries.readDirectoryEntry()) names.push(entry.name);
    close(entries);
    return names.sort();
  });
}

/** @param {string} path */
export function exists(path) {
  return inMount("find", path, (mount, within) => {
    try {
      mount.statAt(FOLLOW, within);
      return true;
    } catch (error) {
      if (codeOf(error) === "no-entry") return false;
      throw error;
    }
  });
}

/**
 * @template T
 * @param {string} verb
 * @param {string} path
 * @param {Parameters<Descriptor["openAt"]>[2]} how
 * @param {Parameters<Descriptor["openAt"]>[3]} access
 * @param {(file: Descriptor) => T} use
 */
function withOpen(verb, path, how, access, use) {
  return inMount(verb, path, (mount, within) => {
    const file = mount.openAt(FOLLOW, within, how, access);
    try {
      return use(file);
    } finally {
      close(file);
    }
  });
}

/**
 * Gives `use` the mount that holds a path such as /workspace/notes.txt, and the path within it.
 * @template T
 * @param {string} verb
 * @param {string} path
 * @param {(mount: Descriptor, within: string) => T} use
 */
function inMount(verb, path, use) {
  const mounts = getDirectories();
  try {
    const found = mounts.find(([, root]) => `${path}/`.startsWith(`${root}/`));
    if (!found) throw `it is in none of this tool's mounts (${mounts.map(([, root]) => root).join(", ")})`;
    return use(found[0], path.slice(found[1].length).replace(/^\/+/, "") || ".");
  } catch (error) {
    throw `cannot ${verb} ${path}: ${REASONS[codeOf(error)] ?? codeOf(error)}`;
  } finally {
    for (const [mount] of mounts) close(mount);
  }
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
  return String(error?.payload ?? error);
}

// The tools that wit/pack.wit declares. To fail, a tool throws a string.

import { exists, readText, writeText } from "./files.js";

export const tools = {
  /** @param {string} path */
  count(path) {
    return measure(readText(path));
  },

  /**
   * @param {string} path
   * @param {string} line
   */
  append(path, line) {
    let text = exists(path) ? readText(path) : "";
    const ending = text.includes("\r\n") ? "\r\n" : "\n";
    if (text && !text.endsWith("\n")) text += ending;
    text += line + ending;
    writeText(path, text);
    return measure(text);
  },

  /** @param {number} id */
  async lookup(id) {
    const response = await fetch(`https://example.com/notes/${id}`).catch((error) => {
      throw `cannot get note ${id}: ${error.message}`;
    });
    if (!response.ok) throw `cannot get note ${id}: the server answered ${response.status}`;
    return response.text();
  },
};

/** @param {string} text */
function measure(text) {
  return { words: text.match(/\S+/g)?.length ?? 0, lines: text.match(/[^\n]*\n|[^\n]+/g)?.length ?? 0 };
}

// How jco bundles the author's modules.

import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { lowerAsync } from "./lower.mjs";

/** @param {string} name */
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

// It is staged only if that is the engine.
const isQuickJs = existsSync(beside("quickjs.js"));

// jco's own `console` and `fetch` need imports that no WASI host has.
const QUICKJS_GLOBALS = {
  console: [beside("quickjs.js"), "console"],
  fetch: [beside("quickjs.js"), "fetch"],
  Headers: [beside("messages.js"), "Headers"],
  Request: [beside("messages.js"), "Request"],
  Response: [beside("messages.js"), "Response"],
};

const ADVICE =
  "For files, use the files.js that `toolpen new --lang js` writes. " +
  'For timers, set `engine = "starlingmonkey"` under [build] in pack.toml';

/** The name under which the entry module exports its engine's `wrapExport`. */
const WRAPPER = "toolpenWrapExport";

/** Passes each of the author's exports through the wrapper. Only the whole bundle shows which there are. */
const wrapExports = {
  name: "toolpen-exports",
  renderChunk(code) {
    const list = this.parse(code).body.findLast((statement) => statement.type === "ExportNamedDeclaration");
    const wrapper = list.specifiers.find(({ exported }) => exported.name === WRAPPER);
    const wrap = ({ local, exported }, index) =>
      `const ${WRAPPER}${index} = ${wrapper.local.name}(${local.name});\n` +
      `export { ${WRAPPER}${index} as ${code.slice(exported.start, exported.end)} };\n`;
    const wrapped = list.specifiers.filter((specifier) => specifier !== wrapper).map(wrap);
    return code.slice(0, list.start) + code.slice(list.end) + wrapped.join("");
  },
};

export default {
  external: [/^toolpen:/],
  // The comments that name each module would hold the author's paths.
  experimental: { attachDebugInfo: "none" },
  transform: {
    target: "es2022",
    inject: isQuickJs ? QUICKJS_GLOBALS : {},
  },
  plugins: [
    isQuickJs && lowerAsync,
    wrapExports,
    {
      name: "toolpen",
      renderChunk(_code, chunk) {
        const foreign = chunk.imports.filter((id) => id.startsWith("jco:")).join(", ");
        if (foreign) this.error(`the code uses a part of Node that no WASI host has (${foreign}). ${ADVICE}`);
      },
    },
  ],
};

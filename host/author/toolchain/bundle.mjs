// How jco bundles the author's modules.

import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

// It is staged only if that is the engine.
const quickjs = fileURLToPath(new URL("quickjs.js", import.meta.url));

const ADVICE =
  "For files, use the files.js that `toolpen new --lang js` writes. " +
  'For fetch and timers, set `engine = "starlingmonkey"` under [build] in pack.toml';

export default {
  external: [/^toolpen:/],
  // The comments that name each module would hold the author's paths.
  experimental: { attachDebugInfo: "none" },
  transform: {
    target: "es2022",
    // jco's own `console` is one of those imports that no WASI host has.
    inject: existsSync(quickjs) ? { console: [quickjs, "console"] } : {},
  },
  plugins: [
    {
      name: "toolpen",
      renderChunk(_code, chunk) {
        const foreign = chunk.imports.filter((id) => id.startsWith("jco:")).join(", ");
        if (foreign) this.error(`the code uses a part of Node that no WASI host has (${foreign}). ${ADVICE}`);
      },
    },
  ],
};

// The bundler's plugin that makes `async` work on QuickJS, with the promises of `promise.js`.

import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

// The bundler is a dependency of jco, which is the running program.
const utilities = createRequire(realpathSync(process.argv[1])).resolve("rolldown/utils");
const { transformSync } = await import(pathToFileURL(utilities).href);

export const lowerAsync = {
  name: "toolpen-async",

  // The engine's `await` always uses the engine's promises. ES2016 has none, so an async function becomes a generator
  // that the global `Promise` drives. Other modules keep their newer syntax, which is faster.
  transform(code, id, { moduleType }) {
    if (!/^[jt]sx?$/.test(moduleType) || !/\basync\b/.test(code)) return null;
    const lowered = transformSync(id, code, { lang: moduleType, sourceType: "unambiguous", target: "es2016" });
    // The bundler reports a syntax error itself, with its place.
    return lowered.errors.length > 0 ? null : { code: lowered.code, moduleType: "js" };
  },
};

// The bundler's plugin that makes `async` work on QuickJS, with the promises of `promise.js`.

import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

// The bundler is a dependency of jco, which is the running program.
const utilities = createRequire(realpathSync(process.argv[1])).resolve("rolldown/utils");
const { parseSync, transformSync, Visitor } = await import(pathToFileURL(utilities).href);

export const lowerAsync = {
  name: "toolpen-async",

  // The engine's `await` always uses the engine's promises. ES2016 has none, so an async function becomes a generator
  // that the global `Promise` drives. Other modules keep their newer syntax, which is faster.
  transform(code, id, { moduleType }) {
    if (!/^[jt]sx?$/.test(moduleType) || !/\basync\b/.test(code)) return null;
    const syntax = { lang: moduleType, sourceType: "unambiguous" };
    const source = hideSpecimens(code, parseSync(id, code, syntax).program);
    const lowered = transformSync(id, source, { ...syntax, target: "es2016" });
    // The bundler reports a syntax error itself, with its place.
    return lowered.errors.length > 0 ? null : { code: lowered.code, moduleType: "js" };
  },
};

/**
 * Libraries reach the engine's own prototypes through an empty function, as in `getPrototypeOf(async function* () {})`.
 * Such a function must stay as it is, so it becomes a string for `eval`.
 */
function hideSpecimens(code, program) {
  const specimens = [];
  const note = (node) => {
    if (node?.type === "ParenthesizedExpression") note(node.expression);
    else if (node?.async && node.body.body?.length === 0) specimens.push(node);
  };
  new Visitor({
    CallExpression: (call) => call.callee.property?.name === "getPrototypeOf" && note(call.arguments[0]),
    MemberExpression: (member) => member.property.name === "constructor" && note(member.object),
  }).visit(program);
  const hide = (text, { start, end, generator }) =>
    `${text.slice(0, start)}(0, eval)("(async function${generator ? "*" : ""} () {})")${text.slice(end)}`;
  return specimens.sort((a, b) => b.start - a.start).reduce(hide, code);
}

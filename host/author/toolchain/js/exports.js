// Stepping in around each call of an export.

/**
 * @param {any} exported a function, or an object that implements an interface
 * @param {(call: () => unknown) => unknown} around makes the call, and gives its result
 */
export function wrapCalls(exported, around) {
  /**
   * A proxy, so that a resource's class can still be constructed.
   * @param {any} member
   * @param {object} [owner]
   */
  const wrap = (member, owner) =>
    typeof member === "function"
      ? new Proxy(member, { apply: (run, _, values) => around(() => Reflect.apply(run, owner, values)) })
      : member;
  if (typeof exported !== "object" || exported === null) return wrap(exported);
  return new Proxy({}, { get: (_, name) => wrap(exported[name], exported) });
}

// StarlingMonkey crashes on a thrown Error without a word of what it was. This puts it on stderr first.

/** @param {unknown} error */
function log(error) {
  if (error instanceof Error) console.error(`${error}\n${error.stack}`);
  throw error;
}

/** @param {Record<string, any>} app a module, whose objects implement the exported interfaces */
export function logErrors(app) {
  for (const exported of Object.values(app).filter((value) => value?.constructor === Object)) {
    for (const [name, member] of Object.entries(exported)) {
      // A capital marks a resource's class.
      if (typeof member !== "function" || !/^[a-z]/.test(name)) continue;
      Reflect.set(exported, name, (/** @type {unknown[]} */ ...values) => {
        try {
          const result = member.apply(exported, values);
          return result instanceof Promise ? result.catch(log) : result;
        } catch (error) {
          return log(error);
        }
      });
    }
  }
}

// Promises that an export can wait for on QuickJS.
//
// QuickJS runs its own promises' jobs only at build time, and gives a script no way to run them. So this `Promise`
// replaces the engine's, and keeps its jobs in a queue that `settle` runs. `lower.mjs` makes `await` use it.

/** @typedef {"pending" | "fulfilled" | "rejected"} State */
/** @typedef {(value: any) => unknown} Handler */

const queueInEngine = globalThis.queueMicrotask;

/** @type {(() => void)[]} */
let jobs = [];
let isEngineAsked = false;

/** @param {() => void} job */
export function queueMicrotask(job) {
  jobs.push(job);
  if (isEngineAsked) return;
  // For an `await` at the top level of a module, which is the engine's own. In a call, the engine never gets to this.
  isEngineAsked = true;
  queueInEngine(() => {
    runJobs();
    isEngineAsked = false;
  });
}

function runJobs() {
  while (jobs.length > 0) {
    const due = jobs;
    jobs = [];
    for (const job of due) job();
  }
}

/**
 * Runs every job, and gives the value of `result` as `await` would.
 * @param {any} result what an export returned
 */
export function settle(result) {
  /** @type {() => unknown} */
  let conclude = () => {
    throw new Error("the tool awaits a promise that nothing settles");
  };
  QueuedPromise.resolve(result).then(
    (value) => {
      conclude = () => value;
    },
    (reason) => {
      conclude = () => {
        throw reason;
      };
    },
  );
  runJobs();
  return conclude();
}

export class QueuedPromise {
  /** @type {State} */
  #state = "pending";
  /** @type {unknown} */
  #value;
  /** @type {(() => void)[]} */
  #waiting = [];

  /** @param {(resolve: Handler, reject: Handler) => void} executor */
  constructor(executor) {
    if (typeof executor !== "function") throw new TypeError("a promise needs a function");
    this.#follow(executor);
  }

  /**
   * Takes the first outcome that `executor` reports or throws.
   * @param {(resolve: Handler, reject: Handler) => void} executor
   */
  #follow(executor) {
    let isDecided = false;
    /** @type {(decide: Handler) => Handler} */
    const once = (decide) => (value) => {
      if (isDecided) return;
      isDecided = true;
      decide(value);
    };
    const resolve = once((value) => this.#resolve(value));
    const reject = once((reason) => this.#conclude("rejected", reason));
    try {
      executor(resolve, reject);
    } catch (error) {
      reject(error);
    }
  }

  /** @param {any} value */
  #resolve(value) {
    try {
      if (value === this) throw new TypeError("a promise cannot be resolved with itself");
      const then = Object(value) === value ? value.then : undefined;
      if (typeof then === "function") queueMicrotask(() => this.#follow(then.bind(value)));
      else this.#conclude("fulfilled", value);
    } catch (error) {
      this.#conclude("rejected", error);
    }
  }

  /**
   * @param {State} state
   * @param {unknown} value
   */
  #conclude(state, value) {
    this.#state = state;
    this.#value = value;
    for (const reaction of this.#waiting.splice(0)) queueMicrotask(reaction);
  }

  /**
   * @param {Handler} [onFulfilled]
   * @param {Handler} [onRejected]
   * @returns {QueuedPromise}
   */
  // biome-ignore lint/suspicious/noThenProperty: this is a promise
  then(onFulfilled, onRejected) {
    return new QueuedPromise((resolve, reject) => {
      const react = () => {
        const [handle, passOn] = this.#state === "fulfilled" ? [onFulfilled, resolve] : [onRejected, reject];
        try {
          if (typeof handle === "function") resolve(handle(this.#value));
          else passOn(this.#value);
        } catch (error) {
          reject(error);
        }
      };
      if (this.#state === "pending") this.#waiting.push(react);
      else queueMicrotask(react);
    });
  }

  /** @param {unknown} value */
  static resolve(value) {
    return value instanceof QueuedPromise ? value : new QueuedPromise((resolve) => resolve(value));
  }
}

// The language defines all else, such as `all` and `finally`, through the constructor, `resolve` and `then`.
// So the engine's own versions work on this class.
Object.setPrototypeOf(QueuedPromise, Promise);
Object.setPrototypeOf(QueuedPromise.prototype, Promise.prototype);

// A run: the calls of one conversation, and the operator's decisions on them.

import type { Commands } from "./commands.js";
import type { Connection, Scope } from "./connection.js";
import { ToolpenError } from "./error.js";
import type { Approved, Call, Cancellable, JsonObject, Rejected, Review, Tool, Undone } from "./types.js";

/** Made by `pen.run()`. It can approve its own changes, so give a model only `toolsOf(run)`. */
export class Run {
  readonly #scope: Scope;
  readonly #connection: Connection;
  readonly #commands: Commands;

  constructor(scope: Scope, connection: Connection, commands: Commands) {
    this.#scope = scope;
    this.#connection = connection;
    this.#commands = commands;
  }

  /** Give this to `pen.run()` to continue the run, or to `toolpen show --run`. */
  get id(): string {
    return this.#scope.id;
  }

  /** Lists the tools, as MCP defines them. */
  tools({ signal }: Cancellable = {}): Promise<Tool[]> {
    return this.#connection.tools(this.#scope, signal);
  }

  /** Calls a tool. Throws a `ToolpenError` with the call if it is refused, fails or still waits for approval. */
  call(name: string, args: JsonObject = {}, { signal }: Cancellable = {}): Promise<Call> {
    return this.#connection.call(this.#scope, name, args, signal);
  }

  /** Gives the run's net change: what has landed, and what waits. */
  show({ signal }: Cancellable = {}): Promise<Review> {
    return this.#commands.run(["show", `--run=${this.id}`], signal);
  }

  /** Lands exactly the changes that waited in this review. */
  async approve(review: Pick<Review, "digest">, { signal }: Cancellable = {}): Promise<Approved> {
    if (!review?.digest) {
      throw new ToolpenError("usage", "the review has no changes: pass what `show()` returns once some wait");
    }
    return this.#commands.run(["approve", `--run=${this.id}`, `--digest=${review.digest}`], signal);
  }

  /** Drops all that waits in the run. */
  reject({ signal }: Cancellable = {}): Promise<Rejected> {
    return this.#commands.run(["reject", `--run=${this.id}`], signal);
  }

  /** Takes back all that the run has landed, or nothing. `merge` keeps later edits where they do not overlap. */
  undo({ merge, signal }: { merge?: boolean } & Cancellable = {}): Promise<Undone> {
    return this.#commands.run(["undo", `--run=${this.id}`, ...(merge ? ["--merge"] : [])], signal);
  }
}

// A run: the calls of one conversation, and the operator's decisions on them.

import type { Commands } from "./commands.js";
import type { Connection, Scope } from "./connection.js";
import { ToolpenError } from "./error.js";
import type { Approved, Call, Cancellable, JsonObject, Rejected, Review, Tool, Undone } from "./types.js";

/** Whose runs a pen may continue, as far as it knows. `workspaces` is a real path. */
export interface Owner {
  client?: string;
  workspaces?: string;
}

type Shown = Review & { client: string; within?: string | null; mounts?: { workspace?: string } | null };

/** Made by `pen.run()`. It can approve its own changes, so give a model only `toolsOf(run)`. */
export class Run {
  readonly #scope: Scope;
  readonly #connection: Connection;
  readonly #commands: Commands;
  readonly #owner: Owner | undefined;

  /** A run with a new, random id needs no `owner`, since it can be nobody else's. */
  constructor(scope: Scope, connection: Connection, commands: Commands, owner?: Owner) {
    this.#scope = scope;
    this.#connection = connection;
    this.#commands = commands;
    this.#owner = owner;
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
  async show({ signal }: Cancellable = {}): Promise<Review> {
    const shown = await this.#commands.run<Shown>(["show", `--run=${this.id}`], signal);
    // The server refuses calls in another's run, but an operator's command takes any id.
    if (this.#owner && !owns(this.#owner, this.#scope, shown)) {
      throw new ToolpenError("run_taken", `the run ${this.id} is another client's or workspace's: use another id`);
    }
    return shown;
  }

  /** Lands exactly the changes that waited in this review. */
  async approve(review: Pick<Review, "digest">, { signal }: Cancellable = {}): Promise<Approved> {
    if (!review?.digest) {
      throw new ToolpenError("usage", "the review has no changes: pass what `show()` returns once some wait");
    }
    return this.#decide(["approve", `--digest=${review.digest}`], signal);
  }

  /** Drops all that waits in the run. */
  reject({ signal }: Cancellable = {}): Promise<Rejected> {
    return this.#decide(["reject"], signal);
  }

  /** Takes back all that the run has landed, or nothing. `merge` keeps later edits where they do not overlap. */
  undo({ merge, signal }: { merge?: boolean } & Cancellable = {}): Promise<Undone> {
    return this.#decide(["undo", ...(merge ? ["--merge"] : [])], signal);
  }

  async #decide<Printed>(args: string[], signal?: AbortSignal): Promise<Printed> {
    if (this.#owner) await this.show({ signal });
    return this.#commands.run([...args, `--run=${this.id}`], signal);
  }
}

function owns({ client, workspaces }: Owner, { within }: Scope, shown: Shown): boolean {
  const fits = (known: string | undefined, found: unknown) => known === undefined || known === found;
  return fits(client, shown.client) && fits(workspaces, shown.mounts?.workspace) && fits(within, shown.within);
}

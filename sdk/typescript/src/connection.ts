// Lists and calls tools for all of a pen's runs, through one session that is replaced when it ends.

import type { CallToolResult, ElicitRequest, ElicitResult, ListToolsResult } from "@modelcontextprotocol/sdk/types.js";
import type { Endpoint } from "./endpoints.js";
import { closedError, ToolpenError } from "./error.js";
import { REQUEST_BYTES, REQUEST_DEPTH } from "./limits.js";
import { Session } from "./session.js";
import type { Approval, Approver, Call, JsonObject, Outcome, Tool } from "./types.js";

const RUN_KEY = "toolpen/run";
const CALL_KEY = "toolpen/call";

/** The run in which a request is made. */
export interface Scope {
  id: string;
  within?: string;
  approve?: Approver;
}

interface CallInFlight extends Scope {
  /** What `approve` threw. */
  thrown?: unknown;
}

export class Connection {
  readonly #reach: () => Endpoint;
  readonly #client: string;
  readonly #inFlight = new Set<CallInFlight>();
  /** The sessions that take no more requests, and have not yet ended. */
  readonly #retired = new Set<Session>();
  #session?: Session;
  #isClosed = false;

  constructor(reach: () => Endpoint, client: string) {
    this.#reach = reach;
    this.#client = client;
  }

  /** Reaches the server now, and not at the first request. */
  start(): Promise<void> {
    return this.#liveSession().ready;
  }

  async tools({ id, within }: Scope, signal?: AbortSignal): Promise<Tool[]> {
    const tools: Tool[] = [];
    let cursor: string | undefined;
    do {
      const params = { cursor, _meta: { [RUN_KEY]: { id, within } } };
      const page = (await this.#liveSession().request({ method: "tools/list", params }, signal)) as ListToolsResult;
      tools.push(...page.tools);
      cursor = page.nextCursor;
    } while (cursor !== undefined);
    return tools;
  }

  async call(scope: Scope, name: string, args: JsonObject, signal?: AbortSignal): Promise<Call> {
    const params = { name, arguments: args, _meta: { [RUN_KEY]: { id: scope.id, within: scope.within } } };
    requireSendable(args);
    const call: CallInFlight = { ...scope };
    this.#inFlight.add(call);
    try {
      const result = await this.#liveSession().request({ method: "tools/call", params }, signal);
      return readCall(result as CallToolResult, call.thrown);
    } finally {
      this.#inFlight.delete(call);
    }
  }

  /** Sends later requests to a new session. The present one ends once its calls have. */
  renew(): void {
    const session = this.#session;
    if (session === undefined) return;
    this.#session = undefined;
    this.#retired.add(session);
    void session
      .drained()
      .then(() => session.end(closedError()))
      .then(() => this.#retired.delete(session));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.renew();
    await Promise.all([...this.#retired].map((session) => session.end(closedError())));
  }

  #liveSession(): Session {
    if (this.#isClosed) throw closedError();
    if (this.#session?.hasEnded) this.renew();
    this.#session ??= new Session(this.#reach(), this.#client, (question) => this.#answer(question));
    return this.#session;
  }

  /** Puts the server's question to the approver of the run that it names. */
  async #answer({ message, _meta }: ElicitRequest["params"]): Promise<ElicitResult> {
    const approval = { ...(_meta?.[CALL_KEY] as Omit<Approval, "message">), message };
    const calls = [...this.#inFlight].filter((call) => call.id === approval.run);
    const approve = calls[0]?.approve;
    // Two objects for one run may have different approvers, and the question does not say whose call it is about.
    if (approve === undefined || calls.some((call) => call.approve !== approve)) return { action: "decline" };
    try {
      const isApproved = await approve(approval);
      if (typeof isApproved !== "boolean") return { action: "decline" };
      return { action: "accept", content: isApproved ? { approve: true } : { approve: false, reject: true } };
    } catch (error) {
      for (const call of calls) call.thrown = error;
      return { action: "decline" };
    }
  }
}

/** Over HTTP, a message that the server cannot parse would look like the server's failure. */
function requireSendable(args: JsonObject): void {
  if (typeof args !== "object" || args === null || Array.isArray(args)) {
    throw new ToolpenError("bad_arguments", "the arguments must be a JSON object");
  }
  const depths = new WeakMap<object, number>();
  function check(this: object, key: string, value: unknown): unknown {
    if ([key, value].some((text) => typeof text === "string" && /\p{Surrogate}/u.test(text))) {
      throw new Error("a string has half of a surrogate pair");
    }
    const depth = (depths.get(this) ?? 0) + 1;
    if (depth > REQUEST_DEPTH) throw new Error(`they are nested over ${REQUEST_DEPTH} levels deep`);
    if (typeof value === "object" && value !== null) depths.set(value, depth);
    return value;
  }
  let json: string;
  try {
    json = JSON.stringify(args, check);
  } catch (cause) {
    throw new ToolpenError("bad_arguments", `the arguments cannot be sent: ${(cause as Error).message}`, { cause });
  }
  if (Buffer.byteLength(json) > REQUEST_BYTES) {
    throw new ToolpenError("bad_arguments", `the arguments are over ${REQUEST_BYTES / 2 ** 20} MiB: send less at once`);
  }
}

/** Returns the call that a result tells of, or throws it. `thrown` is the approver's error, if there was one. */
function readCall({ content, structuredContent, isError, _meta }: CallToolResult, thrown: unknown): Call {
  const record = _meta?.[CALL_KEY] as { id: string; outcome: Outcome; code?: string } | undefined;
  if (record === undefined) {
    throw new ToolpenError("protocol", "the result names no call: see that the server is toolpen");
  }
  const text = content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
  const call = { id: record.id, outcome: record.outcome, text, content, structured: structuredContent };
  if (!isError) return call;
  throw new ToolpenError(record.code ?? "tool_error", text, {
    call,
    cause: record.outcome === "staged" ? thrown : undefined,
  });
}

// One MCP session with one server. It turns every failure into a ToolpenError, and never sends a request twice.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import {
  type ClientRequest,
  type ElicitRequest,
  ElicitRequestSchema,
  type ElicitResult,
  ErrorCode,
  McpError,
  type Result,
  ResultSchema,
} from "@modelcontextprotocol/sdk/types.js";
import type { Endpoint } from "./endpoints.js";
import { ToolpenError } from "./error.js";
import { REPLY_MS, START_MS, WORK_MS } from "./limits.js";

export class Session {
  /** Settles when the handshake has ended. */
  readonly ready: Promise<void>;
  readonly #client: Client;
  readonly #endpoint: Endpoint;
  readonly #requests = new Set<Promise<unknown>>();
  /** Why the session has ended, once it has. */
  #failure?: ToolpenError;
  #ending?: Promise<void>;
  #probing?: Promise<void>;

  constructor(endpoint: Endpoint, name: string, answer: (question: ElicitRequest["params"]) => Promise<ElicitResult>) {
    this.#endpoint = endpoint;
    this.#client = new Client({ name, version: "1" }, { capabilities: { elicitation: { form: {} } } });
    this.#client.setRequestHandler(ElicitRequestSchema, ({ params }) => answer(params));
    this.ready = this.#connect();
    // Each request reports this failure, but there may be none left to do so.
    this.ready.catch(() => {});
  }

  get hasEnded(): boolean {
    return this.#failure !== undefined;
  }

  request(request: ClientRequest, signal?: AbortSignal): Promise<Result> {
    const result = this.#send(request, signal).finally(() => this.#requests.delete(result));
    this.#requests.add(result);
    return result;
  }

  /** Resolves when the requests that are now in flight have ended. */
  async drained(): Promise<void> {
    await Promise.allSettled(this.#requests);
  }

  /** Ends the session. The requests in flight throw `reason`. */
  end(reason: ToolpenError): Promise<void> {
    this.#failure ??= reason;
    this.#ending ??= this.#endpoint.end();
    return this.#ending;
  }

  async #send(request: ClientRequest, signal?: AbortSignal): Promise<Result> {
    signal?.throwIfAborted();
    // The MCP client never stops listening to a signal, so it is given one that lasts only for this request.
    const own = new AbortController();
    const cancel = () => own.abort();
    const cancelled = new Promise((resolve) => own.signal.addEventListener("abort", resolve));
    signal?.addEventListener("abort", cancel);
    try {
      await Promise.race([this.ready, cancelled]);
      if (this.#failure) throw this.#failure;
      return await this.#client.request(request, ResultSchema, { signal: own.signal, timeout: WORK_MS });
    } catch (error) {
      signal?.throwIfAborted();
      throw await this.#explain(error as Error);
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  async #connect(): Promise<void> {
    try {
      await this.#client.connect(this.#endpoint.transport, { timeout: START_MS });
    } catch (error) {
      await this.end(this.#endpoint.explain(error as Error));
      throw this.#failure;
    }
    this.#client.onclose = () => {
      this.#failure ??= this.#endpoint.explain(new Error("the connection closed"));
    };
    if (this.#endpoint.diesSilently) this.#client.onerror = () => void this.#probe();
  }

  /** Ends the session unless the server answers a ping. */
  #probe(): Promise<void> {
    if (this.hasEnded) return Promise.resolve();
    this.#probing ??= this.#client.ping({ timeout: REPLY_MS }).then(
      () => {
        this.#probing = undefined;
      },
      (error) => this.end(this.#endpoint.explain(error)),
    );
    return this.#probing;
  }

  async #explain(error: Error): Promise<ToolpenError> {
    if (error instanceof McpError && !this.hasEnded) return protocolError(error);
    await this.#probing;
    return this.#failure ?? this.#endpoint.explain(error);
  }
}

function protocolError(cause: McpError): ToolpenError {
  if (cause.code === ErrorCode.RequestTimeout) {
    const message = `toolpen gave no answer in ${WORK_MS / 60_000} minutes: \`toolpen calls\` shows how the call ended`;
    return new ToolpenError("timeout", message, { cause });
  }
  // A request that the server cannot parse gets no code of toolpen's. Only its arguments can be at fault.
  const isUnreadable = cause.code === ErrorCode.InvalidRequest || cause.code === ErrorCode.InvalidParams;
  const code = (cause.data as { code?: string } | undefined)?.code ?? (isUnreadable ? "bad_arguments" : "protocol");
  return new ToolpenError(code, cause.message.replace(`MCP error ${cause.code}: `, ""), { cause });
}

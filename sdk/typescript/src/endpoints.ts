// The two ways to reach a server: starting one on stdio, and Streamable HTTP.

import { setTimeout as delay } from "node:timers/promises";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ToolpenError } from "./error.js";
import { MESSAGE_BYTES, REPLY_MS } from "./limits.js";
import { cannotStart, keepLastWords, type Program } from "./program.js";

/** One attempt to reach a server. */
export interface Endpoint {
  transport: Transport;
  /** True if the transport stays open when the server dies, and leaves the requests in flight waiting. */
  diesSilently: boolean;
  /** Returns the error to throw for a failure of the transport. */
  explain(cause: Error): ToolpenError;
  /** Ends the server's process or session, and closes the transport. */
  end(): Promise<void>;
}

export function stdioEndpoint(program: Program, flags: string[]): Endpoint {
  const { binary, folder, cwd, env } = program;
  const transport = new StdioClientTransport({
    command: binary,
    args: [`--dir=${folder}`, "serve", ...flags],
    cwd,
    env,
    stderr: "pipe",
    maxBufferSize: MESSAGE_BYTES,
  });
  const lastWords = keepLastWords(transport.stderr);
  transport.stderr?.on("data", (chunk) => process.stderr.write(chunk));
  const exited = new Promise<void>((resolve) => {
    transport.onclose = resolve;
  });
  return {
    transport,
    diesSilently: false,
    explain(cause) {
      if ("syscall" in cause && String(cause.syscall).startsWith("spawn")) return cannotStart(program, cause);
      const message = `toolpen's server stopped (${cause.message}), and the next call starts another.${lastWords()}`;
      return new ToolpenError("server_failed", message, { cause });
    },
    async end() {
      // This closes stdin, sends SIGTERM after 2 s and SIGKILL after 4 s, but does not wait for the last to work.
      await transport.close();
      await briefly(exited);
    },
  };
}

export function httpEndpoint(url: URL, token: string): Endpoint {
  const headers = { Authorization: `Bearer ${token}` };
  const transport = new StreamableHTTPClientTransport(url, { requestInit: { headers } });
  return {
    transport,
    diesSilently: true,
    explain(cause) {
      if (cause instanceof StreamableHTTPError && cause.code === 401) {
        const message = `${url.origin} refused the token: make another with \`toolpen token create\``;
        return new ToolpenError("unauthorized", message, { cause });
      }
      const message = `the server at ${url.origin} failed (${cause.message}): see that it runs, and call again`;
      return new ToolpenError("server_failed", message, { cause });
    },
    async end() {
      await briefly(transport.terminateSession().catch(() => {}));
      await transport.close();
    },
  };
}

/** Waits for a promise, but gives up after `REPLY_MS`. */
function briefly(promise: Promise<void>): Promise<void> {
  return Promise.race([promise, delay(REPLY_MS, undefined, { ref: false })]);
}

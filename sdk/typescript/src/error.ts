// The one error that the SDK throws.

import type { Call, JsonObject } from "./types.js";

export class ToolpenError extends Error {
  override name = "ToolpenError";
  /** toolpen's word for the cause, such as `staged` or `server_failed`. */
  readonly code: string;
  /** The call that was refused, failed or still waits. */
  readonly call?: Call;
  /** All that a failed command printed, such as the `obstacles` to an undo. */
  readonly details?: JsonObject;

  constructor(code: string, message: string, more: { call?: Call; details?: JsonObject; cause?: unknown } = {}) {
    super(message, more.cause === undefined ? {} : { cause: more.cause });
    this.code = code;
    this.call = more.call;
    this.details = more.details;
  }
}

export function closedError(): ToolpenError {
  return new ToolpenError("closed", "the pen is closed: open another");
}

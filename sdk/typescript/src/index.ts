// The SDK's public names. Read pen.ts first, and then run.ts. Calls go over MCP through connection.ts, and the
// operator's decisions go to the command line through commands.ts.

export { ToolpenError } from "./error.js";
export type { ConnectOptions, OpenOptions, Pen, PinOptions, RunOptions, SampleOptions } from "./pen.js";
export { connect, open } from "./pen.js";
export type { Run } from "./run.js";
export type * from "./types.js";
export { ALL } from "./workspace.js";

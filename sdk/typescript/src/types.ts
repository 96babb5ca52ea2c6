// The plain data that the SDK takes and returns. What a command prints keeps the keys that `--json` gives it.

import type { ContentBlock } from "@modelcontextprotocol/sdk/types.js";

export type { ContentBlock, Tool } from "@modelcontextprotocol/sdk/types.js";

export type JsonObject = Record<string, unknown>;

export interface Cancellable {
  /** Cancels the operation, which then rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** What becomes of a mutating tool's changes. */
export type Effects = "auto" | "ask" | "draft" | "dry-run";

export type Outcome = "ok" | "landed" | "staged" | "drafted" | "dry-run" | "violation" | "failed" | "refused";

/** One call of a tool, as it is on record. */
export interface Call {
  id: string;
  outcome: Outcome;
  /** The text blocks of `content`, one after another on their own lines. */
  text: string;
  content: ContentBlock[];
  /** The result, if the tool has an output schema. */
  structured?: JsonObject;
}

/** A call that waits for a person's decision. */
export interface Approval {
  /** The call's id. */
  id: string;
  run: string;
  tool: string;
  arguments: JsonObject;
  /** The staged changes, or null for a held call, which has not run yet. */
  diff: string | null;
  /** The question to show the person. */
  message: string;
}

/** Returns true to approve a call, or false to reject it. Otherwise the call goes on waiting. */
export type Approver = (approval: Approval) => boolean | Promise<boolean>;

export interface ChangedFile extends JsonObject {
  path: string;
  real_path: string;
  change: string;
  state: string;
  sensitive: boolean;
  calls: string[];
}

export interface Changes extends JsonObject {
  digest: string;
  diff: string;
  files: ChangedFile[];
}

/** What `toolpen show --run` prints. */
export interface Review extends JsonObject {
  id: string;
  calls: number;
  diff: string;
  files: ChangedFile[];
  /** The digest of what waits, or else of what has landed. */
  digest: string | null;
  landed: Changes | null;
  waiting: Changes | null;
}

/** What `toolpen approve --run` prints. */
export interface Approved extends JsonObject {
  calls: string[];
  files: string[];
  /** How many calls still wait. */
  waiting: number;
}

/** What `toolpen reject --run` prints. */
export interface Rejected extends JsonObject {
  calls: string[];
}

/** What `toolpen undo --run` prints. */
export interface Undone extends JsonObject {
  calls: string[];
  restored: string[];
  /** The id with which `toolpen undo` takes this undo back. */
  undo: string | null;
}

/** What `toolpen pin` prints. */
export interface Pinned extends JsonObject {
  name: string;
  version: string;
  digest: string;
  warnings: string[];
  /** The skills that are not served, each with the reason. */
  left_out: { skill: string; reason: string }[];
}

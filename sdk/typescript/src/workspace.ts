// Turns the workspace that a caller names into the subfolder that the server is given, and creates it.

import { lstatSync, mkdirSync, realpathSync } from "node:fs";
import { isAbsolute, join, relative } from "node:path";
import { ToolpenError } from "./error.js";

/** Stands for all of the workspaces. It is no string, so that no user's name can mean it. */
export const ALL: unique symbol = Symbol("all workspaces");

/**
 * Returns undefined for all of the workspaces. `workspaces` is undefined if the folder is not this pen's to write. The
 * server judges the subfolder in any case.
 */
export function prepareWorkspace(workspace: string | typeof ALL | undefined, workspaces?: string): string | undefined {
  if (workspace === ALL) return undefined;
  // A missing user name must not turn into the folder that holds every user's.
  if (typeof workspace !== "string") throw badWorkspace(workspace);
  const within = workspaces !== undefined && isAbsolute(workspace) ? wayFrom(workspaces, workspace) : workspace;
  const names = within.split("/").filter((name) => name !== "" && name !== ".");
  if (names.length === 0 || names.includes("..") || isAbsolute(within)) throw badWorkspace(workspace);
  if (workspaces !== undefined) createBelow(workspaces, names);
  return names.join("/");
}

/** The way to `path` from `folder`, which `path` may name as it was given or by its real path. */
function wayFrom(folder: string, path: string): string {
  if (path.split("/").includes("..")) throw badWorkspace(path);
  const way = relative(folder, path);
  return way.startsWith("../") ? relative(realpathSync(folder), path) : way;
}

/** Creates one folder after another, and stops at a symlink or a file. */
function createBelow(folder: string, names: string[]): void {
  let path = folder;
  for (const name of names) {
    path = join(path, name);
    try {
      if (lstatSync(path, { throwIfNoEntry: false })?.isDirectory() === false) return;
      mkdirSync(path, { recursive: true });
    } catch (cause) {
      throw new ToolpenError("bad_mount", `cannot create the workspace: ${(cause as Error).message}`, { cause });
    }
  }
}

function badWorkspace(workspace: unknown): ToolpenError {
  const advice = 'name a folder inside `workspaces`, with no "..", or give ALL for all of them';
  return new ToolpenError("bad_mount", `${JSON.stringify(workspace)} is not a workspace: ${advice}`);
}

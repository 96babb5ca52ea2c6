// A pen: an operator's folder with its server, from which runs are started.

/// <reference lib="esnext.disposable" preserve="true" />

import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import { Commands } from "./commands.js";
import { Connection } from "./connection.js";
import { httpEndpoint, stdioEndpoint } from "./endpoints.js";
import { ToolpenError } from "./error.js";
import { absolute, findProgram, type ProgramOptions } from "./program.js";
import { type Owner, Run } from "./run.js";
import type { Approver, Cancellable, Effects, JsonObject, Pinned } from "./types.js";
import { ALL, prepareWorkspace } from "./workspace.js";

const DEFAULT_CLIENT = "typescript";
/** The commands that can add a trust root, which a server reads only when it starts. */
const TRUSTING_COMMANDS = ["init", "pin", "trust"];

export interface OpenOptions extends ProgramOptions {
  /** The folder that holds the runs' workspaces. It is bound to the mount `workspace`. */
  workspaces?: string;
  /** The name under which calls are recorded, and to which the runs belong. */
  client?: string;
}

export interface ConnectOptions extends ProgramOptions {
  /** The server's operator's folder, if it is on this machine. Without it, the pen can only list and call tools. */
  folder?: string;
}

export interface PinOptions extends Cancellable {
  /** By default it stays as it is set, or is `ask`. */
  effects?: Effects;
  /** Pure-Python packages for the scripts, such as `openpyxl`. */
  require?: readonly string[];
  /** The classes of change, beyond `compatible`, to accept in a pack that is pinned already. */
  accept?: readonly ("widening" | "destructive" | "identity")[];
}

export interface SampleOptions extends PinOptions {
  /** The sample's folder, which is by default the workspaces. */
  target?: string;
  /** The URLs that `web` may reach. */
  sites?: readonly string[];
}

export interface RunOptions {
  /** The run to continue, or a new one's id. By default it is random. */
  id?: string;
  /** Asks a person about a call that needs approval. Without it, such a call goes on waiting, and throws. */
  approve?: Approver;
}

/** Starts one server on an operator's folder, which is created if it is new. */
export async function open(folder: string, options: OpenOptions = {}): Promise<Pen> {
  const program = findProgram(folder, options);
  const workspaces = options.workspaces === undefined ? undefined : absolute("workspaces", options.workspaces);
  const commands = new Commands(program);
  // In a folder that has pins already, `init` would adopt them.
  if (!["toolpen.toml", "toolpen.lock"].some((file) => existsSync(join(program.folder, file)))) {
    await commands.run(["init"]);
  }
  const client = options.client ?? DEFAULT_CLIENT;
  const owner = { client, workspaces: workspaces === undefined ? undefined : await create(workspaces) };
  const connection = new Connection(() => stdioEndpoint(program, mount(workspaces)), client);
  await connection.start();
  return new Pen(connection, commands, workspaces, owner);
}

/** Reaches a `toolpen serve --http`, with a token from `toolpen token create`. */
export async function connect(url: string | URL, token: string, options: ConnectOptions = {}): Promise<Pen> {
  if (!URL.canParse(String(url))) {
    throw new ToolpenError("usage", "`url` is not a URL: give the one that `toolpen serve --http` prints");
  }
  // fetch would refuse such a token with an error that quotes it.
  if (!/^[!-~]+$/.test(token)) {
    throw new ToolpenError("unauthorized", "the token is empty, or has a space or a line break: copy it again");
  }
  const commands = new Commands(options.folder === undefined ? undefined : findProgram(options.folder, options));
  const connection = new Connection(() => httpEndpoint(new URL(url), token), DEFAULT_CLIENT);
  await connection.start();
  return new Pen(connection, commands);
}

/** Made by `open()` or `connect()`. Close it, since its server keeps the process alive. */
export class Pen implements AsyncDisposable {
  readonly #connection: Connection;
  readonly #commands: Commands;
  readonly #workspaces: string | undefined;
  readonly #owner: Owner;

  constructor(connection: Connection, commands: Commands, workspaces?: string, owner: Owner = {}) {
    this.#connection = connection;
    this.#commands = commands;
    this.#workspaces = workspaces;
    this.#owner = owner;
  }

  /** Pins the skills in a folder, as the tools `NAME_read_skill` and `NAME_run_script`. Pinning again upgrades them. */
  async pinSkills(name: string, dir: string, options: PinOptions = {}): Promise<Pinned> {
    const args = ["pin", `--skills=${name}`, absolute("dir", dir), ...mount(this.#workspaces), ...consent(options)];
    return (await this.command(args, options)) as Pinned;
  }

  /** Pins a built-in sample: `files`, `python` or `web`. */
  async pinSample(name: string, options: SampleOptions = {}): Promise<Pinned> {
    // Samples are pinned by `init`, which would also adopt whatever else is pinned in the folder.
    await this.#commands.requireAdoption(options.signal);
    const folder = options.target === undefined ? this.#workspaces : absolute("target", options.target);
    const given = name === "web" ? options.sites?.join(",") : folder;
    const args = ["init", given ? `--with=${name}=${given}` : `--with=${name}`, ...consent(options)];
    return ((await this.command(args, options)) as { packs: [Pinned] }).packs[0];
  }

  /** Runs any toolpen command on the operator's folder with `--json`, and returns its object. */
  async command(args: readonly string[], { signal }: Cancellable = {}): Promise<JsonObject> {
    if (!args.some((word) => TRUSTING_COMMANDS.includes(word))) return this.#commands.run(args, signal);
    // A server that was left running would warn of the new pin's unknown key. A call may start another meanwhile.
    this.#connection.renew();
    return this.#commands.run(args, signal).finally(() => this.#connection.renew());
  }

  /** Starts or continues a run in a subfolder of the workspaces. `ALL` is all of them. */
  run(workspace: string | typeof ALL, options?: RunOptions): Run;
  /** Starts a run on the whole of each mount. A pen that has `workspaces` refuses this. */
  run(): Run;
  run(...args: [workspace?: string | typeof ALL, options?: RunOptions]): Run {
    // An `undefined` that was passed may be a user id that was not found, and so is refused.
    const [workspace, { id, approve } = {}] =
      args.length === 0 && this.#workspaces === undefined ? ([ALL] as const) : args;
    const scope = { id: id ?? randomUUID(), within: prepareWorkspace(workspace, this.#workspaces), approve };
    return new Run(scope, this.#connection, this.#commands, scope.id === id ? this.#owner : undefined);
  }

  /** Ends the pen's server or session, and its commands. What is still in flight throws `closed`. */
  async close(): Promise<void> {
    await Promise.all([this.#connection.close(), this.#commands.close()]);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** Creates the workspaces' folder, and returns its real path. */
async function create(workspaces: string): Promise<string> {
  try {
    await mkdir(workspaces, { recursive: true });
    return await realpath(workspaces);
  } catch (cause) {
    throw new ToolpenError("bad_mount", `cannot create \`workspaces\`: ${(cause as Error).message}`, { cause });
  }
}

function mount(workspaces: string | undefined): string[] {
  return workspaces === undefined ? [] : [`--mount=workspace=${workspaces}`];
}

/** Each value is joined to its flag, so that one which begins with `-` stays a value. */
function consent({ effects, require = [], accept = [] }: PinOptions): string[] {
  return [
    "--yes",
    ...(effects === undefined ? [] : [`--effects=${effects}`]),
    ...require.map((requirement) => `--require=${requirement}`),
    ...accept.map((risk) => `--accept=${risk}`),
  ];
}

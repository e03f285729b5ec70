/**
 * Runs the Python of a tree where Salt would: on the host, or for pillar on the machine that renders.
 *
 * Start at `Interpreter`. `tree-python.ts` finds the files and `outline.ts` reads their names, with no Python needed.
 * `definitions.ts`, `grains.ts`, `render.ts` and `pillar-source.ts` make the requests. `conversation.ts` carries one out,
 * over `host-link.ts` or `local-link.ts`, with the program in `runner/`. `answers.ts` answers that program's questions,
 * within what `confine.ts` allows a host.
 */
import { once } from "es-toolkit";
import type { CallContext, HostSession, Python } from "../../engine/context.ts";
import type { LowState } from "../../language/sls/inputs.ts";
import type { Value } from "../api.ts";
import type { Conversation } from "./conversation.ts";
import type { TreePython } from "./tree-python.ts";

export interface PythonRequest {
  /** A method of `Work`, in `runner/seaspray/work.py`, which is given `details`. */
  do: "names" | "function" | "state" | "pillar" | "grains" | "render" | "member" | "invoke";
  details: Record<string, Value>;
  /** The file to name in a mistake that Python gives no place for. */
  origin: string;
  /** The call may change the host, and so gets the longer time limit. */
  mayTakeLong?: boolean;
  /** The state that is being applied, and what it sees as `__opts__["test"]`. */
  state?: LowState;
  test?: boolean;
}

export interface PythonSide {
  isOnHost: boolean;
  session: HostSession;
  draw: () => Buffer;
}

/** The Python of one side of one call. Nothing is loaded or started before the first request. */
export class Interpreter implements Python {
  /** What each module that has a `__virtual__` turned out to hold, once it has been asked. */
  readonly listings = new Map<string, Listing>();
  /** The variables that pillar's Python has set, or with null removed, for the commands that pillar runs after it. */
  readonly environment = new Map<string, string | null>();
  #conversation?: Conversation;
  /** The runner loads the tree's modules again whenever this has changed. */
  #reloads = 0n;
  readonly #open = once(async () => {
    const { Conversation: Opened } = await import("./conversation.ts");
    return (this.#conversation = new Opened(await this.tree(), this.side, this.environment));
  });

  constructor(
    readonly tree: () => Promise<TreePython>,
    readonly side: PythonSide,
  ) {}

  get hasChangedData(): boolean {
    return this.#conversation?.hasChangedData ?? false;
  }

  async ask(request: PythonRequest, context: CallContext): Promise<Value> {
    return (await this.#open()).ask({ ...request, details: { ...request.details, reloads: this.#reloads } }, context);
  }

  /** A state may have installed a library that a module could not import before. */
  forgetModules(): void {
    this.#reloads++;
    this.listings.clear();
  }

  async close(): Promise<void> {
    await this.#conversation?.close();
  }
}

export interface Listing {
  names: readonly string[];
  /** The files that `__virtual__` turned down, each with its reason. */
  absent: readonly (readonly [origin: string, reason: string])[];
}

export const pythonOf = ({ python }: CallContext): Interpreter => python as Interpreter;

/** Tells the code of a mistake that the tree's Python has made, or that has kept it from running. */
export const isOfPython = (code: unknown): boolean => typeof code === "string" && code.startsWith("python-");

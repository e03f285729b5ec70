import { union } from "es-toolkit";
import type { z } from "zod";
import type { LowState } from "../language/sls/inputs.ts";
import type { Dict } from "../language/values/value.ts";
import type { CallContext, CallOutcome, FunctionCall } from "./context.ts";
import type { FactReader } from "./fact.ts";
import type { Plan, Report } from "./plan.ts";

/** What a probe may use. Probes also run ahead of their turn, so that many states' facts share a round trip. */
export interface Prober extends FactReader {
  grains(): Promise<Dict>;
  /**
   * Waits for the state's turn, when it is really being applied. Rendering, and reads too costly to waste, come after
   * it.
   */
  turn(): Promise<StateContext>;
}

export interface StateContext {
  readonly context: CallContext;
  /** The state, as it was declared. */
  readonly declaration: LowState;
  /** The environment that `salt://` refers to. */
  readonly environment: string;
  /** The arguments that the schema does not name. */
  readonly extras: Dict;
  /** The global `umask` argument, which the engine applies to every action. */
  readonly umask?: string;
  /** All the states of the run, as they were declared. */
  readonly states: readonly LowState[];
  /** The watched states that changed, when it is a `watch` that is firing. */
  readonly triggers: readonly LowState[];
  /**
   * Lists the states of the same function that come right after this one, and will be applied however it and each of
   * them ends. One action may do their work too.
   */
  adjacent(): readonly Adjacent[];
  /** Says whether an action with this mark has succeeded in this run. */
  hasDone(mark: string): boolean;
  /**
   * Calls an execution function that may change the host. Use it only in a plan's `conclude`, which no dry run reaches.
   */
  act(call: FunctionCall): Promise<Pick<CallOutcome, "value" | "retcode">>;
  /** Does work whose every request to the host is an action. Like `act`, it belongs in a plan's `conclude`. */
  acting<Result>(work: () => Promise<Result>): Promise<Result>;
}

/** A later state whose work the present one may do. */
export interface Adjacent {
  /** Its arguments, as the function's schema gave them. */
  readonly args: unknown;
  /** Says that the next action may do its work, so that what watches it is owed from then on. */
  share(): void;
  /** Gives it the report that it will have at its turn. Without one, it is applied as usual. */
  settle(report: Report): void;
}

/** What a state manages: a path with all that is in it, or only the `contents` that it puts there. */
export interface Claim {
  path: string;
  /** Relative paths, with one character for each byte. */
  contents?: readonly string[];
  /** The claim holds even if `path` is the directory being cleaned, or above it, which leaves nothing to clean. */
  coversRoot?: boolean;
}

/** The paths that a state manages. A bare path stands for all that is in it too. */
export type Claims = readonly (string | Claim)[];

interface StateSpec<Schema extends z.ZodObject, Found> {
  summary: string;
  /**
   * The arguments' schema, from which come the types, the validation and the reference page. It may name a global
   * argument, to take it over.
   */
  args: Schema;
  /**
   * Arguments that Salt honours and we do not. Each is an error, unless empty or false. Other unknown ones get a
   * warning.
   */
  unsupported?: readonly string[];
  /**
   * The state starts none of the host's programs under Salt, so `runas` reaches only its guards. Any other state must
   * name `runas` in `args` and honour it, or else it is refused: its commands must not run as root in the user's place.
   */
  runsNoCommand?: true;
  /**
   * The values in its changes are the contents of a file, so they are stored only sealed. A `diff` always is. This is
   * true of a tree's own state unless it says otherwise.
   */
  secretChanges?: boolean;
  /**
   * Unknown arguments are expected, and get no warning. With "template", that holds only if the state has a template,
   * which sees them.
   */
  takesAnything?: true | "template";
  /** Salt's `mod_watch`: what `watch` and `listen` call, with the same arguments. "itself" applies the state again. */
  onWatch?: StateFunction | "itself";
  /**
   * Lists the paths that another state's `clean` must keep for this one. The default is the state's name, if that is a
   * path.
   */
  manages?(args: z.output<Schema>, host: Prober): Promise<Claims> | Claims;
  /** The state ends the same whether or not its paths were removed first, so a `clean` that it requires keeps them. */
  needsNoFreshStart?: true;
  /**
   * The state may be planned before its turn, so that its actions can join a group. Its plan's `conclude` must then be
   * pure, and must report a success whenever the actions have succeeded and it would for any other such replies.
   */
  plansAhead?: true;
  /** Its plan's `conclude` reads again what the probe read, so those requests are sent right behind its last action. */
  looksAgain?: true;
  probe(args: z.output<Schema>, host: Prober): Promise<Found> | Found;
  /** Decides what to do from what the probe found. It must be pure, and the same in a dry run. */
  plan(args: z.output<Schema>, found: Found): Plan;
}

/** A state function, such as `file.managed`. */
export interface StateFunction<Schema extends z.ZodObject = z.ZodObject, Found = unknown> extends StateSpec<
  Schema,
  Found
> {
  readonly name: string;
  /** Runs the schema of a tree's own state, so that an error which the schema throws names the file and the line. */
  readonly runHook?: <Result>(step: () => Result) => Result;
}

export function defineState<Schema extends z.ZodObject, Found>(
  name: string,
  spec: StateSpec<Schema, Found>,
): StateFunction<Schema, Found> {
  const refusesRunas = !spec.runsNoCommand && !("runas" in spec.args.shape);
  return { name, ...spec, unsupported: union(spec.unsupported ?? [], refusesRunas ? ["runas"] : []) };
}

/** The `probe` of a state that needs no facts. */
export const nothing = (): undefined => undefined;

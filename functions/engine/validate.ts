import type { z } from "zod";
import { type Diagnostic, DiagnosticError } from "../errors/diagnostic.ts";
import { whyMissing } from "../errors/missing-function.ts";
import { didYouMean } from "../errors/suggest.ts";
import type { LowState } from "../language/sls/inputs.ts";
import { isTruthy } from "../language/values/compare.ts";
import { repr, str } from "../language/values/repr.ts";
import { Dict, type Value } from "../language/values/value.ts";
import type { Catalog } from "./catalog.ts";
import type { StateFunction } from "./define-state.ts";
import {
  type GlobalArguments,
  globalArguments,
  GUARD_OPTIONS,
  SPENT_KEYS,
  UNSUPPORTED_GLOBALS,
} from "./global-arguments.ts";
import { NOT_FOR_REFUSED, refusedState } from "./refused-state.ts";
import { tagOf } from "./tag.ts";

/** A state function with arguments that it has accepted. */
export interface BoundFunction {
  readonly definition: StateFunction;
  readonly args: Record<string, unknown>;
}

/** A state that is fit to run. */
export interface State {
  readonly low: LowState;
  /** The key of its result. */
  readonly tag: string;
  readonly main: BoundFunction;
  readonly onWatch?: BoundFunction;
  readonly globals: GlobalArguments;
  readonly extras: Dict;
  readonly warnings: readonly Diagnostic[];
  /** Set if the state asks for what we do not have. It then only fails, at its turn. */
  readonly refusals?: readonly Diagnostic[];
}

export interface Validation {
  /** The states that have no errors. Each carries its own warnings. */
  states: State[];
  /** The states that fail alone, because of a function or an argument that we do not have. */
  refused: State[];
  /** The errors of those, and of the states that are in neither list. */
  errors: Diagnostic[];
}

const NO_GLOBALS = globalArguments.parse({});
const FAILS_ALONE = ["unknown-function", "unsupported-argument"];

/** A schema says these words of a value that Salt takes and we do not, which then counts as a refused argument. */
const REFUSED_VALUE = "not supported";

/** Finds every mistake that can be found without a host. */
export async function validateStates(lowStates: readonly LowState[], catalog: Catalog): Promise<Validation> {
  const validation: Validation = { states: [], refused: [], errors: [] };
  for (const low of lowStates) {
    const check = new StateCheck(low, catalog);
    const state = await check.run();
    validation.errors.push(...check.errors);
    if (check.errors.length === 0) validation.states.push(state!);
    else if (check.errors.some(({ code }) => FAILS_ALONE.includes(code))) validation.refused.push(...check.refuse());
  }
  return validation;
}

class StateCheck {
  readonly errors: Diagnostic[] = [];
  readonly #warnings: Diagnostic[] = [];
  readonly #name: string;

  constructor(
    private readonly low: LowState,
    private readonly catalog: Catalog,
  ) {
    this.#name = `${low.module}.${low.function}`;
  }

  async run(): Promise<State | undefined> {
    const { low, catalog } = this;
    const definition = await catalog.states.load(this.#name);
    if (!definition) {
      const why = whyMissing("states", this.#name, catalog.states.names);
      this.#error("unknown-function", `uses ${this.#name}, which is not a state function that Seaspray has`, "", why);
      return undefined;
    }
    const globals = low.data.keys().some((key) => Object.hasOwn(globalArguments.shape, str(key)))
      ? this.#parse(globalArguments, "check_cmd" in definition.args.shape ? ["check_cmd"] : [])
      : NO_GLOBALS;
    const main = this.#bind(definition);
    const extras = this.#sortArguments(definition);
    if (!globals || !main) return undefined;
    const onWatch = definition.onWatch === "itself" ? main : definition.onWatch && this.#bind(definition.onWatch);
    this.#checkGlobals(globals);
    return { low, tag: tagOf(low), main, onWatch, globals, extras, warnings: this.#warnings };
  }

  /** Makes the state that fails in this one's place, unless its requisites cannot be read either. */
  refuse(): State[] {
    const refusals = [...this.errors];
    const globals = new StateCheck(this.low, this.catalog).#parse(globalArguments, NOT_FOR_REFUSED);
    return globals ? [refusedState(this.low, globals, refusals, this.catalog.states.has(this.#name))] : [];
  }

  #bind(definition: StateFunction): BoundFunction | undefined {
    const parse = (): Record<string, unknown> | undefined => this.#parse(definition.args);
    try {
      const args = definition.runHook ? definition.runHook(parse) : parse();
      return args && { definition, args };
    } catch (error) {
      if (!definition.runHook || !(error instanceof DiagnosticError)) throw error;
      // The fault is in the module and not in the SLS file, so it fails this state alone, at its turn.
      this.#warnings.push(...error.diagnostics);
      const failing = (): Promise<never> => Promise.reject(error);
      return { definition: { ...definition, probe: failing, manages: failing }, args: {} };
    }
  }

  #parse<Schema extends z.ZodObject>(schema: Schema, without: string[] = []): z.output<Schema> | undefined {
    const given: Record<string, Value> = {};
    for (const [key, value] of this.low.data) {
      if (typeof key !== "string" || !Object.hasOwn(schema.shape, key) || without.includes(key)) continue;
      // Templates write None for "not set".
      if (value !== null || schema.shape[key].safeParse(null).success) given[key] = value;
    }
    const parsed = schema.safeParse(given);
    for (const { path, message } of parsed.error?.issues ?? []) {
      const argument = String(path[0]);
      const cause = `has a bad "${argument}": it ${argument in given ? message : "is required"}`;
      if (argument in given && message.includes(REFUSED_VALUE))
        this.#error("unsupported-argument", cause, argument, { lacks: `this ${argument} in ${this.#name}` });
      else this.#error("bad-argument", cause, argument);
    }
    return parsed.data;
  }

  /** Refuses what we cannot honour, warns of what nothing reads, and gives the arguments that no schema names. */
  #sortArguments({ args, unsupported = [], takesAnything }: StateFunction): Dict {
    const hasGuards = this.low.data.has("onlyif") || this.low.data.has("unless");
    const readsExtras = takesAnything === "template" ? isTruthy(this.low.data.get("template") ?? null) : takesAnything;
    const extras = new Dict();
    for (const [written, value] of this.low.data) {
      const key = str(written);
      if (holdsSlot(value))
        this.#error("unsupported-argument", `has a slot in "${key}", which is not supported`, key, { lacks: "slots" });
      if (unsupported.includes(key) || UNSUPPORTED_GLOBALS.includes(key)) {
        const cause = `uses "${key}", which Seaspray's ${this.#name} does not support`;
        const why = { fix: "Remove it, or do its work with cmd.run.", lacks: `${key} in ${this.#name}` };
        if (isTruthy(value)) this.#error("unsupported-argument", cause, key, why);
      } else if (!Object.hasOwn(args.shape, key) && !isGlobal(key)) {
        extras.set(key, value);
        if (readsExtras || (hasGuards && GUARD_OPTIONS.includes(key))) continue;
        const fix = didYouMean(key, [...Object.keys(args.shape), ...Object.keys(globalArguments.shape)]);
        this.#warn("unknown-argument", `has "${key}", which ${this.#name} itself ignores`, key, fix);
      }
    }
    return extras;
  }

  #checkGlobals(globals: GlobalArguments): void {
    for (const guard of ["onlyif", "unless"] as const) {
      for (const entry of globals[guard] ?? []) this.#checkGuard(guard, entry);
    }
  }

  #checkGuard(guard: string, entry: Value): void {
    if (typeof entry === "string" || entry === null) return;
    const name = entry instanceof Dict ? entry.get("fun") : undefined;
    if (name === undefined) {
      const fix = 'Write a command in quotes, or a mapping with "fun".';
      this.#warn("ignored-guard", `has ${repr(entry)} in "${guard}", which never holds a state back`, guard, fix);
    } else if (!this.catalog.functions.has(str(name))) {
      const cause = `calls ${str(name)} in "${guard}", which is not a function that Seaspray has`;
      this.#error("unknown-function", cause, guard, whyMissing("functions", str(name), this.catalog.functions.names));
    }
  }

  #error(code: string, predicate: string, argument: string, why?: Partial<Diagnostic>): void {
    this.errors.push({ ...this.#diagnostic(code, predicate, argument), ...why });
  }

  #warn(code: string, predicate: string, argument: string, fix?: string): void {
    this.#warnings.push(this.#diagnostic(code, predicate, argument, fix));
  }

  #diagnostic(code: string, predicate: string, argument: string, fix?: string): Diagnostic {
    const { low } = this;
    return { code, cause: `"${low.id}" ${predicate}.`, at: low.position(argument) ?? low.position(), fix };
  }
}

function isGlobal(key: string): boolean {
  return Object.hasOwn(globalArguments.shape, key) || SPENT_KEYS.includes(key) || /^__.+__$/.test(key);
}

/**
 * Looks for a slot. Salt replaces `__slot__:salt:...` by a function's return, in an argument or one level inside it.
 */
function holdsSlot(value: Value): boolean {
  const items = value instanceof Dict ? value.values() : Array.isArray(value) ? value : [value];
  return items.some((item) => typeof item === "string" && item.startsWith("__slot__:"));
}

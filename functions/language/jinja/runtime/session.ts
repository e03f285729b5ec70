import { didYouMean } from "../../../errors/suggest.ts";
import { spend } from "../../values/budget.ts";
import { LimitError, PyError } from "../../values/error.ts";
import { Dict } from "../../values/value.ts";
import { FILTERS } from "../builtins/filters.ts";
import { TESTS } from "../builtins/tests.ts";
import type { Callable } from "../callable.ts";
import { DEFAULT_SYNTAX, type Environment, type Syntax, type TemplateSource } from "../environment.ts";
import { plain } from "../markup.ts";
import { RequestValues } from "../request/request-values.ts";
import { type Compute, Tracer } from "../request/tracer.ts";
import { parseCached } from "../syntax/cache.ts";
import type { Need, ParsedTemplate } from "../syntax/nodes.ts";
import { type Task, wait } from "../task.ts";
import { withPosition } from "./locate.ts";
import type { TemplateModule } from "./module.ts";
import type { Output } from "./output.ts";

const MAX_CALL_DEPTH = 250;
const STEPS_PER_CALL = 10;

export interface Template extends ParsedTemplate {
  readonly source: TemplateSource;
}

/** What the templates of one render share. */
export class Session {
  /** The templates that were imported without context, by name, so that each runs once. */
  readonly modules = new Map<string, TemplateModule>();
  /** The latest output of a macro or a block, for tracing the lines of whatever prints it. */
  lastCapture: Output | undefined;
  readonly tracer: Tracer;
  depth = 0;
  readonly #syntax: Syntax;
  readonly #loaded = new Map<string, Template | undefined>();

  constructor(
    readonly environment: Environment,
    compute: Compute,
  ) {
    this.tracer = new Tracer(environment.request ?? new RequestValues(), this, compute);
    const given = Object.entries(environment.syntax ?? {}).filter(([, setting]) => setting !== undefined);
    this.#syntax = { ...DEFAULT_SYNTAX, ...Object.fromEntries(given) };
  }

  compile(source: TemplateSource): Template {
    const parsed = parseCached(source, this.#syntax);
    for (const { kind, application } of parsed.needs) {
      try {
        this.find(kind, application.name);
      } catch (error) {
        throw withPosition(error, application.at);
      }
    }
    return { ...parsed, source };
  }

  *load(name: string, from: TemplateSource): Task<Template | undefined> {
    const key = `${from.name}\0${name}`;
    if (!this.#loaded.has(key)) {
      spend(200);
      const source = yield* wait(this.environment.loader?.(name, from));
      this.#loaded.set(key, source && this.compile(source));
    }
    return this.#loaded.get(key);
  }

  find(kind: Need["kind"], name: string): Callable {
    const [added, builtIn] = kind === "filter" ? [this.environment.filters, FILTERS] : [this.environment.tests, TESTS];
    const custom = added?.get(name);
    const found = custom ? withPlainArguments(custom) : builtIn.get(name);
    if (found) return found;
    const fix = didYouMean(name, [...builtIn.keys(), ...(added?.keys() ?? [])]);
    throw new PyError(`No ${kind} named '${name}'.`, fix, `unknown-${kind}`);
  }

  /** Runs a macro, a block or another template. */
  *nested<T>(task: Task<T>): Task<T> {
    spend(STEPS_PER_CALL);
    if (this.depth >= MAX_CALL_DEPTH) {
      throw new LimitError(
        `Macros, includes and imports are nested more than ${MAX_CALL_DEPTH} levels deep.`,
        "Look for a macro that always calls itself, or for files that import each other.",
      );
    }
    this.depth++;
    try {
      return yield* task;
    } finally {
      this.depth--;
    }
  }
}

/** Wraps a callable from outside the interpreter, so that it sees safe text as ordinary text. */
export function withPlainArguments(callable: Callable): Callable {
  return (args, kwargs, site) => {
    const keywords = kwargs.size > 0 ? new Dict(Array.from(kwargs, ([key, value]) => [key, plain(value)])) : kwargs;
    return callable(args.map(plain), keywords, site);
  };
}

import type { Position } from "../../errors/diagnostic.ts";
import type { Budget } from "../values/budget.ts";
import type { Dict } from "../values/value.ts";
import type { Callable } from "./callable.ts";
import type { RequestValues } from "./request/request-values.ts";
import type { Spans } from "./request/spans.ts";

export interface TemplateSource {
  /** The template's canonical name. Two requests that give the same name are one module within a render. */
  readonly name: string;
  /** The file that errors and positions name. */
  readonly origin: string;
  readonly source: string;
  /** A key that changes whenever `source` does, such as its hash. Without one, the source itself is the key. */
  readonly cacheKey?: string;
  /** Globals of this template alone. They hide the environment's, and the context of `with context` hides them. */
  readonly variables?: Dict;
}

/** Finds a template by name. Returns undefined when there is no such template. */
export type Loader = (
  name: string,
  from: TemplateSource,
) => TemplateSource | undefined | Promise<TemplateSource | undefined>;

export interface Syntax {
  readonly blockStart: string;
  readonly blockEnd: string;
  readonly variableStart: string;
  readonly variableEnd: string;
  readonly commentStart: string;
  readonly commentEnd: string;
  readonly lineStatementPrefix: string | null;
  readonly lineCommentPrefix: string | null;
  readonly trimBlocks: boolean;
  readonly lstripBlocks: boolean;
  readonly keepTrailingNewline: boolean;
  readonly newlineSequence: string;
  /**
   * Each `X` adds `{% load_X as v %}...{% endload %}` and `{% import_X "file" as v %}`, which use the filter `load_X`.
   */
  readonly dataFormats: readonly string[];
  /** Each `X` adds `{% X as "label" %}...{% endX %}`, which runs its body as if the tags were not there. */
  readonly labelTags: readonly string[];
}

export const DEFAULT_SYNTAX: Syntax = {
  blockStart: "{%",
  blockEnd: "%}",
  variableStart: "{{",
  variableEnd: "}}",
  commentStart: "{#",
  commentEnd: "#}",
  lineStatementPrefix: null,
  lineCommentPrefix: null,
  trimBlocks: false,
  lstripBlocks: false,
  keepTrailingNewline: false,
  newlineSequence: "\n",
  dataFormats: [],
  labelTags: [],
};

/**
 * The settings of a render: plain data that is never copied, so one can be made for each render. Its globals, filters
 * and tests hide the built-in ones.
 */
export interface Environment {
  readonly loader?: Loader;
  /** Variables that every template sees, even one imported without context. */
  readonly globals?: Dict;
  /** Extra filters and tests. Each gets the filtered or tested value as its first argument. */
  readonly filters?: ReadonlyMap<string, Callable>;
  readonly tests?: ReadonlyMap<string, Callable>;
  readonly syntax?: Partial<Syntax>;
  /** How an undefined name behaves. The default is "strict". */
  readonly undefined?: "strict" | "lenient";
  /** The source of random numbers, like `Math.random`, which is the default. */
  readonly random?: () => number;
  readonly budget?: Budget;
  /** The values to follow through the render, which adds to them all that it computes from them. */
  readonly request?: RequestValues;
}

export interface Rendered {
  readonly text: string;
  /** The parts of `text` that came from `Environment.request`. */
  readonly spans: Spans;
  /** Finds where the author wrote this line of `text`. Lines count from 1. */
  positionOf(outputLine: number): Position;
}

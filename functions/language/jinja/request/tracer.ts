import { itemsOf } from "../../values/leaves.ts";
import { str } from "../../values/repr.ts";
import { Dict, type Value } from "../../values/value.ts";
import { CallableObject, PyFunction } from "../callable.ts";
import type { Rendered } from "../environment.ts";
import { plain, safeIf } from "../markup.ts";
import { BoundMethod } from "../methods/lookup.ts";
import type { Scope } from "../runtime/scope.ts";
import type { Session } from "../runtime/session.ts";
import type { Compound, ExpressionOf } from "../syntax/nodes.ts";
import type { Task } from "../task.ts";
import { type RequestValues, textOf } from "./request-values.ts";
import { type Operation, receiverOf, serializedSpans, type Traced, traceResult } from "./results.ts";
import { allOf, NO_SPANS, type Spans } from "./spans.ts";

const SERIALIZERS = new Set(["json", "tojson", "yaml", "yaml_encode", "dict_to_sls_yaml_params"]);
const QUOTERS = new Set(["yaml_dquote", "yaml_squote"]);
const PYTHON_SERIALIZERS = new Set(["string", "pprint", "python"]);

/** These filters note for themselves what is the request's in the text that they read. */
const LOADERS = new Set(["load_yaml", "load_json"]);

/** These functions give only values that exist already, or else note for themselves what is the request's. */
const PASSES_ON =
  /^(?:pillar|grains|config|defaults|mine)\.|^slsutil\.(?:merge|merge_all|update|renderer|deserialize)$/;

/** These methods of containers take a text apart into its characters. */
const ITERATES = new Set(["extend", "update", "fromkeys", "union", "symmetric_difference"]);

/** The type of `evaluateCompound`. The tracer is handed it as an argument, because its module imports the session's. */
export type Compute = (node: Compound, scope: Scope) => Task<Value>;

/**
 * Follows a request's values through the expressions of one render. It keeps a stack, on which each expression
 * replaces its operands with its own value. The stack is kept even while no value is a request's, because `mine.get`
 * can bring the first one in the middle of an expression.
 */
export class Tracer {
  /** The height of the stack. */
  top = 0;
  /** While an operation is repeated, these stand in for the values of its operands. */
  standIns: Value[] | undefined;
  readonly #values: Value[] = [];
  readonly #spans: Spans[] = [];

  constructor(
    readonly request: RequestValues,
    private readonly session: Pick<Session, "lastCapture">,
    private readonly compute: Compute,
  ) {}

  /** The request's spans in the value that was computed last. */
  get latest(): Spans {
    return this.#spans[this.top - 1] ?? NO_SPANS;
  }

  /** Takes in a value that has no operands, and returns it. */
  push(value: Value, spans = NO_SPANS): Value {
    if (!this.request.isEmpty) this.#spans[this.top] = spans;
    this.#values[this.top++] = value;
    return value;
  }

  /** Takes in the text that a tag has captured, and returns it. */
  pushOutput({ text, spans }: Rendered, isSafe = false): Value {
    return this.push(safeIf(isSafe, text), this.#noted(text, spans));
  }

  /** Takes in the value of an expression whose operands start at `base`, and returns it. */
  record(base: number, result: Value, node: Compound | ExpressionOf<"name">, scope: Scope): Value {
    let spans = NO_SPANS;
    if (!this.request.isEmpty)
      spans = node.kind === "name" ? this.request.spansOf(receiverOf(result)) : this.#trace(node, scope, base, result);
    this.top = base;
    return this.push(result, spans);
  }

  /** Gives the request's spans in the text that is printed for the value that was computed last. */
  printed(value: Value, text: string): Spans {
    if (this.request.isEmpty) return NO_SPANS;
    const own = textOf(value);
    if (own === undefined) return serializedSpans(this.request, { value, spans: NO_SPANS }, text, true);
    return own === text || this.latest.length === 0 ? this.latest : allOf(text, true);
  }

  #trace(node: Compound, scope: Scope, base: number, result: Value): Spans {
    const { request } = this;
    const operands = this.#values
      .slice(base, this.top)
      .map((value, index): Traced => ({ value, spans: this.#spans[base + index] ?? NO_SPANS }));
    const operation = { operands, result, repeat: (standIns: Value[]): Value => this.#repeat(node, scope, standIns) };
    switch (node.kind) {
      case "list":
      case "tuple":
      case "dict":
      case "test":
      case "not":
      case "compare":
        return NO_SPANS;
      case "and":
      case "or":
      case "conditional":
        return operands.at(-1)?.value === result ? this.latest : NO_SPANS;
      case "attribute":
      case "item":
        return this.#traceAccess(operation);
      case "call":
        return this.#traceCall(operation);
      case "filter":
        return this.#traceFilter(node.application.name, operation);
      case "binary":
        // Lists that are added or repeated hold only values that exist already.
        return Array.isArray(result) ? NO_SPANS : traceResult(request, operation);
      case "concat":
      case "slice":
      case "-":
      case "+":
        return traceResult(request, operation);
    }
  }

  #repeat(node: Compound, scope: Scope, standIns: Value[]): Value {
    this.standIns = standIns;
    try {
      const step = this.compute(node, scope).next();
      return step.done ? step.value : null;
    } finally {
      this.standIns = undefined;
    }
  }

  #traceAccess({ operands: [object, key], result }: Operation): Spans {
    if (result instanceof BoundMethod)
      return result.self === object!.value ? object!.spans : this.request.spansOf(result.self);
    // A character of a text counts as the request's if any of that text is, and so does one that the request chose.
    const isChosen = key && (textOf(key.value) === undefined ? this.request.has(key.value) : key.spans.length > 0);
    const isCharacter = /^.$/su.test(textOf(result) ?? "");
    if (object!.spans.length > 0 && textOf(object!.value) === plain(object!.value)) this.request.add(result);
    else if ((isChosen && isCharacter) || (object!.value instanceof Uint8Array && this.request.has(object!.value)))
      this.request.add(result);
    return this.request.spansOf(result);
  }

  #traceCall(operation: Operation): Spans {
    const { request } = this;
    const { operands, result } = operation;
    const [{ value: callee }, ...args] = operands as [Traced, ...Traced[]];
    if (callee instanceof CallableObject && !(callee instanceof PyFunction))
      return this.#noted(result, this.session.lastCapture?.spans ?? NO_SPANS);
    const name = callee instanceof PyFunction ? callee.name : "";
    if (callee instanceof BoundMethod) {
      // The items of a mapping are not listed, since those of the grains may have yet to be loaded.
      if (!(callee.self instanceof Dict) && !itemsOf(callee.self)) return traceResult(request, operation);
      if (name === "get") return this.#traceAccess({ operands, result });
      for (const { value } of ITERATES.has(name) ? args : []) {
        const pairs = name === "update" && !(value instanceof Dict) ? itemsOf(value) : undefined;
        for (const item of pairs ?? [value]) request.noteItems(item);
      }
      return request.spansOf(result);
    }
    if (PASSES_ON.test(name)) return request.spansOf(result);
    if (name !== "slsutil.serialize") return traceResult(request, { operands, result });
    const data = { value: args.map(({ value }) => value), spans: NO_SPANS };
    return this.#noted(result, serializedSpans(request, data, str(result), false));
  }

  #traceFilter(name: string, operation: Operation): Spans {
    const { request } = this;
    const { operands, result } = operation;
    const [subject, first] = operands as [Traced, ...Traced[]];
    if (LOADERS.has(name) && textOf(subject.value) !== undefined) return request.spansOf(result);
    if (name === "traverse" && textOf(subject.value) === undefined) return this.#traceAccess(operation);
    if (name === "indent") return traceResult(request, operation, this.#marginOf(operation));
    const serialized = this.#serialized(name, subject, result);
    if (serialized) return serialized;
    const filter = first?.value;
    if (name === "map" && typeof filter === "string") {
      const [items, made] = [itemsOf(subject.value) ?? [], itemsOf(result) ?? []];
      const traced = (value: Value): Traced => ({ value, spans: request.spansOf(value) });
      if (made.length === items.length && items.every((item, at) => this.#serialized(filter, traced(item), made[at]!)))
        return NO_SPANS;
    }
    return traceResult(request, operation);
  }

  /** Notes and gives the spans of a filter's result, if the filter is a serializer. */
  #serialized(filter: string, subject: Traced, result: Value): Spans | undefined {
    const isPython = PYTHON_SERIALIZERS.has(filter) && textOf(subject.value) === undefined;
    if (!isPython && !SERIALIZERS.has(filter) && !QUOTERS.has(filter)) return undefined;
    let data = subject;
    if (QUOTERS.has(filter) && textOf(subject.value) === undefined)
      data = { value: str(subject.value), spans: serializedSpans(this.request, subject, str(subject.value), true) };
    return this.#noted(result, serializedSpans(this.request, data, str(result), isPython));
  }

  /** Measures what `indent` puts after a line break, by indenting two lines in the same way. */
  #marginOf({ operands: [subject, ...args], repeat }: Operation): number {
    if (subject!.spans.length === 0) return 0;
    const sample = str(repeat!(["a\nb", ...args.map(({ value }) => value)]));
    return /\n( *)b$/.exec(sample)?.[1]?.length ?? 0;
  }

  #noted(result: Value, spans: Spans): Spans {
    this.request.note(textOf(result) ?? "", spans);
    return spans;
  }
}

/**
 * This folder has the methods of Python's built-in types, as templates call them: `text.split()`, `dict.get()` and so
 * on.
 *
 * Start at `builtInAttribute`, which picks the table of methods for a value's type. The tables are in the files beside
 * this one, and `define.ts` builds them.
 */
import { spendOnText } from "../../values/budget.ts";
import { PySet, Range } from "../../values/collections.ts";
import { isNumeric } from "../../values/compare.ts";
import { str } from "../../values/repr.ts";
import { toList } from "../../values/sequence.ts";
import { Dict, Tuple, type Value } from "../../values/value.ts";
import { type Callable, PyFunction } from "../callable.ts";
import { escape, keepSafety, Markup } from "../markup.ts";
import { BYTES_METHODS } from "./bytes.ts";
import { DICT_METHODS, LIST_METHODS, SEQUENCE_METHODS, SET_METHODS } from "./collections.ts";
import type { Method } from "./define.ts";
import { FLOAT_METHODS, INT_METHODS, numberAttribute } from "./numbers.ts";
import { STRING_METHODS } from "./string.ts";

/** A tuple whose items also have names. */
export class NamedTuple extends Tuple {
  constructor(readonly fields: Dict) {
    super(fields.values());
  }
}

/** A method of a built-in type, together with the value that it belongs to. */
export class BoundMethod extends PyFunction {
  constructor(
    readonly self: Value,
    name: string,
    call: Callable,
  ) {
    super(name, call);
  }
}

export function builtInAttribute(object: Value, name: string): Value | undefined {
  if (object instanceof NamedTuple && object.fields.has(name)) return object.fields.get(name);
  return methodsOf(object)?.bind(name) ?? (isNumeric(object) ? numberAttribute(object, name) : undefined);
}

export function methodNames(object: Value): Iterable<string> {
  return methodsOf(object)?.table.keys() ?? [];
}

interface Methods {
  table: ReadonlyMap<string, unknown>;
  bind(name: string): PyFunction | undefined;
}

function methodsOf(object: Value): Methods | undefined {
  if (object instanceof Dict) return on(object, DICT_METHODS);
  if (typeof object === "string") return on(object, STRING_METHODS);
  if (Array.isArray(object)) return on(object, LIST_METHODS);
  if (object instanceof Tuple || object instanceof Range) return on(object, SEQUENCE_METHODS);
  if (object instanceof Markup) return on(object, MARKUP_METHODS);
  if (object instanceof PySet) return on(object, SET_METHODS);
  if (object instanceof Uint8Array) return on(object, BYTES_METHODS);
  if (typeof object === "number") return on(object, FLOAT_METHODS);
  return isNumeric(object) ? on(BigInt(object), INT_METHODS) : undefined;
}

function on<Self extends Value>(self: Self, table: ReadonlyMap<string, Method<Self>>): Methods {
  return {
    table,
    bind(name) {
      const method = table.get(name);
      if (!method) return undefined;
      return new BoundMethod(self, name, (args, kwargs, site) => {
        if (typeof self === "string" || self instanceof Uint8Array) spendOnText(self.length);
        return method(self, args, kwargs, site);
      });
    },
  };
}

const MARKUP_METHODS = new Map(
  Array.from(STRING_METHODS, ([name, method]): [string, Method<Markup>] => [
    name,
    (self, args, kwargs, site) => {
      spendOnText(self.text.length);
      return keepSafety(self, method(self.text, escapeInserted(name, args), kwargs, site));
    },
  ]),
);

/** Escapes the arguments that a method would insert into safe text. */
function escapeInserted(method: string, args: Value[]): Value[] {
  const escaped = (value: Value): Value => (isNumeric(value) ? value : str(escape(value)));
  if (method === "join") return args.map((items) => toList(items).map((item) => str(escape(item))));
  if (method === "replace") return args.map((value, index) => (index === 1 ? escaped(value) : value));
  return method === "format" ? args.map(escaped) : args;
}

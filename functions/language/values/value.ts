/**
 * This folder has Python's values and what Python does with them, since Salt's trees count on Python's behaviour:
 * comparing, arithmetic, slicing, printing, formatting, JSON and regular expressions.
 *
 * Start at `Value`. `plain.ts` converts to and from ordinary JavaScript data, and `budget.ts` limits the work and
 * memory that a template may use.
 */
import { checkDepth, joinText, spend } from "./budget.ts";
import { PyError } from "./error.ts";

/**
 * Python's values, which is what Salt trees are written against. An int is a `bigint` and a float is a `number`,
 * so `1` and `1.0` stay apart and large integers stay exact.
 */
export type Value = null | boolean | bigint | number | string | Uint8Array | Value[] | Tuple | Dict | PyObject;

export class Tuple {
  constructor(readonly items: readonly Value[]) {}
}

/** Anything that is not plain data: a function, a macro, a namespace. Templates see only what it chooses to show. */
export abstract class PyObject {
  abstract readonly typeName: string;
  /** A read of it may throw `NotLoaded`. */
  readonly isLazy?: boolean;

  repr?(): string;
  str?(): string;
  isTruthy?(): boolean;
  equals?(other: Value): boolean;
  /**
   * Returns a negative number, zero or a positive one; NaN when neither comes first; undefined when the two cannot be
   * ordered.
   */
  compare?(other: Value): number | undefined;
  /**
   * Returns the plain value that stands for this one as a dict's key. Without it, only the object itself is that key.
   */
  asKey?(): Value;
  /** Calculates `object + other` and the like. Returns undefined when the two do not go together. */
  calculate?(operator: string, other: Value): Value | undefined;
  length?(): number;
  iterate?(): Iterable<Value>;
  /** Returns all that a container holds, without using it up. */
  contents?(): Value[] | Dict;
  contains?(item: Value): boolean;
  /** Returns `object.name`, or undefined when there is none. */
  getAttribute?(name: string): Value | undefined;
  /** Returns `object[key]`, or undefined when there is none. */
  getItem?(key: Value): Value | undefined;
  /** Lists the names to suggest when an attribute or item is missing. */
  attributeNames?(): Iterable<string>;
}

/** An ordered mapping. A JavaScript object would reorder integer keys, and state order depends on key order. */
export class Dict implements Iterable<[Value, Value]> {
  readonly #entries = new Map<unknown, [Value, Value]>();

  constructor(entries: Iterable<readonly [Value, Value]> = []) {
    for (const [key, value] of entries) this.set(key, value);
  }

  static of(fields: Readonly<Record<string, Value | undefined>>): Dict {
    const dict = new Dict();
    for (const [key, value] of Object.entries(fields)) if (value !== undefined) dict.set(key, value);
    return dict;
  }

  get size(): number {
    return this.#entries.size;
  }

  get(key: Value): Value | undefined {
    return this.peek(key);
  }

  /** Reads as `get` does, for what Seaspray looks up of its own accord. A `LazyDict` does not count it as a read. */
  peek(key: Value): Value | undefined {
    return this.#entries.get(identityOf(key))?.[1];
  }

  has(key: Value): boolean {
    return this.#entries.has(identityOf(key));
  }

  set(key: Value, value: Value): this {
    const identity = identityOf(key);
    const existing = this.#entries.get(identity);
    this.#entries.set(identity, [existing ? existing[0] : key, value]);
    return this;
  }

  /**
   * Copies the entries of `source`, converting each value. This is quicker than `set`, which works out each key's
   * identity.
   */
  fillFrom(source: Dict, convert: (value: Value) => Value): this {
    // Reading `size` tells a lazy source that all of it is being read.
    if (source.size === 0) return this;
    source.#entries.forEach((entry, identity) => this.#entries.set(identity, [entry[0], convert(entry[1])]));
    return this;
  }

  delete(key: Value): boolean {
    return this.#entries.delete(identityOf(key));
  }

  clear(): void {
    this.#entries.clear();
  }

  keys(): Value[] {
    return Array.from(this.#entries.values(), ([key]) => key);
  }

  values(): Value[] {
    return Array.from(this.#entries.values(), ([, value]) => value);
  }

  [Symbol.iterator](): Iterator<[Value, Value]> {
    return this.#entries.values();
  }
}

/** A mapping read from an SLS or pillar file. Salt's `yaml` filter keeps the order of these, and sorts any other. */
export class OrderedDict extends Dict {}

export class UnhashableError extends PyError {}

/**
 * Returns what a key is stored under. In Python `1`, `1.0` and `True` are one key, and tuples and bytes are keys by
 * their content.
 */
function identityOf(key: Value, depth = 0): unknown {
  if (typeof key === "string") return key.startsWith("\0") ? `\0s${key}` : key;
  if (typeof key === "boolean") return key ? 1n : 0n;
  if (typeof key === "number") return Number.isInteger(key) ? BigInt(key) : key;
  if (key instanceof Uint8Array) return `\0b${Buffer.from(key).toString("hex")}`;
  if (key instanceof Tuple) return tupleIdentity(key, depth);
  if (key instanceof PyObject && key.asKey) return identityOf(key.asKey(), depth);
  if (Array.isArray(key)) throw new UnhashableError("unhashable type: 'list'");
  if (key instanceof Dict) throw new UnhashableError("unhashable type: 'dict'");
  return key;
}

function tupleIdentity({ items }: Tuple, depth: number): string {
  checkDepth(depth);
  spend(items.length + 1);
  const parts = items.map((item) => {
    const identity = identityOf(item, depth + 1);
    const text = String(identity);
    return `${typeof identity}${text.length}:${text}`;
  });
  return `\0t${joinText(parts)}`;
}

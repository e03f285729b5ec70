/*
 * Values as they travel to Python and back. `runner/seaspray/values.py` is the other half.
 *
 * What JSON has no exact form for is an array that starts with its kind, and a mapping lists its keys and values in turn.
 * A "shared" list or mapping is numbered by both sides, in the order of writing, and is from then on `["same", N]`.
 * Any other object stays in Python, and travels as a handle.
 * Each message says which of those have changed, since in Salt a function changes the very object that it was given.
 */
import { chunk } from "es-toolkit";
import { Markup } from "../../language/jinja/markup.ts";
import { Undefined } from "../../language/jinja/undefined.ts";
import { checkDepth } from "../../language/values/budget.ts";
import { PySet } from "../../language/values/collections.ts";
// oxlint-disable-next-line no-restricted-imports -- These two are no part of what a tree's own module gets.
import { OrderedDict, PyObject } from "../../language/values/value.ts";
import { DiagnosticError, Dict, Tuple, type Value, z } from "../api.ts";
import { functionIn, type Keeper, LeftInPython, NamedTuple } from "./objects.ts";

type Container = Value[] | Dict;
export type Change = [number: number, contents: unknown[]];

const objectParts = z.tuple([z.string(), z.string(), z.string(), z.string(), z.boolean()]);

export const unreadable = (): DiagnosticError =>
  new DiagnosticError({ code: "python-failed", cause: "Python's reply cannot be read." });

const contentsOf = (container: Container): Value[] =>
  Array.isArray(container) ? [...container] : Array.from(container).flat(1);

function fill(container: Container, contents: readonly Value[]): void {
  if (Array.isArray(container)) {
    container.length = 0;
    for (const item of contents) container.push(item);
    return;
  }
  container.clear();
  for (const [key, value = null] of chunk(contents, 2)) container.set(key!, value);
}

/** The lists and mappings that both sides of one call hold. What it reads may come from a hostile host. */
export class SharedValues {
  readonly #shared: { container: Container; lastSeen: Value[] }[] = [];
  readonly #numbers = new Map<Value, number>();

  /** `keeper` is left out by a call that returns only data. */
  constructor(private readonly keeper: Keeper = { runner: {}, ask: () => Promise.reject(unreadable()) }) {}

  write(value: Value, shares: boolean, depth = 0): unknown {
    if (value === null || typeof value === "boolean" || typeof value === "string") return value;
    if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : ["int", String(value)];
    if (typeof value === "number") return ["float", Object.is(value, -0) ? "-0" : String(value)];
    if (value instanceof Uint8Array) return ["bytes", Buffer.from(value).toString("base64")];
    if (this.#numbers.has(value)) return ["same", this.#numbers.get(value)];
    if (
      (value instanceof LeftInPython || value instanceof NamedTuple) &&
      value.kept.keeper.runner === this.keeper.runner
    )
      return ["kept", value.kept.handle];
    checkDepth(depth);
    const listing = (kind: string, items: readonly Value[]): unknown[] => [
      kind,
      ...items.map((item) => this.write(item, shares, depth + 1)),
    ];
    if (value instanceof Tuple) return listing("tuple", value.items);
    if (value instanceof PySet) return listing("set", value.contents());
    if (value instanceof PyObject) return this.write(dataIn(value), shares, depth + 1);
    const kind = Array.isArray(value) ? "list" : value instanceof OrderedDict ? "ordered" : "dict";
    const contents = contentsOf(value);
    if (shares) this.#add(value).lastSeen = contents;
    return listing(shares ? `shared ${kind}` : kind, contents);
  }

  read(written: unknown, depth = 0): Value {
    if (written === null || typeof written === "boolean" || typeof written === "string") return written;
    if (Number.isSafeInteger(written)) return BigInt(written as number);
    if (!Array.isArray(written) || typeof written[0] !== "string") throw unreadable();
    checkDepth(depth);
    const [kind, ...parts] = written as [string, ...unknown[]];
    const [first] = parts;
    const items = (): Value[] => parts.map((part) => this.read(part, depth + 1));
    if (kind === "same") return this.#numbered(first).container;
    if (kind === "int" && typeof first === "string" && /^-?\d{1,20000}$/.test(first)) return BigInt(first);
    if (kind === "float" && typeof first === "string") return Number(first);
    if (kind === "bytes" && typeof first === "string") return Buffer.from(first, "base64");
    if (kind === "tuple") return new Tuple(items());
    if (kind === "set") return new PySet(items());
    const kept = { keeper: this.keeper, handle: String(first) };
    if (kind === "named tuple") return new NamedTuple(kept, items().slice(1));
    if (kind === "function") return functionIn(kept, String(parts[1]));
    if (kind === "object" && objectParts.safeParse(parts).success) {
      const [, typeName, str, repr, isTruthy] = objectParts.parse(parts);
      return new LeftInPython(kept, typeName, { str, repr, isTruthy });
    }
    const [, isShared, shape] = /^(shared )?(list|dict|ordered)$/.exec(kind) ?? [];
    if (shape === undefined) throw unreadable();
    const container = shape === "list" ? [] : shape === "dict" ? new Dict() : new OrderedDict();
    const entry = isShared ? this.#add(container) : undefined;
    fill(container, items());
    if (entry) entry.lastSeen = contentsOf(container);
    return container;
  }

  writeChanges(): Change[] {
    return this.#shared.slice().flatMap((entry, number): Change[] => {
      const [before, now] = [entry.lastSeen, contentsOf(entry.container)];
      if (before.length === now.length && now.every((item, index) => Object.is(item, before[index]))) return [];
      entry.lastSeen = now;
      return [[number, now.map((item) => this.write(item, true))]];
    });
  }

  readChanges(changes: readonly Change[]): void {
    for (const [number, parts] of changes) {
      const entry = this.#numbered(number);
      const contents = parts.map((part) => this.read(part));
      fill(entry.container, contents);
      entry.lastSeen = contentsOf(entry.container);
    }
  }

  #add(container: Container): { lastSeen: Value[] } {
    const entry = { container, lastSeen: [] };
    this.#numbers.set(container, this.#shared.push(entry) - 1);
    return entry;
  }

  #numbered(number: unknown): { container: Container; lastSeen: Value[] } {
    const entry = typeof number === "number" ? this.#shared[number] : undefined;
    if (!entry) throw unreadable();
    return entry;
  }
}

/** Gives the data that one of Jinja's objects stands for. */
function dataIn(object: PyObject): Value {
  if (object instanceof Markup) return object.str();
  if (object instanceof Undefined) return object.fail();
  if (object instanceof LeftInPython) return object.refuse("passed to another machine");
  const data = object.contents?.() ?? (object.iterate && Array.from(object.iterate()));
  if (data !== undefined) return data;
  throw new DiagnosticError({ code: "unsupported-value", cause: `A ${object.typeName} cannot be passed to Python.` });
}

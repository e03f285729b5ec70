import { LazyDict } from "../values/lazy-dict.ts";
import { repr, typeName } from "../values/repr.ts";
import { itemOf } from "../values/sequence.ts";
import { Dict, PyObject, type Value } from "../values/value.ts";
import type { Environment } from "./environment.ts";
import { keepSafety, plain } from "./markup.ts";
import { builtInAttribute, methodNames } from "./methods/lookup.ts";
import { type Absence, suggest, undefinedIn } from "./undefined.ts";

// This is the whole sandbox: names are looked up in Maps and in PyObject hooks, never as JavaScript properties.

/** Reads `object.name`: an attribute, or else an item. */
export function getAttribute(object: Value, name: string, environment: Environment): Value {
  const attribute = attributeOf(object, name);
  return orUndefined(attribute === undefined ? itemOf(object, name) : attribute, object, name, environment);
}

/** Reads `object[key]`: an item, or else an attribute. */
export function getItem(object: Value, subscript: Value, environment: Environment): Value {
  const key = plain(subscript);
  const item = itemOf(plain(object), key);
  if (item !== undefined) return keepSafety(object, item);
  return orUndefined(typeof key === "string" ? attributeOf(object, key) : undefined, object, key, environment);
}

/** Reads an attribute, never an item. */
export function getOwnAttribute(object: Value, name: string, environment: Environment): Value {
  return orUndefined(attributeOf(object, name), object, name, environment);
}

function attributeOf(object: Value, name: string): Value | undefined {
  if (name.startsWith("_")) return undefined;
  const own = object instanceof PyObject ? object.getAttribute?.(name) : undefined;
  return own === undefined ? builtInAttribute(object, name) : own;
}

export function orUndefined(found: Value | undefined, object: Value, key: Value, environment: Environment): Value {
  return found === undefined ? undefinedIn(environment, () => explain(object, key)) : found;
}

function explain(object: Value, key: Value): Absence {
  const owner = object === null ? "None" : `${typeName(object)} object`;
  if (typeof key !== "string") return { cause: `${owner} has no element ${repr(key)}` };
  const cause = `'${owner}' has no attribute ${repr(key)}`;
  if (!(object instanceof Dict)) {
    const own = object instanceof PyObject ? (object.attributeNames?.() ?? []) : [];
    return { cause, fix: suggest(key, [...own, ...methodNames(object)]) };
  }
  if (/^iter(?:items|keys|values)$/.test(key)) return { cause, fix: `That is Python 2. Write ${key.slice(4)}().` };
  const fix =
    suggest(key, object instanceof LazyDict ? object.keysAtHand() : object.keys()) ?? suggest(key, methodNames(object));
  return { cause, fix: fix ?? `If it may be missing, write .get(${repr(key)}, default).` };
}

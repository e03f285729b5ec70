import { checkDepth, spend } from "./budget.ts";
import { Dict, Tuple, type Value } from "./value.ts";

/** As in Python, what was shared inside the original is shared inside the copy, cycles included. */
export function deepCopy<T extends Value>(value: T): T {
  return copyOf(value, new Map(), 0) as T;
}

function copyOf(value: Value, copies: Map<Value, Value>, depth: number): Value {
  spend(0.25);
  if (!Array.isArray(value) && !(value instanceof Dict) && !(value instanceof Tuple)) return value;
  const known = copies.get(value);
  if (known !== undefined) return known;
  checkDepth(depth);
  spend(2);
  if (value instanceof Dict) {
    const dict = new Dict();
    copies.set(value, dict);
    for (const [key, item] of value) dict.set(key, copyOf(item, copies, depth + 1));
    return dict;
  }
  const items: Value[] = [];
  const copy = value instanceof Tuple ? new Tuple(items) : items;
  copies.set(value, copy);
  for (const item of value instanceof Tuple ? value.items : value) items.push(copyOf(item, copies, depth + 1));
  return copy;
}

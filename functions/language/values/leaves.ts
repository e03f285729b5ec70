import { spend } from "./budget.ts";
import { Dict, PyObject, Tuple, type Value } from "./value.ts";

/** Lists all that a value holds which is not itself a container, with the keys of its mappings. */
export function leavesOf(value: Value): Value[] {
  const leaves: Value[] = [];
  const seen = new Set<Value>();
  const pending = [value];
  for (const next of pending) {
    const items = itemsOf(next);
    if (!items) leaves.push(next);
    else if (!seen.has(next)) {
      seen.add(next);
      spend(items.length / 16);
      for (const item of items) pending.push(item);
    }
  }
  return leaves;
}

/** Lists what a container holds directly. Gives nothing for any other value. */
export function itemsOf(value: Value): readonly Value[] | undefined {
  if (Array.isArray(value)) return value;
  if (value instanceof Tuple) return value.items;
  if (value instanceof Dict) return [...value.keys(), ...value.values()];
  return value instanceof PyObject && value.contents ? itemsOf(value.contents()) : undefined;
}

/** Lists the texts in a value that are not empty, with the keys of its mappings. */
export function textsIn(value: Value): string[] {
  return leavesOf(value)
    .map((leaf) => (leaf instanceof Uint8Array ? Buffer.from(leaf).toString() : leaf))
    .filter((leaf): leaf is string => typeof leaf === "string" && leaf !== "");
}

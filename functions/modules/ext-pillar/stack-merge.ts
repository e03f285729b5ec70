import { Dict, equals, fail, repr, type Value } from "../api.ts";

const STRATEGIES: readonly Value[] = ["merge-last", "merge-first", "overwrite", "remove"];

/** The key under which a mapping, or the first item of a list, says how it is merged. */
const MARK = "__";

const isMark = (item?: Value): item is Dict => item instanceof Dict && item.has(MARK);

function strategyOf(holder: Value | undefined): Value {
  const strategy = isMark(holder) ? holder.get(MARK)! : "merge-last";
  if (STRATEGIES.includes(strategy)) return strategy;
  return fail(`${repr(strategy)} is no strategy of a stack.`, "Use merge-last, merge-first, overwrite or remove.");
}

/** As in Salt, a mark is left in a mapping that is an item of a list. */
function withoutMarks<Data extends Value>(data: Data): Data {
  if (Array.isArray(data) && isMark(data[0])) data.shift();
  if (!(data instanceof Dict)) return data;
  data.delete(MARK);
  for (const value of data.values()) withoutMarks(value);
  return data;
}

/** Merges one file's data into a stack. It changes both. */
export function mergeStack(stack: Dict, layer: Dict): Dict {
  const strategy = strategyOf(layer);
  layer.delete(MARK);
  if (strategy === "overwrite") return withoutMarks(layer);
  for (const [key, value] of layer) {
    const present = stack.get(key);
    if (strategy === "remove") stack.delete(key);
    else if (present === undefined) stack.set(key, withoutMarks(value));
    else stack.set(key, strategy === "merge-first" ? merged(withoutMarks(value), present) : merged(present, value));
  }
  return stack;
}

function merged(under: Value, over: Value): Value {
  if (under instanceof Dict && over instanceof Dict) return mergeStack(under, over);
  if (!Array.isArray(under) || !Array.isArray(over)) return withoutMarks(over);
  const strategy = strategyOf(over[0]);
  withoutMarks(over);
  if (strategy === "overwrite") return over;
  if (strategy === "remove") return under.filter((item) => !over.some((other) => equals(item, other)));
  return strategy === "merge-first" ? [...over, ...under] : [...under, ...over];
}

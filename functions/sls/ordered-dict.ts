import { checkDepth, spend } from "../values/budget.ts";
import { Dict, type Value } from "../values/value.ts";

/** A mapping read from an SLS or pillar file. Salt's `yaml` filter keeps the order of these, and sorts any other. */
export class OrderedDict extends Dict {}

type Container = Dict | Value[];

interface CopyOptions {
  /** Makes every mapping an OrderedDict. Otherwise each stays what it is. */
  ordered?: boolean;
  /** Receives the original of each mapping and list in the copy. */
  originals?: Map<Container, Container>;
}

/** A deep copy in which what was shared stays shared, as a YAML anchor is with its aliases. */
export function copyData<T extends Value>(data: T, { ordered = false, originals }: CopyOptions = {}): T {
  const copies = new Map<Container, Container>();

  function copy(value: Value, depth: number): Value {
    if (!(value instanceof Dict || Array.isArray(value))) return value;
    const made = copies.get(value) ?? copyContainer(value, depth + 1);
    copies.set(value, made);
    originals?.set(made, value);
    return made;
  }

  function copyContainer(container: Container, depth: number): Container {
    checkDepth(depth);
    spend(Array.isArray(container) ? container.length : container.size);
    if (Array.isArray(container)) return container.map((item) => copy(item, depth));
    const dict = ordered || container instanceof OrderedDict ? new OrderedDict() : new Dict();
    for (const [key, item] of container) dict.set(key, copy(item, depth));
    return dict;
  }

  return copy(data, 0) as T;
}

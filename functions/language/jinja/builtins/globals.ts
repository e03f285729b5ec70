import { Range } from "../../values/collections.ts";
import { PyError } from "../../values/error.ts";
import { isInteger } from "../../values/numbers.ts";
import { repr, typeName } from "../../values/repr.ts";
import { Dict, PyObject, Tuple, type Value } from "../../values/value.ts";
import { defineAll, PyFunction } from "../callable.ts";
import { updateDict } from "../methods/collections.ts";
import { defined } from "../undefined.ts";

export class Namespace extends PyObject {
  readonly typeName = "Namespace";

  constructor(readonly fields: Dict) {
    super();
  }

  override getAttribute(name: string): Value | undefined {
    return this.fields.get(name);
  }

  override contents(): Dict {
    return this.fields;
  }

  override attributeNames(): string[] {
    return this.fields.keys().filter((key) => typeof key === "string");
  }

  override repr(): string {
    return `<Namespace ${repr(this.fields)}>`;
  }
}

class Cycler extends PyObject {
  readonly typeName = "Cycler";
  #position = 0;

  constructor(private readonly items: Value[]) {
    super();
    if (items.length === 0) throw new PyError("at least one item has to be provided");
  }

  override getAttribute(name: string): Value | undefined {
    return Dict.of({
      current: this.items[this.#position],
      items: new Tuple(this.items),
      pos: BigInt(this.#position),
      next: new PyFunction("next", () => this.#moveTo(this.#position + 1)),
      reset: new PyFunction("reset", () => (this.#moveTo(0), null)),
    }).get(name);
  }

  /** Moves the cycler, and returns the item that it was on. */
  #moveTo(position: number): Value {
    const left = this.items[this.#position] ?? null;
    this.#position = position % this.items.length;
    return left;
  }
}

function range(args: Value[], kwargs: Dict): Range {
  if (args.length < 1 || args.length > 3 || kwargs.size > 0)
    throw new PyError("range() takes 1 to 3 positional arguments");
  const [first = 0n, stop, step = 1n] = args.map((bound) => {
    if (isInteger(bound)) return BigInt(bound);
    throw new PyError(`'${typeName(defined(bound))}' object cannot be interpreted as an integer`, "Add | int.");
  });
  return stop === undefined ? new Range(0n, first, 1n) : new Range(first, stop, step);
}

function joiner(separator: Value): PyFunction {
  let calls = 0;
  return new PyFunction("joiner", () => (calls++ === 0 ? "" : separator));
}

const FUNCTIONS = defineAll({
  range,
  dict: (args, kwargs) => updateDict(new Dict(), args, kwargs),
  namespace: (args, kwargs) => new Namespace(updateDict(new Dict(), args, kwargs)),
  cycler: (items) => new Cycler(items),
  joiner: [[["sep", ", "]], joiner],
  lipsum: () => {
    throw new PyError("lipsum() is not supported.", "Its text changes on every run. Write the text that you want.");
  },
});

export const GLOBALS: ReadonlyMap<string, Value> = new Map(
  Array.from(FUNCTIONS, ([name, call]) => [name, new PyFunction(name, call)]),
);

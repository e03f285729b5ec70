import { joinText, spend } from "./budget.ts";
import { equals } from "./compare.ts";
import { LimitError, PyError } from "./error.ts";
import { repr } from "./repr.ts";
import { Dict, PyObject, Tuple, UnhashableError, type Value } from "./value.ts";

/** The limit of Jinja's sandbox. */
const MAX_RANGE = 100_000;

export class Range extends PyObject {
  readonly typeName = "range";
  readonly #length: number;

  constructor(
    readonly start: bigint,
    readonly stop: bigint,
    readonly step: bigint,
  ) {
    super();
    if (step === 0n) throw new PyError("range() arg 3 must not be zero");
    this.#length = Math.max(0, Number((stop - start + step - (step > 0n ? 1n : -1n)) / step));
    if (this.#length > MAX_RANGE) throw new LimitError(`Range too big. A range may hold at most ${MAX_RANGE} items.`);
  }

  at(index: number): bigint {
    return this.start + this.step * BigInt(index);
  }

  override length(): number {
    return this.#length;
  }

  override *iterate(): Iterable<Value> {
    for (let index = 0; index < this.#length; index++) yield this.at(index);
  }

  override equals(other: Value): boolean {
    if (!(other instanceof Range) || other.#length !== this.#length) return false;
    return [0, 1].every((index) => index >= this.#length || this.at(index) === other.at(index));
  }

  override getAttribute(name: string): Value | undefined {
    return Dict.of({ start: this.start, stop: this.stop, step: this.step }).get(name);
  }

  override repr(): string {
    return `range(${this.start}, ${this.stop}${this.step === 1n ? "" : `, ${this.step}`})`;
  }
}

/** Python's set. It keeps the order of insertion, whereas Python's order for text changes from run to run. */
export class PySet extends PyObject {
  readonly typeName = "set";
  readonly members = new Dict();

  constructor(items: Iterable<Value> = []) {
    super();
    for (const item of items) this.members.set(item, null);
    spend(this.members.size);
  }

  override length(): number {
    return this.members.size;
  }

  override iterate(): Value[] {
    spend(this.members.size / 4);
    return this.members.keys();
  }

  override contents(): Value[] {
    return this.members.keys();
  }

  override contains(item: Value): boolean {
    return this.members.has(item);
  }

  override equals(other: Value): boolean {
    return compareSets(this, other) === 0;
  }

  override compare(other: Value): number | undefined {
    return compareSets(this, other);
  }

  override asKey(): never {
    throw new UnhashableError("unhashable type: 'set'");
  }

  override repr(): string {
    return this.members.size === 0 ? "set()" : `{${joinText(this.iterate().map(repr), ", ")}}`;
  }
}

/** What `keys()`, `values()` and `items()` give. It follows later changes to the dict. */
export class DictView extends PyObject {
  readonly typeName: string;

  constructor(
    private readonly dict: Dict,
    readonly part: "keys" | "values" | "items",
  ) {
    super();
    this.typeName = `dict_${part}`;
  }

  override length(): number {
    return this.dict.size;
  }

  override *iterate(): Iterable<Value> {
    const { size } = this.dict;
    for (const [key, value] of this.dict) {
      yield this.part === "items" ? new Tuple([key, value]) : this.part === "keys" ? key : value;
      if (this.dict.size !== size) {
        throw new PyError("dictionary changed size during iteration", "Loop over a copy: add | list.");
      }
    }
  }

  override contents(): Value[] {
    return [...this.iterate()];
  }

  override contains(item: Value): boolean {
    if (this.part === "keys") return this.dict.has(item);
    spend(this.dict.size);
    return [...this.iterate()].some((other) => equals(other, item));
  }

  override equals(other: Value): boolean {
    return this === other || compareSets(this, other) === 0;
  }

  override compare(other: Value): number | undefined {
    return compareSets(this, other);
  }

  override repr(): string {
    return `${this.typeName}(${repr([...this.iterate()])})`;
  }
}

/** What filters such as `map` and `select` give: always true, without a length, and empty after one pass. */
export class PyIterator extends PyObject {
  readonly typeName = "generator";
  #next = 0;

  /**
   * `failure` is thrown after the last item. Python would meet it only on reaching it, so `| first` may never see it.
   */
  constructor(
    private readonly items: readonly Value[],
    private readonly failure?: PyError,
  ) {
    super();
  }

  override *iterate(): Iterable<Value> {
    while (this.#next < this.items.length) yield this.items[this.#next++] ?? null;
    if (this.failure) throw this.failure;
  }

  override contents(): Value[] {
    return [...this.items];
  }

  /** Throws, because Python would print a memory address, which is never what the author wanted. */
  override repr(): never {
    throw new PyError("A generator cannot be printed.", "Add | list or | join after the filter.");
  }
}

export function isSetLike(value: Value): value is PySet | DictView {
  return value instanceof PySet || (value instanceof DictView && value.part !== "values");
}

export function difference(items: readonly Value[], unwanted: readonly Value[]): PySet {
  const excluded = new PySet(unwanted);
  return new PySet(items.filter((item) => !excluded.contains(item)));
}

/** Compares two sets. A subset comes before its superset. */
function compareSets(a: Value, b: Value): number | undefined {
  if (!isSetLike(a) || !isSetLike(b)) return undefined;
  const [smaller, larger] = a.length() <= b.length() ? [a, b] : [b, a];
  spend(smaller.length());
  return [...smaller.iterate()].every((item) => larger.contains(item)) ? a.length() - b.length() : Number.NaN;
}

import { didYouMean } from "../../errors/suggest.ts";
import { spend } from "../values/budget.ts";
import { PyError } from "../values/error.ts";
import { PyObject, type Value } from "../values/value.ts";
import type { Environment } from "./environment.ts";

export interface Absence {
  cause: string;
  fix?: string;
}

/** A missing name, attribute or item. It can be passed around and tested; a strict one refuses every other use. */
export class Undefined extends PyObject {
  readonly typeName = "Undefined";

  /** `explain` is called only on demand, because most undefined values are only tested with `is defined`. */
  constructor(
    readonly strict: boolean,
    private readonly explain: () => Absence,
  ) {
    super();
  }

  fail(): never {
    const { cause, fix } = this.explain();
    throw new PyError(cause, fix, "undefined-variable");
  }

  override repr(): string {
    return "Undefined";
  }

  override str(): string {
    return this.#lenient("");
  }

  override isTruthy(): boolean {
    return this.#lenient(false);
  }

  override equals(other: Value): boolean {
    return this.#lenient(other instanceof Undefined);
  }

  override length(): number {
    return this.#lenient(0);
  }

  override iterate(): Value[] {
    return this.#lenient([]);
  }

  override asKey(): Value {
    return this.#lenient("\0undefined");
  }

  override compare(): never {
    this.fail();
  }

  override getAttribute(_name: string): Value {
    this.fail();
  }

  override getItem(): never {
    this.fail();
  }

  #lenient<T>(answer: T): T {
    return this.strict ? this.fail() : answer;
  }
}

export function undefinedIn(environment: Environment, explain: () => Absence): Undefined {
  return new Undefined(environment.undefined !== "lenient", explain);
}

/**
 * Throws if the value is undefined, even leniently. It is for uses that need a value, so that the error names what is
 * missing.
 */
export function defined(value: Value): Value {
  return value instanceof Undefined ? value.fail() : value;
}

/** Longer names get no suggestion: they are data and not typing mistakes, and comparing them is slow. */
const MAX_SUGGESTED_LENGTH = 100;

export function suggest(name: string, known: Iterable<Value>): string | undefined {
  const all = [...known];
  spend(all.length * 5);
  const isShort = (word: Value): word is string => typeof word === "string" && word.length <= MAX_SUGGESTED_LENGTH;
  return isShort(name)
    ? didYouMean(
        name,
        all.filter(isShort).filter((other) => other !== name),
      )
    : undefined;
}

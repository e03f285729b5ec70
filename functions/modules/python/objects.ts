/** Stands in for the objects of a tree's own classes, or of a library's. They stay in Python, which is asked about them. */
import { PyFunction } from "../../language/jinja/callable.ts";
import { FETCH, type Remote } from "../../language/values/remote.ts";
// oxlint-disable-next-line no-restricted-imports -- This is no part of what a tree's own module gets.
import { PyObject } from "../../language/values/value.ts";
import { DiagnosticError, Tuple, type Value } from "../api.ts";

/** The runner that has an object. */
export interface Keeper {
  /** Calls of one run share it, so it tells whether a handle means anything to another call. */
  runner: object;
  ask(work: "member" | "invoke", details: Record<string, Value>): Promise<Value>;
}

export interface Kept {
  keeper: Keeper;
  handle: string;
}

async function memberOf({ keeper, handle }: Kept, key: Value, kind: string): Promise<Value | undefined> {
  const found = await keeper.ask("member", { handle, key, kind });
  return Array.isArray(found) ? found[0] : undefined;
}

export class LeftInPython extends PyObject implements Remote {
  constructor(
    readonly kept: Kept,
    readonly typeName: string,
    private readonly shown: { str: string; repr: string; isTruthy: boolean },
  ) {
    super();
  }

  [FETCH] = (key: Value, kind: string): Promise<Value | undefined> => memberOf(this.kept, key, kind);
  override str = (): string => this.shown.str;
  override repr = (): string => this.shown.repr;
  override isTruthy = (): boolean => this.shown.isTruthy;
  override equals = (): never => this.refuse("compared");
  override getAttribute = (): never => this.refuse("read by a filter");
  override getItem = this.getAttribute;
  override asKey = (): string => this.shown.str;

  refuse(use: string): never {
    throw new DiagnosticError({
      code: "unsupported-value",
      cause: `An object of the Python class ${this.typeName} cannot be ${use}.`,
      fix: "Have the Python return text, numbers, lists and mappings.",
    });
  }
}

/** A tuple of a class of its own, such as what `urlparse` returns. */
export class NamedTuple extends Tuple implements Remote {
  constructor(
    readonly kept: Kept,
    items: readonly Value[],
  ) {
    super(items);
  }

  [FETCH] = async (key: Value, kind: string): Promise<Value | undefined> =>
    typeof key === "bigint" ? this.items.at(Number(key)) : memberOf(this.kept, key, kind);
}

export const functionIn = ({ keeper, handle }: Kept, name: string): PyFunction =>
  new PyFunction(name, (args, kwargs) => keeper.ask("invoke", { handle, args, kwargs }));

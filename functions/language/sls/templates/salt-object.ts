import { type Diagnostic, DiagnosticError } from "../../../errors/diagnostic.ts";
import { notAvailable } from "../../../errors/missing-function.ts";
import { type Callable, define, PyFunction } from "../../jinja/callable.ts";
import { Undefined } from "../../jinja/undefined.ts";
import { PyObject, type Value } from "../../values/value.ts";
import type { SaltFunctions } from "../inputs.ts";

const whyNot = (name: string, functions: SaltFunctions): Diagnostic =>
  functions.whyNot?.(name) ?? notAvailable(name, functions.names());

/** A module or a function that is not there. It is undefined, and using it is an error that has the whole name. */
class MissingFunction extends Undefined {
  constructor(
    private readonly name: string,
    private readonly functions: SaltFunctions,
    strict: boolean,
  ) {
    super(strict, () => whyNot(name, functions));
  }

  override fail(): never {
    throw new DiagnosticError(whyNot(this.name, this.functions));
  }

  override getAttribute(name: string): Value {
    return this.name.includes(".") ? this.fail() : new MissingFunction(`${this.name}.${name}`, this.functions, true);
  }
}

/** `salt` in a template, where `salt['pillar.get']` and `salt.pillar.get` are the same function. */
export class SaltObject extends PyObject {
  readonly typeName: string;
  override readonly isLazy = true;

  /** `prefix` is empty for `salt` itself, and `pillar.` for `salt.pillar`. */
  constructor(
    private readonly functions: SaltFunctions,
    private readonly callableFor: (name: string) => Callable,
    private readonly isStrict: boolean,
    private readonly prefix = "",
  ) {
    super();
    this.typeName = `salt.${prefix}`.slice(0, -1);
  }

  override getAttribute(name: string): Value | undefined {
    const method = this.prefix === "" ? this.#mappingMethod(name) : undefined;
    return method ? new PyFunction(name, method) : this.getItem(name);
  }

  override getItem(name: Value): Value | undefined {
    if (typeof name !== "string") return undefined;
    return this.#find(name) ?? new MissingFunction(this.prefix + name, this.functions, this.isStrict);
  }

  #find(name: Value): Value | undefined {
    if (typeof name !== "string") return undefined;
    const full = this.prefix + name;
    if (this.functions.has(full)) return new PyFunction(full, this.callableFor(full));
    const isModule = !full.includes(".") && this.functions.names().some((known) => known.startsWith(`${full}.`));
    return isModule ? new SaltObject(this.functions, this.callableFor, this.isStrict, `${full}.`) : undefined;
  }

  override contains(item: Value): boolean {
    return typeof item === "string" && this.functions.has(this.prefix + item);
  }

  override iterate(): string[] {
    const own = this.functions.names().filter((name) => name.startsWith(this.prefix));
    return own.map((name) => name.slice(this.prefix.length));
  }

  override attributeNames(): string[] {
    return this.iterate();
  }

  #mappingMethod(name: string): Callable | undefined {
    if (name === "get") return define(name, ["key", ["default", null]], (key, fallback) => this.#find(key) ?? fallback);
    return name === "keys" ? define(name, [], () => this.iterate()) : undefined;
  }
}

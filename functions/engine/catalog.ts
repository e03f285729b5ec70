import type { ExecutionFunction } from "./define-function.ts";
import type { StateFunction } from "./define-state.ts";

/** Definitions by name. Loading them all takes longer than a clean run, so each is loaded when it is first used. */
export class LazyRegistry<Definition> {
  readonly #loaders: ReadonlyMap<string, () => Promise<Definition>>;

  /** When two loaders have the same name, the later one wins. */
  constructor(loaders: Iterable<readonly [name: string, load: () => Promise<Definition>]>) {
    this.#loaders = new Map(loaders);
  }

  get names(): string[] {
    return [...this.#loaders.keys()];
  }

  has(name: string): boolean {
    return this.#loaders.has(name);
  }

  async load(name: string): Promise<Definition | undefined> {
    return this.#loaders.get(name)?.();
  }

  loadAll(): Promise<Definition[]> {
    return Promise.all(Array.from(this.#loaders.values(), (load) => load()));
  }
}

/** The state functions and execution functions that a run can use. */
export interface Catalog {
  readonly states: LazyRegistry<StateFunction>;
  readonly functions: LazyRegistry<ExecutionFunction>;
  /** The functions that only the tree's Python defines, and that a host may therefore turn out to lack. */
  readonly onlyInPython?: ReadonlySet<string>;
}

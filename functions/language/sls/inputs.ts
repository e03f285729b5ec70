import type { Diagnostic, Position } from "../../errors/diagnostic.ts";
import type { FileTree } from "../../ports/file-tree.ts";
import type { RequestValues } from "../jinja/request/request-values.ts";
import type { Dict, Value } from "../values/value.ts";

/** What a template reaches as `salt['module.function']`. */
export interface SaltFunctions {
  names(): readonly string[];
  /** May throw `NotLoaded`, if only Python on the host can tell. */
  has(name: string): boolean;
  /** Says why a function is not there, if there is more to say than that. */
  whyNot?(name: string): Diagnostic | undefined;
  /** Calls a function. `from` is the file being rendered, for functions that look beside it. */
  call(name: string, args: Value[], kwargs: Dict, from: { environment: string; sls?: string }): Value | Promise<Value>;
}

export type TemplateEngine = "jinja" | "py";

export interface PythonRenderer {
  readonly isOnHost: boolean;
  /** Runs a file, and gives what its `run()` returns. */
  run(file: { origin: string; source: string }, variables: Dict, isTemplate: boolean): Promise<Value>;
  /** Is told of each state that a host's Python declares or extends, which is then no more trusted than the host. */
  confine(id: string): void;
}

/** All that rendering may depend on, for one host. */
export interface RenderInputs {
  readonly id: string;
  readonly grains: Dict;
  /** `grains` without what the host says of itself in `/etc/salt/grains`, unless that is trusted. */
  readonly trustedGrains: Dict;
  /**
   * Does `work` with the trusted grains, and throws if the host's own would have changed the gist of its result. It is
   * present only when `grains` and `trustedGrains` differ.
   */
  readonly undisputed?: <Result>(
    work: (inputs: RenderInputs) => Promise<Result>,
    gistOf: (result: Result) => Value,
  ) => Promise<Result>;
  /** Throws if the tree replaces this part of Salt with Python. */
  readonly requireBuiltIn?: (kind: "renderers" | "matchers", name?: string) => void;
  readonly pillar: Dict;
  /** What has come from the request of this VM or of a peer, and so must stay data. */
  readonly request?: RequestValues;
  /** The settings of `master`, under Salt's names. A missing key means Salt's default. */
  readonly options: Dict;
  /** The state tree, or the pillar tree while pillar is rendered. */
  readonly files: FileTree;
  readonly salt: SaltFunctions;
  /** Absent where no Python may run, as for a roster or a reaction. */
  readonly python?: PythonRenderer;
  /** Returns the armoured private key of the `gpg` renderer, if there is one. */
  gpgKey(): Promise<string | undefined>;
  /** Is told of each text that the `gpg` renderer has decrypted. */
  readonly onDecrypted?: (secret: Uint8Array) => void;
  /** Is called for mistakes that Salt lets pass, such as a top file's target that can never match. */
  readonly warn?: (diagnostic: Diagnostic) => void;
  /**
   * The sources of time and of random numbers for templates, for a render that must come out the same again. The
   * defaults are the real clock and `Math.random`.
   */
  readonly now?: () => Date;
  readonly random?: () => number;
}

/** One call of one state function: what Salt calls a low chunk. */
export interface LowState {
  readonly module: string;
  readonly function: string;
  readonly id: string;
  readonly name: Value;
  readonly sls: string;
  readonly environment: string;
  /**
   * The call exactly as `state.show_lowstate` shows it: the arguments and requisites, with `state`, `fun`, `name`,
   * `order`, `__id__`, `__sls__` and `__env__`. `_in` forms, `use` and `prereq` are already resolved as Salt resolves
   * them.
   */
  readonly data: Dict;
  /** Finds where the declaration, or one argument of it, was written. */
  position(argument?: string): Position | undefined;
}

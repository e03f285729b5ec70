import { memoize, uniqBy } from "es-toolkit";
import pMemoize from "p-memoize";
import { digestOf } from "../../engine/journal/recorded-reads.ts";
import { refuseLeftOut } from "../../language/sls/left-out.ts";
import type { FileTree, TreeFile } from "../../ports/file-tree.ts";
import { DiagnosticError } from "../api.ts";
import { environmentsInTop, moduleTree } from "../loader/module-tree.ts";
import { Outline } from "./outline.ts";

const FOLDER = "_(grains|modules|wrappers?|states|renderers|matchers|serializers|utils|pillar)";
const IN_A_FOLDER = new RegExp(`^${FOLDER}/(.*\\.pyx?)$`);
const MAY_HIDE_PYTHON = new RegExp(`^${FOLDER}(/[^/.]+|/.*\\.(pyx?|ts))?$`);
/** Matches a file that Salt's loader finds. Any other can only be imported. */
const LOADED = /^([a-z\d][^/]*?)(?:\/__init__)?\.pyx?$/i;

/** The name of that setting's folder among a revision's sources. */
export const EXTENSION_MODULES = "extension_modules";
const ON_HOST = ["grains", "modules", "states", "utils"];
const IN_PILLAR = ["modules", "pillar", "utils"];
const MOST_BYTES = 8 * 1024 * 1024;

export interface PythonFile {
  /** Its folder without the underscore, and its path in that folder. */
  kind: string;
  path: string;
  origin: string;
  /** The names under which Salt may load it, of which the first is the file's. */
  names: string[];
  source: Buffer;
  outline: Outline;
  /** Why it cannot be run. */
  problem?: string;
}

export interface PythonFunction {
  name: string;
  origin: string;
}

const weakly = <Key extends object, Result>(make: (key: Key) => Result): ((key: Key) => Result) =>
  memoize(make, { cache: new WeakMap() as Map<Key, Result> });

/** Keeps a result for as long as its key lives. A read that fails is made again. */
const whenRead = <Key extends object, Result>(read: (key: Key) => Promise<Result>): ((key: Key) => Promise<Result>) =>
  pMemoize(read, { cache: new WeakMap() });

const ofEnvironment = weakly((tree: FileTree) => pMemoize((environment: string) => readFiles(tree, environment, "")));

/** The Python files that Salt would load from a tree, and what their text says of them. */
export class TreePython {
  private constructor(readonly files: readonly PythonFile[]) {}

  /** Gives the files of every environment, so that every name is known before a call has chosen one. */
  static readonly everywhere = whenRead(
    async (tree: FileTree) =>
      new TreePython((await Promise.all(tree.environments.map((one) => ofEnvironment(tree)(one)))).flat()),
  );

  static readonly #of = weakly((tree: FileTree) =>
    pMemoize(async (saltenv: string | undefined) => {
      const environments = saltenv === undefined ? await usualEnvironments(tree) : [saltenv];
      const known = environments.filter((environment) => tree.environments.includes(environment));
      const files = (await Promise.all(known.map((one) => ofEnvironment(tree)(one)))).flat();
      if (saltenv === undefined) return new TreePython(withConflicts(files));
      // A minion keeps what it synced from the usual environments, unless the chosen one has the same file.
      return new TreePython(uniqBy([...files, ...(await TreePython.of(tree)).files], placeOf));
    }),
  );

  /** Gives the files that a call uses. A branch that no top file names is not among them unless it is the `saltenv`. */
  static of(tree: FileTree, saltenv?: string): Promise<TreePython> {
    return TreePython.#of(tree)(tree.environments.length > 1 ? saltenv : undefined);
  }

  static readonly #ofMaster = weakly((sources: FileTree) =>
    whenRead(async (states: FileTree) => {
      const own = sources.environments.includes(EXTENSION_MODULES)
        ? await readFiles(sources, EXTENSION_MODULES, "_")
        : [];
      const files = uniqBy([...own, ...(await TreePython.of(states)).files], placeOf);
      return new TreePython(files.filter(({ kind }) => IN_PILLAR.includes(kind)));
    }),
  );

  /** Gives the files that pillar uses: those of `extension_modules`, and then those of the state tree. */
  static ofMaster({ states, sources }: { states: FileTree; sources: FileTree }): Promise<TreePython> {
    return TreePython.#ofMaster(sources)(states);
  }

  get origins(): string[] {
    return this.files.map(({ origin }) => origin);
  }

  /** Lists the files of a kind that Salt's loader finds, or those of them that may be the module `name`. */
  ofKind(kind: string, name?: string): PythonFile[] {
    return this.files.filter(
      ({ kind: own, names }) => own === kind && (name === undefined ? names.length > 0 : names.includes(name)),
    );
  }

  /** Finds the file that may define a function, such as `consul.node_exists`. */
  fileOf(kind: string, name: string): PythonFile | undefined {
    const [module = "", short] = name.split(".");
    if (short === undefined) return undefined;
    return this.ofKind(kind, module).find((file) =>
      this.#partsOf(file).some(({ outline }) => outline.mayDefine(short)),
    );
  }

  /** Lists the functions that the files define, and those of `ours` that they may replace. */
  functions(kind: string, ours: readonly string[]): PythonFunction[] {
    const files = this.ofKind(kind);
    if (files.length === 0) return [];
    const defined = files.flatMap((file) => {
      const shorts = this.#partsOf(file).flatMap(({ outline }) => outline.functions);
      // A file with a `__virtual__` is loaded under one of its names, and only a run can tell which.
      const modules = file.outline.hasVirtual ? file.names : file.names.slice(0, 1);
      return modules.flatMap((module) => shorts.map((short) => `${module}.${short}`));
    });
    return [...new Set([...defined, ...ours])].flatMap((name) => {
      const file = this.fileOf(kind, name);
      return file ? [{ name, origin: file.origin }] : [];
    });
  }

  /** Changes whenever what the grains' files could return does. */
  get digestOfGrains(): string {
    const files = this.files.filter(({ kind }) => kind === "grains" || kind === "utils");
    return digestOf(...files.flatMap((file) => [placeOf(file), file.source]));
  }

  /** Gives the files as a runner takes them. A host is never sent the Python of pillar. */
  toSend(isOnHost: boolean): object[] {
    const files = this.files.filter(({ kind }) => (isOnHost ? ON_HOST : IN_PILLAR).includes(kind));
    if (files.reduce((bytes, { source }) => bytes + source.length, 0) > MOST_BYTES) {
      const cause = `The tree's Python modules are over ${MOST_BYTES / 2 ** 20} MiB together.`;
      throw new DiagnosticError({ code: "limit-exceeded", cause, fix: "Install libraries on the host instead." });
    }
    return files.map(({ kind, path, origin, names, source, problem }) => ({
      kind,
      origin,
      names,
      problem,
      path: path.replace(/x$/, ""),
      source: source.toString("base64"),
    }));
  }

  /** A package may take its functions from any of its files. */
  #partsOf(file: PythonFile): PythonFile[] {
    const [folder] = /^.*\/(?=__init__\.py)/.exec(file.path) ?? [];
    return folder ? this.files.filter(({ kind, path }) => kind === file.kind && path.startsWith(folder)) : [file];
  }
}

const placeOf = ({ kind, path }: PythonFile): string => `${kind}/${path}`;

/** `prefix` makes a path look like one of a state tree, whose folders start with an underscore. */
async function readFiles(tree: FileTree, environment: string, prefix: string): Promise<PythonFile[]> {
  refuseLeftOut(tree.leftOut?.(environment).filter(({ path }) => MAY_HIDE_PYTHON.test(prefix + path)) ?? []);
  const paths = tree.paths(environment).filter((path) => IN_A_FOLDER.test(prefix + path));
  return Promise.all(paths.map((path) => readFile(prefix + path, tree.file(environment, path)!)));
}

async function readFile(whole: string, file: TreeFile): Promise<PythonFile> {
  const [, kind = "", path = ""] = IN_A_FOLDER.exec(whole)!;
  const source = Buffer.from(await file.read());
  const outline = new Outline(source.toString());
  const name = LOADED.exec(path)?.[1];
  // A module for another system may claim a name such as `pkg`, and must not make every use of that need Python.
  const isForOthers = kind !== "grains" && /^(win|mac)_/.test(path);
  const names = name === undefined ? [] : [...new Set([name, ...(isForOthers ? [] : outline.virtualNames)])];
  const problem = path.endsWith("x") ? "Cython is not supported" : undefined;
  return { kind, path, origin: file.origin, names, source, outline, problem };
}

/** Picks the environments that a highstate syncs: `base`, those that its top file names, and any root with its own. */
async function usualEnvironments(tree: FileTree): Promise<readonly string[]> {
  const { environments } = await moduleTree(tree);
  const hasPython = (name: string): boolean => tree.paths(name).some((path) => MAY_HIDE_PYTHON.test(path));
  if (environments.length <= 1 || !environments.some(hasPython)) return environments;
  const named = await environmentsInTop(tree);
  return environments.filter((name) => name === "base" || named.has(name) || tree.paths(name).includes("top.sls"));
}

/** Where two environments differ in a file, Salt uses the one that the host's top file names last, which we cannot tell. */
function withConflicts(files: readonly PythonFile[]): PythonFile[] {
  return uniqBy(files, placeOf).map((file) => {
    const other = files.find((one) => placeOf(one) === placeOf(file) && !one.source.equals(file.source));
    const problem = other && `${file.origin} and ${other.origin} differ. Choose an environment with saltenv.`;
    return problem ? { ...file, problem } : file;
  });
}

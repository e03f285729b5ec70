import { once } from "es-toolkit";
import pMemoize from "p-memoize";
import { type Catalog, LazyRegistry } from "../../engine/catalog.ts";
import type { Revision } from "../../engine/context.ts";
import type { ExecutionFunction } from "../../engine/define-function.ts";
import type { FileTree } from "../../ports/file-tree.ts";
import type { StoredTraits } from "../../ports/records/jobs.ts";
import { definitionsOf, isPython } from "../python/definitions.ts";
import { EXTENSION_MODULES, TreePython } from "../python/tree-python.ts";
import { BUILT_IN } from "./built-in.generated.ts";
import { type Definitions, definitionsIn } from "./definitions.ts";
import { moduleTree } from "./module-tree.ts";
import { loadOwnModules } from "./own-modules.ts";

const builtIn = BUILT_IN.map(({ load, states = [], functions = {} }) => ({
  names: { states, functions: Object.keys(functions) },
  load: once(async (): Promise<Definitions> => definitionsIn(await load())),
}));

const indexedTraits = new Map(BUILT_IN.flatMap(({ functions = {} }) => Object.entries(functions)));

/**
 * Returns the traits of a built-in function that are known without loading it. An unknown name is not marked secret,
 * because calling it returns only an error.
 */
export function builtInTraits(name: string): StoredTraits {
  const [effect, secrecy] = indexedTraits.get(name) ?? ["acts"];
  return { effect, secretReturn: secrecy === "secret" };
}

/** Everything built in that a tree or a caller can name. */
export const catalog = catalogWith({ states: [], functions: [] });

const COMMON_STATES = ["file.managed", "file.directory", "pkg.installed", "user.present", "cmd.run"];

/** Loads the states that nearly every tree uses, for a caller that would otherwise only wait. */
export const loadCommonStates = once(() => Promise.all(COMMON_STATES.map((name) => catalog.states.load(name))));

interface Modules {
  own: Definitions;
  typeScript: Definitions;
  catalog: Catalog;
}

const loadModules = pMemoize(
  async (tree: FileTree): Promise<Modules> => {
    const typeScript = await loadOwnModules(tree);
    const own = withPython(typeScript, await TreePython.everywhere(tree));
    return { own, typeScript, catalog: catalogWith(own) };
  },
  { cache: new WeakMap() },
);

const modulesOf = async (tree: FileTree, saltenv?: string): Promise<Modules> =>
  loadModules(await moduleTree(tree, saltenv));

/** Returns the catalog with a tree's own modules added. As in Salt, they replace built-in ones of the same name. */
export async function catalogOf(tree: FileTree, saltenv?: string): Promise<Catalog> {
  return (await modulesOf(tree, saltenv)).catalog;
}

const pillarCatalogs = new WeakMap<TreePython, Catalog>();

/** Returns the catalog for pillar, whose Python comes from `extension_modules` too. */
export async function pillarCatalogOf(revision: Revision, usual: Catalog): Promise<Catalog> {
  if (!revision.sources.environments.includes(EXTENSION_MODULES)) return usual;
  const [python, { typeScript }] = [await TreePython.ofMaster(revision), await modulesOf(revision.states)];
  if (!pillarCatalogs.has(python)) pillarCatalogs.set(python, catalogWith(withPython(typeScript, python)));
  return pillarCatalogs.get(python)!;
}

/** Names what a tree defines in TypeScript, which is used in place of any Python of the same name. */
export async function replacedIn(tree: FileTree): Promise<Record<"modules" | "states", string[]>> {
  const { functions, states } = (await modulesOf(tree)).typeScript;
  return { modules: functions.map(({ name }) => name), states: states.map(({ name }) => name) };
}

function withPython(typeScript: Definitions, python: TreePython): Definitions {
  const { states, functions } = definitionsOf(python, catalog);
  return {
    states: [...states, ...typeScript.states],
    functions: [...functions, ...typeScript.functions].map(keepingLock),
  };
}

export async function ownFunction(tree: FileTree, name: string): Promise<ExecutionFunction | undefined> {
  return (await modulesOf(tree)).own.functions.findLast((definition) => definition.name === name);
}

/** Makes a function that replaces a built-in state run hold the host's lock too, unless it declares its own effect. */
function keepingLock(own: ExecutionFunction): ExecutionFunction {
  return own.effect === undefined && builtInTraits(own.name).effect === "applies" ? { ...own, effect: "applies" } : own;
}

function catalogWith(own: Definitions): Catalog {
  const inUse = new Map(own.functions.map((definition) => [definition.name, definition]));
  const onlyInPython = new Set(
    [...inUse.keys()].filter((name) => isPython(inUse.get(name)) && !indexedTraits.has(name)),
  );
  return { states: lazyRegistry("states", own), functions: lazyRegistry("functions", own), onlyInPython };
}

function lazyRegistry<Kind extends keyof Definitions>(
  kind: Kind,
  own: Definitions,
): LazyRegistry<Definitions[Kind][number]> {
  return new LazyRegistry([
    ...builtIn.flatMap(({ names, load }) =>
      names[kind].map((name) => [name, async () => (await load())[kind].find((one) => one.name === name)!] as const),
    ),
    ...own[kind].map((definition) => [definition.name, async () => definition] as const),
  ]);
}

export async function functionsOf({ states }: Revision): Promise<string[]> {
  return (await catalogOf(states)).functions.names;
}

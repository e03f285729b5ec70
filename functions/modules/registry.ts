import { once } from "es-toolkit";
import { type Catalog, Shelf } from "../engine/catalog.ts";
import type { StateFunction } from "../engine/define-state.ts";
import type { FileTree } from "../ports/file-tree.ts";
import { BUILT_IN } from "./built-in.generated.ts";
import { type Definitions, definitionsIn } from "./definitions.ts";
import { loadOwnModules } from "./own-modules.ts";

/** Salt runs no command for these, so the global `runas` reaches only their guards there too. */
const RUNS_NO_COMMAND = /^(file|test|event|schedule|ini|host|environ|ssh_auth|mysql_\w+)\./;

const builtIn = BUILT_IN.map(({ load, states = [], functions = [] }) => ({
  names: { states, functions },
  load: once(async (): Promise<Definitions> => {
    const defined = definitionsIn(await load());
    return { ...defined, states: defined.states.map(refusingRunas) };
  }),
}));

/** Everything built in that a tree or a caller can name. */
export const catalog = catalogWith({ states: [], functions: [] });

const COMMON_STATES = ["file.managed", "file.directory", "pkg.installed", "user.present", "cmd.run"];

/** Loads the states that nearly every tree uses, for a caller that would otherwise only wait. */
export const loadCommonStates = once(() => Promise.all(COMMON_STATES.map((name) => catalog.states.load(name))));

const catalogs = new WeakMap<FileTree, Promise<Catalog>>();

/** The same with the tree's own modules, which replace built-in ones of the same name, as in Salt. */
export function catalogOf(tree: FileTree): Promise<Catalog> {
  if (!catalogs.has(tree)) catalogs.set(tree, loadOwnModules(tree).then(catalogWith));
  return catalogs.get(tree)!;
}

function catalogWith(own: Definitions): Catalog {
  return { states: shelfOf("states", own), functions: shelfOf("functions", own) };
}

function shelfOf<Kind extends keyof Definitions>(kind: Kind, own: Definitions): Shelf<Definitions[Kind][number]> {
  return new Shelf([
    ...builtIn.flatMap(({ names, load }) =>
      names[kind].map((name) => [name, async () => (await load())[kind].find((one) => one.name === name)!] as const),
    ),
    ...own[kind].map((definition) => [definition.name, async () => definition] as const),
  ]);
}

/** In Salt `runas` applies to every command of a state. Where we cannot do that, running them as root would be wrong. */
function refusingRunas(state: StateFunction): StateFunction {
  const { name, args, unsupported = [] } = state;
  if ("runas" in args.shape || RUNS_NO_COMMAND.test(name)) return state;
  return { ...state, unsupported: [...new Set([...unsupported, "runas"])] };
}

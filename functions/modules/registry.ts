import { type Catalog, validateStates, type Validation } from "../engine/validate.ts";
import type { FileTree } from "../ports/file-tree.ts";
import type { LowState } from "../sls/inputs.ts";
import { core } from "./catalog/core.ts";
import { databases } from "./catalog/databases.ts";
import { files } from "./catalog/files.ts";
import type { Section } from "./catalog/section.ts";
import { software } from "./catalog/software.ts";
import { system } from "./catalog/system.ts";
import { mineFunctions } from "./mine/functions.ts";
import { loadOwnModules } from "./own-modules.ts";
import { stateFunctions } from "./state/functions.ts";
import { rawShell, sysFunctions } from "./sys/functions.ts";

/** Everything built in that a tree or a caller can name. */
export const catalog = catalogWith({ states: [], functions: [] });

const catalogs = new WeakMap<FileTree, Promise<Catalog>>();

/** The same with the tree's own modules, which replace built-in ones of the same name, as in Salt. */
export function catalogOf(tree: FileTree): Promise<Catalog> {
  if (!catalogs.has(tree)) catalogs.set(tree, loadOwnModules(tree).then(catalogWith));
  return catalogs.get(tree)!;
}

function catalogWith(own: Section): Catalog {
  const general = {
    states: [],
    functions: [...stateFunctions(() => whole), ...sysFunctions(() => whole), ...mineFunctions, rawShell],
  };
  const sections: Section[] = [core, databases, files, software, system, general, own];
  const whole: Catalog = {
    states: byName(sections.flatMap(({ states }) => states)),
    functions: byName(sections.flatMap(({ functions }) => functions)),
  };
  return whole;
}

/** What a state run checks before it applies anything. It needs no host. */
export function checkStates(lowStates: readonly LowState[]): Validation {
  return validateStates(lowStates, catalog);
}

function byName<Item extends { name: string }>(items: readonly Item[]): ReadonlyMap<string, Item> {
  return new Map(items.map((item) => [item.name, item]));
}

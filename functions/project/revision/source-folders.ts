import { existsSync } from "node:fs";
import { join } from "node:path";
import { textOption } from "../../language/sls/options.ts";
import { EXTENSION_MODULES } from "../../modules/python/tree-python.ts";
import { resolvePath } from "../config-files.ts";
import type { Config } from "../config.ts";
import { emptyListing, mount } from "./index-tree.ts";
import { type Scan, scanRoots } from "./scan-roots.ts";
import { SERVES_ALL, type ServingRules } from "./serving-rules.ts";

const EXTENSION_KINDS = ["modules", "pillar", "utils"];
const ONLY_PYTHON: ServingRules = { ...SERVES_ALL, isIgnored: (path) => !path.endsWith(".py") };

/** Gives the absolute folders that pillar sources read, by the name that each has in `Revision.sources`. */
export function sourceFolders(config: Config): Map<string, string> {
  const folders = new Map<string, string>();
  const extensions = textOption(config.master.entries, "extension_modules");
  if (extensions) folders.set(EXTENSION_MODULES, resolvePath(extensions, config.folder));
  return folders;
}

/** Lists the files of those folders. One that does not exist is no environment of the tree. */
export function scanSources(config: Config): Scan {
  const folders = [...sourceFolders(config)].filter(([, folder]) => existsSync(folder));
  const roots = [...config.fileRoots.values(), ...config.pillarRoots.values()].flat();
  const linkable = [...roots, ...folders.map(([, folder]) => folder)];
  const all: Scan = { tree: emptyListing(), warnings: [] };
  const add = (name: string, folder: string, below: string, rules: ServingRules): void => {
    const { tree, warnings } = scanRoots(new Map([[name, [folder]]]), process.cwd(), rules, linkable);
    if (name === EXTENSION_MODULES && tree.files.length === 0 && !tree.leftOut) return;
    mount(all.tree, tree, below);
    all.warnings.push(...warnings);
  };
  for (const [name, folder] of folders) {
    if (name !== EXTENSION_MODULES) add(name, folder, "", SERVES_ALL);
    // Many masters name a cache here, so nothing is read but the Python that pillar can use.
    else for (const kind of EXTENSION_KINDS) add(name, join(folder, kind), `${kind}/`, ONLY_PYTHON);
  }
  return all;
}

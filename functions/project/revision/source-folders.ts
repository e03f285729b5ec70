import { existsSync } from "node:fs";
import { isAbsolute, join, relative, resolve } from "node:path";
import type { RootFolder } from "../../engine/context.ts";
import { textAt, textOption } from "../../language/sls/options.ts";
import { extPillarEntries } from "../../language/sls/settings/ext-pillar.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { fileTreeName, splitStackConfig, stackConfigs } from "../../modules/ext-pillar/folders.ts";
import { EXTENSION_MODULES } from "../../modules/python/tree-python.ts";
import { resolvePath } from "../config-files.ts";
import type { Config } from "../config.ts";
import { emptyListing, mount } from "./index-tree.ts";
import { type Roots, type Scan, scanRoots } from "./scan-roots.ts";
import { SERVES_ALL, type ServingRules } from "./serving-rules.ts";

const EXTENSION_KINDS = ["modules", "pillar", "utils"];
const SETTINGS = /^((master|minion|roster)(\.d\/.*)?|pki\/.*)$/;
const ONLY_PYTHON: ServingRules = { ...SERVES_ALL, isIgnored: (path) => !path.endsWith(".py") };

/** Gives the absolute folders that pillar sources read, by the name that each has in `Revision.sources`. */
export function sourceFolders(config: Config): Map<string, string> {
  const folders = new Map<string, string>();
  const extensions = textOption(config.master.entries, "extension_modules");
  if (extensions) folders.set(EXTENSION_MODULES, resolvePath(extensions, config.folder));
  for (const { name, given } of extPillarEntries(config.master.entries)) {
    const named =
      name === "stack" ? stackFolders(given, config) : name === "file_tree" ? treeFolders(given, config) : [];
    for (const [key, folder] of named) folders.set(key, folder);
  }
  return folders;
}

function stackFolders(given: Value, config: Config): [name: string, folder: string][] {
  return stackConfigs(given)
    .map(splitStackConfig)
    .map(({ name, folder }) => [name, folder === "./" ? config.folder : resolvePath(folder, config.folder)]);
}

function treeFolders(given: Value, { pillarRoots }: Config): [name: string, folder: string][] {
  const rootDir = textAt(given instanceof Dict ? given : Dict.of({ root_dir: [given].flat()[0] }), "root_dir");
  if (rootDir === undefined) return [];
  if (isAbsolute(rootDir)) return [[fileTreeName(rootDir), resolve(rootDir)]];
  return [...pillarRoots].flatMap(([environment, roots]) =>
    roots.map((root, index): [string, string] => [
      fileTreeName(rootDir, { environment, index }),
      resolve(root, rootDir),
    ]),
  );
}

/** Lists the folders of the trees, so that pillar can ask about a file by its path on this machine. */
export function rootFolders(config: Config): RootFolder[] {
  const of = (tree: RootFolder["tree"], roots: Roots): RootFolder[] =>
    [...roots].flatMap(([environment, folders]) => folders.map((folder) => ({ tree, environment, folder })));
  return [...of("pillar", config.pillarRoots), ...of("states", config.fileRoots)];
}

/** Lists the files of those folders. One that does not exist is no environment of the tree. */
export function scanSources(config: Config): Scan {
  const folders = [...sourceFolders(config)].filter(([, folder]) => existsSync(folder));
  const roots = [...config.fileRoots.values(), ...config.pillarRoots.values()].flat();
  const linkable = [...roots, ...folders.map(([, folder]) => folder)];
  // A stack's folder may be the project's own, whose settings hold credentials.
  const isIgnored = (path: string): boolean => isAbsolute(path) && SETTINGS.test(relative(config.folder, path));
  const withoutSettings = { ...SERVES_ALL, isIgnored };
  const all: Scan = { tree: emptyListing(), warnings: [] };
  const add = (name: string, folder: string, below: string, rules: ServingRules): void => {
    const { tree, warnings } = scanRoots(new Map([[name, [folder]]]), process.cwd(), rules, linkable);
    if (name === EXTENSION_MODULES && tree.files.length === 0 && !tree.leftOut) return;
    mount(all.tree, tree, below);
    all.warnings.push(...warnings);
  };
  for (const [name, folder] of folders) {
    if (name !== EXTENSION_MODULES) add(name, folder, "", withoutSettings);
    // Many masters name a cache here, so nothing is read but the Python that pillar can use.
    else for (const kind of EXTENSION_KINDS) add(name, join(folder, kind), `${kind}/`, ONLY_PYTHON);
  }
  return all;
}
